#include <ndrt/ops/views.h>

#include "ops/core/families.h"
#include "ops/indexing/gather.h"
#include "ops/indexing/length_checks.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/capacity.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

struct SequenceOptions : SequenceMaskOptions {
  bool reverses = false;
};

GatherOptions gather_of_sequence(const ViewCall& call) {
  const auto& options = call.options<SequenceOptions>();
  return {static_cast<int>(options.axis), IndexMode::strict, IndexKind::length,
          options.reverses ? Source::reversed : Source::masked, options.value};
}

void infer_sequence(Inference& call) {
  const Shape& shape = call.input(0).shape();
  const std::int64_t axis = call.options<SequenceOptions>().axis;
  if (shape.size() < 2 || (axis != 0 && axis != 1)) {
    fail(ErrorKind::value, "expected time and batch as the first two axes, got shape {} with time on axis {}",
         shape, axis);
  }
  check_a_length_for_each(call.input(1), shape[1 - axis]);
  check_fits(view_of(Operand(call.options<SequenceOptions>().value)), call.input(0).dtype());
  infer_gather(call, gather_of_sequence(call), shape);
}

void run_sequence(const KernelCall& call) {
  const GatherOptions options = gather_of_sequence(call);
  Shape data_strides = call.input(0).strides();
  data_strides[options.axis] = 0;
  Shape length_strides;
  length_strides.resize(data_strides.size(), 0);
  length_strides[1 - options.axis] = 1;
  run_gather(call, options, call.output(), data_strides, length_strides);
}

void sequence_gradient(Backward& call);

constexpr OpDef sequence_kernel(const char* name, const char* error_name) {
  return {.name = name,
          .inputs = {{.name = "data"}, {.name = "sequence_length", .index = true, .dense = true, .saved = true}},
          .options = describe_options<SequenceOptions>(),
          .infer = infer_sequence,
          .cpu = run_sequence,
          .gpu = run_sequence,
          .gradient = sequence_gradient,
          .error_name = error_name};
}

constexpr OpDef kMaskKernel = sequence_kernel("mask_steps", "sequence_mask");
constexpr OpDef kReverseKernel = sequence_kernel("reverse_steps", "sequence_reverse");

void sequence_gradient(Backward& call) {
  SequenceOptions options = call.options<SequenceOptions>();
  options.value = 0;
  call.set_grad(
      0, call_op(options.reverses ? kReverseKernel : kMaskKernel, {call.output_grad(), call.input(1)}, options));
}

struct SequenceAttrs : SequenceMaskOptions {
  std::optional<bool> use_lengths;
};

template <bool Reverses>
NDArray sequence_forward(const NDArray& x, const NDArray& lengths, const SequenceAttrs& attrs) {
  check_length_flag(attrs.use_lengths, lengths.defined());
  if (Reverses && attrs.axis != 0) fail(ErrorKind::value, "expected time on axis 0, got {}", attrs.axis);
  if (!lengths.defined()) return (Reverses ? flip(x, 0) : x).copy();
  return call_op(Reverses ? kReverseKernel : kMaskKernel, {x, lengths}, SequenceOptions{attrs, Reverses});
}

constexpr Field kUseLengths =
    field<&SequenceAttrs::use_lengths>("use_sequence_length", "If set, it must say whether lengths are given.");
constexpr Field kTimeAxis = field<&SequenceMaskOptions::axis, SequenceAttrs>("axis", "The time axis.");
constexpr InputDef kLengths = {.name = "sequence_length", .optional = true, .index = true};

constexpr OpDef kMask = composite<sequence_forward<false>>({
    .name = "sequence_mask",
    .aliases = {"SequenceMask"},
    .doc = "Replaces the steps past each sample's length by a value.",
    .inputs = {{.name = "data"}, kLengths},
    .options = describe_options<SequenceAttrs>(
        kUseLengths, field<&SequenceMaskOptions::value, SequenceAttrs>("value", "That value."), kTimeAxis),
});

constexpr OpDef kReverse = composite<sequence_forward<true>>({
    .name = "sequence_reverse",
    .aliases = {"SequenceReverse"},
    .doc = "Reverses the steps of each sample, up to its length.",
    .inputs = {{.name = "data"}, kLengths},
    .options = describe_options<SequenceAttrs>(kUseLengths, kTimeAxis),
});

NDArray last_steps(const NDArray& data, const NDArray& lengths, const SequenceAttrs& attrs) {
  const Shape& given = data.shape();
  check_length_flag(attrs.use_lengths, lengths.defined());
  if (given.size() < 2 || (attrs.axis != 0 && attrs.axis != 1) || given[attrs.axis] == 0) {
    fail(ErrorKind::value,
         "expected a batch and one step or more as the first two axes, got shape {} with time on axis {}", given,
         attrs.axis);
  }
  if (!lengths.defined()) return swapaxes(data, 0, attrs.axis)[-1].copy();
  check_a_length_for_each(view_of(lengths), given[1 - attrs.axis]);
  return take_last_steps(data, lengths, static_cast<int>(attrs.axis));
}

constexpr OpDef kLast = composite<last_steps>({
    .name = "sequence_last",
    .aliases = {"SequenceLast"},
    .doc = "Each sample's step at index length - 1, or its last.",
    .inputs = {{.name = "data"}, kLengths},
    .options = describe_options<SequenceAttrs>(kUseLengths, kTimeAxis),
});

}  // namespace

OpList sequence_ops() { return {&kMask, &kReverse, &kLast}; }

}  // namespace detail

NDArray sequence_mask(const NDArray& x, const NDArray& lengths, const SequenceMaskOptions& options) {
  return call_op(detail::kMask, {x, lengths}, detail::SequenceAttrs{options});
}

NDArray sequence_last(const NDArray& x, const NDArray& lengths, std::int64_t axis) {
  return call_op(detail::kLast, {x, lengths}, detail::SequenceAttrs{{.axis = axis}});
}

NDArray sequence_reverse(const NDArray& x, const NDArray& lengths) {
  return call_op(detail::kReverse, {x, lengths});
}

}  // namespace ndrt
