#pragma once

// The record that defines an op, and what its functions are given. Usable from a .cu file.

#include <ndrt/ops/attributes.h>
#include <ndrt/runtime/array_view.h>
#include <ndrt/runtime/execution.h>
#include <ndrt/runtime/ndarray.h>
#include <ndrt/runtime/placeholder.h>
#include <ndrt/runtime/reporter.h>

#include <memory>
#include <span>
#include <vector>

namespace ndrt {

class Inference;
class KernelCall;
class Forward;
class Backward;

struct InputDef {
  const char* name = nullptr;
  bool optional = false;   ///< It may be left out, or be an undefined array.
  bool variadic = false;   ///< The last input only: it stands for one array or more.
  bool mutated = false;    ///< The kernel writes to it.
  bool index = false;      ///< Labels, lengths or indices: they may come from the host, and have no gradient.
  bool number = false;     ///< It may be a plain number, which stays on the host.
  bool dense = false;      ///< The kernel needs it dense, so dispatch copies it if it is not.
  bool saved = false;      ///< The gradient needs its values.
  bool replaced = false;   ///< It is mutated, and nothing of its old values is read or left.
  bool state = false;      ///< As BatchNorm's running mean: written, also while recording, and without a gradient.
  bool parameter = false;  ///< It may be a placeholder with unknown extents, which `match_shape` completes.
};

/// One op. It has either `infer` and a kernel per device, or `forward`. Its strings must live for good.
/// Autograd and graphs keep the record's address and a copy of the options, so those should point to nothing.
/// A braced list holds 8 aliases or 16 inputs; for more, name a constexpr array.
struct OpDef {
  const char* name = nullptr;
  detail::RecordList<const char*, 8> aliases;
  const char* doc = "";
  detail::RecordList<InputDef, 16> inputs;
  OptionsDef options;

  /// Checks the inputs and declares the outputs.
  void (*infer)(Inference&) = nullptr;
  void (*cpu)(const KernelCall&) = nullptr;
  void (*gpu)(const KernelCall&) = nullptr;
  /// Makes the outputs from views or from other ops. Without `gradient`, those ops are what is recorded.
  std::vector<NDArray> (*forward)(const Forward&) = nullptr;
  void (*gradient)(Backward&) = nullptr;

  bool constant = false;         ///< The outputs have no gradient, and so no history.
  bool saves_outputs = false;    ///< The gradient needs the outputs' values.
  bool dense_outputs = false;    ///< The kernel needs dense outputs.
  bool in_place = false;         ///< The kernel may be given one array as both an input and an output.
  bool random = false;           ///< Each call gives other values, so a CUDA graph cannot capture it.
  bool several_outputs = false;  ///< There may be more than one. It only informs signatures and the manual.
  OnBadValue on_bad_value = OnBadValue::writes_nan;
  /// For a record that is a step of something else: what the user called, which errors name in place of `name`.
  const char* error_name = nullptr;

  constexpr const char* name_in_errors() const { return error_name != nullptr ? error_name : name; }
};

/// The inputs or outputs of a call. Like a span, it refers to a named container. It keeps the arrays of a braced
/// list or of a temporary container alive.
class Arrays : public std::span<const NDArray> {
 public:
  using span::span;
  Arrays(std::span<const NDArray> arrays) : span(arrays) {}
  Arrays(std::initializer_list<NDArray> arrays) : Arrays(std::make_shared<const Owned>(arrays)) {}
  template <std::ranges::contiguous_range Temporary>
    requires(!std::ranges::borrowed_range<Temporary> && !std::is_same_v<std::remove_cv_t<Temporary>, Arrays> &&
             std::is_same_v<std::ranges::range_value_t<Temporary>, NDArray>)
  Arrays(Temporary&& arrays)  // NOLINT(bugprone-forwarding-reference-overload): it excludes Arrays.
      : Arrays(std::make_shared<const Owned>(arrays.begin(), arrays.end())) {}

 private:
  using Owned = std::vector<NDArray>;

  explicit Arrays(std::shared_ptr<const Owned> owned) : span(*owned), owned_(std::move(owned)) {}

