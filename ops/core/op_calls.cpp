// The members of the objects that an op's inference and kernels are given.

#include <ndrt/ops/op.h>

#include "ops/internal/tape.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/checks.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {

void OpCall::check_options_type(const OpDef& op, const std::type_info& type) {
  if (op.options.type == nullptr || *op.options.type != type) {
    fail(ErrorKind::type, "the options struct is not the one that the op's record describes");
  }
}

const NDArray& OpCall::input_array(std::size_t i) const {
  if (!has_input(i)) fail(ErrorKind::value, "there is no input {}", i);
  return inputs_[i];
}

const ArrayView& ViewCall::input(std::size_t i) const { return view_of(input_array(i)); }

KernelStatus* ViewCall::status() const { return lineage_ != nullptr ? lineage_->status() : status_; }

}  // namespace detail

void Inference::declare(const Output& output) {
  if (few_outputs_.size() < detail::kInlineOutputs) return few_outputs_.push_back(output);
  if (many_outputs_.empty()) many_outputs_.assign(few_outputs_.begin(), few_outputs_.end());
  many_outputs_.push_back(output);
}

void Inference::output(const Shape& shape, DType dtype, DType written_as) {
  if (visible_outputs_ != outputs().size()) detail::fail(ErrorKind::state, "saved outputs must be declared last");
  declare({shape, dtype, written_as});
  ++visible_outputs_;
}

void Inference::saved_output(const Shape& shape, DType dtype) { declare({shape, dtype, dtype}); }

void Inference::convert(std::size_t i, DType dtype) {
  const ArrayView& view = input(i);
  const bool stays_a_number = view.is_number() && detail::input_def(op_, i).number;
  if (view.dtype() != dtype && !stays_a_number) conversions_.emplace_back(i, dtype);
}

const ArrayView& KernelCall::output(std::size_t i) const {
  if (i >= outputs_.size()) detail::fail(ErrorKind::value, "there is no output {}", i);
  return detail::view_of(outputs_[i]);
}

}  // namespace ndrt
