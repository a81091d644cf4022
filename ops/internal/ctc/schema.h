#pragma once

// The inputs and attributes that CTC's ops share.

#include <ndrt/ops/ctc.h>
#include <ndrt/ops/op.h>

#include <climits>

namespace ndrt::detail::ctc {

/// Frames, samples, classes and positions are counted in ints.
inline constexpr std::int64_t kMostExtent = 1 << 30;

enum Input : std::size_t { kData, kLabels, kDataLengths, kLabelLengths };

/// CtcOptions without the arrays, which reach an op as inputs.
struct Attributes {
  BlankLabel blank_label = BlankLabel::first;
  std::optional<bool> use_data_lengths;
  std::optional<bool> use_label_lengths;
  std::optional<std::int64_t> blank;
  bool log_probs = false;
  std::optional<std::int64_t> max_label_length;
  bool zero_infinity = false;
  CtcReduction reduction = CtcReduction::none;
  /// warp-ctc's rule: only a label with too few frames costs 0.
  bool zero_if_too_short = false;
  /// Optax's rule: a label may hold the blank, which then has states of its own as any class does.
  bool blank_is_label = false;
  /// For a call that nothing records: see Frames::reorder.
  const int* frame_order = nullptr;
  int most_threads = INT_MAX;
  std::optional<std::int64_t> wildcard;  ///< Of alignment.
  bool times = false;                    ///< Of greedy decoding.

  static Attributes of(const CtcOptions& options) {
    return {options.blank_label, options.use_data_lengths, options.use_label_lengths, options.blank,
            options.log_probs,   options.max_label_length, options.zero_infinity,     options.reduction};
  }

  /// Throws unless the blank is one of `classes`.
  int blank_among(std::int64_t classes) const;
  int padding() const { return !blank && blank_label == BlankLabel::first ? 0 : -1; }
};

inline constexpr InputDef kDataLengthsInput = {.name = "data_lengths", .optional = true, .index = true};
inline constexpr Field kBlankLabelField = field<&Attributes::blank_label>(
    "blank_label", "The blank's class. Labels are padded with 0 for first, -1 for last.", {"first", "last"});
inline constexpr Field kBlankField =
    field<&Attributes::blank>("blank", "Any class, in place of blank_label. Labels are padded with -1 or with it.");

/// Completes the record of an op that takes labels.
template <class... Fields>
constexpr OpDef with_labels(OpDef op, const Fields&... own_fields) {
  op.inputs = {{.name = "data", .saved = true},
               {.name = "label", .index = true},
               kDataLengthsInput,
               {.name = "label_lengths", .optional = true, .index = true}};
  op.options = describe_options<Attributes>(
      field<&Attributes::use_data_lengths>("use_data_lengths",
                                           "If set, it must say whether data_lengths is given."),
      field<&Attributes::use_label_lengths>("use_label_lengths",
                                            "If set, it must say whether label_lengths is given."),
      kBlankLabelField, kBlankField,
      field<&Attributes::log_probs>("log_probs", "The data is log-probabilities, and not logits."),
      field<&Attributes::max_label_length>("max_label_length",
                                           "Saves memory for concatenated labels whose lengths are on a GPU."),
      own_fields...);
  return op;
}

inline std::vector<NDArray> call_with_labels(const OpDef& op, const NDArray& data, const NDArray& labels,
                                             const CtcOptions& options) {
  return call_op_all(op, {data, labels, options.data_lengths, options.label_lengths}, Attributes::of(options));
}

/// Throws unless input 0 can be CTC's data.
void check_data(const ViewCall& call);
/// Throws unless an input, if given, has a length for each sample.
void check_lengths(const ViewCall& call, std::size_t input, const char* name, std::optional<bool> flag);

/// Throws if the inputs disagree, and reports a bad value among those on the host. `plan()` becomes the longest
/// label.
void infer_targets(Inference& call);

}  // namespace ndrt::detail::ctc