  std::shared_ptr<const Owned> owned_;
};

namespace detail {

class Dispatch;
class Lineage;
struct Node;

using ArraySpan = std::span<const NDArray>;

/// An options struct of any type, or none for the defaults.
struct OptionsRef {
  OptionsRef() = default;
  OptionsRef(const void* erased, const std::type_info* erased_type) : address(erased), type(erased_type) {}
  template <class Options>
  OptionsRef(const Options& options) : address(&options), type(&typeid(Options)) {}

  const void* address = nullptr;
  const std::type_info* type = nullptr;
};

class NDRT_API OpCall {
 public:
  /// Throws unless Options is the op's options struct.
  template <class Options>
  const Options& options() const {
    if (op_.options.type != &typeid(Options)) check_options_type(op_, typeid(Options));
    return *static_cast<const Options*>(options_);
  }

  std::size_t num_inputs() const { return inputs_.size(); }
  bool has_input(std::size_t i) const { return i < inputs_.size() && inputs_[i].defined(); }
  /// Whether input `i` has this shape, once its unknown extents are taken from it. See ndrt::match_shape.
  bool match_shape(std::size_t i, const Shape& shape) const { return ndrt::match_shape(input_array(i), shape); }

 protected:
  OpCall(const OpDef& op, const void* options, ArraySpan inputs) : op_(op), options_(options), inputs_(inputs) {}

  static void check_options_type(const OpDef& op, const std::type_info& type);
  const NDArray& input_array(std::size_t i) const;

  friend class Dispatch;

  const OpDef& op_;
  const void* options_;
  ArraySpan inputs_;
};

/// What inference and kernels share: views of the inputs, and a way to report bad values.
class NDRT_API ViewCall : public OpCall {
 public:
  const ArrayView& input(std::size_t i) const;
  Context context() const { return context_; }
  /// What Inference::set_plan was given.
  std::int64_t plan() const { return plan_; }

  /// See Reporter. A report on the host is thrown as soon as the function returns.
  Reporter reporter(ErrorKind kind, const char* message) const {
    return {status(), op_.name_in_errors(), kind, message};
  }

 protected:
  ViewCall(const OpDef& op, const void* options, ArraySpan inputs, Context context, KernelStatus* status)
      : OpCall(op, options, inputs), context_(context), status_(status) {}

  KernelStatus* status() const;

  Context context_;
  KernelStatus* status_;
  Lineage* lineage_ = nullptr;  ///< Gives a GPU kernel the place to report to.
  std::int64_t plan_ = 0;
};

/// A call with more outputs allocates room for them.
inline constexpr std::size_t kInlineOutputs = 6;

}  // namespace detail

/// Given to OpDef::infer. An Error thrown there gets the op's name put in front.
class NDRT_API Inference : public detail::ViewCall {
 public:
  /// Whether the elements of an input may be read here. A placeholder's may not.
  bool is_on_host(std::size_t i) const { return !input_array(i).context().is_gpu() && !input(i).is_placeholder(); }
  /// Whether the call is recorded, so that saved outputs will be needed.
  bool is_recorded() const { return recorded_; }

  /// For an op without array inputs.
  void set_context(Context context) { context_ = context; }

  void output(const Shape& shape, DType dtype) { output(shape, dtype, dtype); }
  /// The kernel writes `written_as`, and dispatch converts it.
  void output(const Shape& shape, DType dtype, DType written_as);
  /// An output that only the gradient sees. These come after the others.
  void saved_output(const Shape& shape, DType dtype);

  /// Has dispatch convert an input for the kernel. A number is left as it is.
  void convert(std::size_t i, DType dtype);
  /// As InputDef::dense, for this call alone.
  void require_dense(std::size_t i) { dense_inputs_.push_back(i); }
  /// Hands the kernel a number that only inference can work out, such as the largest of some lengths that were on
  /// the host. The kernel reads the number with `plan()`.
  void set_plan(std::int64_t plan) { plan_ = plan; }
  void workspace(std::int64_t bytes) { workspace_bytes_ = bytes; }

 private:
  friend class detail::Dispatch;

  struct Output {
    Shape shape;
    DType dtype;
    DType written_as;
  };

  Inference(const OpDef& op, const void* options, detail::ArraySpan inputs, Context context,
            detail::KernelStatus* status, bool recorded)
      : ViewCall(op, options, inputs, context, status), recorded_(recorded) {}

  void declare(const Output& output);
  std::span<const Output> outputs() const {
    return many_outputs_.empty() ? std::span<const Output>(few_outputs_.begin(), few_outputs_.size())
                                 : std::span<const Output>(many_outputs_);
  }

  bool recorded_;
  std::size_t visible_outputs_ = 0;
  std::int64_t workspace_bytes_ = 0;
  detail::InlineVector<Output, detail::kInlineOutputs> few_outputs_;
  std::vector<Output> many_outputs_;  ///< All of them, once they outgrow the above.
  std::vector<std::pair<std::size_t, DType>> conversions_;
  std::vector<std::size_t> dense_inputs_;
};

/// Given to a kernel. Every view is on `context()`, and no output overlaps an input, unless OpDef::in_place
/// lets it be one. A GPU kernel is a host function that queues its work on `stream()`.
class NDRT_API KernelCall : public detail::ViewCall {
 public:
  using ViewCall::input;
  template <Element T, int Rank>
  StridedView<const T, Rank> input(std::size_t i) const {
    return input(i).view<const T, Rank>(out_of_range());
  }

  std::size_t num_outputs() const { return outputs_.size(); }
  const ArrayView& output(std::size_t i = 0) const;
  template <Element T, int Rank>
  StridedView<T, Rank> output(std::size_t i = 0) const {
    return output(i).view<T, Rank>(out_of_range());
  }

  /// What Inference::workspace asked for. Its contents are not set.
  std::span<std::byte> workspace() const { return workspace_; }
  StreamHandle stream() const { return stream_; }

 private:
  friend class detail::Dispatch;

  KernelCall(const OpDef& op, const void* options, detail::ArraySpan inputs, Context context,
             detail::KernelStatus* status)
      : ViewCall(op, options, inputs, context, status) {}

  Reporter out_of_range() const {
    return reporter(ErrorKind::index, "its kernel used position {} on axis {} of a view, whose extent is {}");
  }

  detail::ArraySpan outputs_;
  std::span<std::byte> workspace_;
  StreamHandle stream_ = nullptr;
};

/// Given to OpDef::forward.
class NDRT_API Forward : public detail::OpCall {
 public:
  const NDArray& input(std::size_t i) const { return input_array(i); }
  Arrays inputs() const { return inputs_; }

 private:
  friend class detail::Dispatch;
  using OpCall::OpCall;
};

/// Given to OpDef::gradient, which runs ops to turn the outputs' gradients into the inputs'.
class NDRT_API Backward : public detail::OpCall {
 public:
  Backward(const detail::Node& node, std::span<NDArray> output_grads, std::span<NDArray> input_grads);

  /// It may have any layout. It is zeros for an output that nothing used.
  const NDArray& output_grad(std::size_t i = 0) const;
  std::size_t num_outputs() const { return output_grads_.size(); }

  /// A saved input or output. Throws if it was written after the op ran.
  const NDArray& input(std::size_t i) const;
  const NDArray& output(std::size_t i = 0) const;

  bool has_input(std::size_t i) const;
  const Shape& input_shape(std::size_t i) const;
  DType input_dtype(std::size_t i) const;

  bool needs_grad(std::size_t i) const;
  /// `grad` is summed over the axes along which the input was broadcast, and given its dtype and context.
  void set_grad(std::size_t i, const NDArray& grad);

 private:
  const detail::Node& node_;
  std::span<NDArray> output_grads_;
  std::span<NDArray> input_grads_;
};

namespace detail {
NDRT_API NDArray call_op_on(const OpDef& op, ArraySpan inputs, OptionsRef options, const NDArray& out);
}  // namespace detail

/// Runs an op with one output or none. If `out` is defined, the result is written there.
NDRT_API NDArray call_op(const OpDef& op, Arrays inputs, detail::OptionsRef options = {}, const NDArray& out = {});

/// Spares a braced list the copy that Arrays would keep.
inline NDArray call_op(const OpDef& op, std::initializer_list<NDArray> inputs, detail::OptionsRef options = {},
                       const NDArray& out = {}) {
  return detail::call_op_on(op, inputs, options, out);
}

/// Runs an op with any number of outputs. `out` is empty, or has an array for each.
NDRT_API std::vector<NDArray> call_op_all(const OpDef& op, Arrays inputs, detail::OptionsRef options = {},
                                          Arrays out = {});

}  // namespace ndrt
