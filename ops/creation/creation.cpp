#include <ndrt/ops/creation.h>

#include "ops/copy/cast.h"
#include "ops/core/families.h"
#include "ops/creation/new_array.h"
#include "ops/indexing/words.h"
#include "ops/internal/fields.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/capacity.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/tile.h"

namespace ndrt {
namespace detail {
namespace {

struct FullOptions : NewArray {
  Attr value = 0;
};

template <int Value>
constexpr OpDef filled_with(OpDef op) {
  op.options = describe_new_array<NewArray>();
  op.infer = infer_new_array<NewArray>;
  op.cpu = op.gpu = [](const KernelCall& call) { fill(call, call.output(), Value); };
  return op;
}

constexpr OpDef kZeros = filled_with<0>({.name = "zeros", .aliases = {"_zeros"}, .doc = "An array of zeros."});
constexpr OpDef kOnes = filled_with<1>({.name = "ones", .aliases = {"_ones"}, .doc = "An array of ones."});

void full_kernel(const KernelCall& call) {
  copy_converted(call, call.output(), view_of(to_operand(call.options<FullOptions>().value)));
}

void infer_full(Inference& call) {
  const auto& options = call.options<FullOptions>();
  check_fits(view_of(to_operand(options.value)), options.dtype);
  const auto* rounded = std::get_if<double>(&options.value.value());
  if (options.dtype == DType::uint64 && rounded != nullptr && *rounded >= 0x1p63)
    fail(ErrorKind::value, "a value of 2^63 or more would be rounded; assign it to the elements of an array");
  infer_new_array<FullOptions>(call);
}

constexpr OpDef kFull = {
    .name = "full",
    .aliases = {"_full"},
    .doc = "An array filled with one value.",
    .options =
        describe_new_array<FullOptions>(required(field<&FullOptions::value>("value", "Every element's value."))),
    .infer = infer_full,
    .cpu = full_kernel,
    .gpu = full_kernel,
};

NDArray filled_like(const NDArray& x, const Attr& value) {
  return call_op(kFull, {}, FullOptions{{x.shape(), x.context(), x.dtype()}, value});
}

template <int Value>
NDArray constant_like(const NDArray& x) {
  return call_op(Value == 0 ? kZeros : kOnes, {}, NewArray{x.shape(), x.context(), x.dtype()});
}

constexpr OpDef kZerosLike = composite<constant_like<0>>(
    {.name = "zeros_like", .doc = "Zeros with the shape, context and dtype of `data`.", .constant = true});
constexpr OpDef kOnesLike = composite<constant_like<1>>(
    {.name = "ones_like", .doc = "Ones with the shape, context and dtype of `data`.", .constant = true});

constexpr OpDef kFullLike = composite<filled_like>({
    .name = "full_like",
    .doc = "One value, with the shape, context and dtype of `data`.",
    .options = one_required_option<Attr>("fill_value", "Every element's value."),
    .constant = true,
});

}  // namespace

void fill(const KernelCall& call, const ArrayView& view, int value) {
  if (call.context().is_gpu() || !view.is_dense()) return copy_converted(call, view, view_of(Operand(value)));
  // A number array and a plan would take longer than a small array's elements.
  visit_word(view.dtype(), [&]<class Word>(Word) {
    fill_in_parallel(reinterpret_cast<Word*>(address(view)), view.size(), repeated_bits(view.dtype(), value));
  });
}

OpList creation_ops() { return {&kZeros, &kOnes, &kFull, &kZerosLike, &kOnesLike, &kFullLike}; }

}  // namespace detail

NDArray zeros(const Shape& shape, Context context, DType dtype) {
  return call_op(detail::kZeros, {}, detail::NewArray{shape, context, dtype});
}

NDArray ones(const Shape& shape, Context context, DType dtype) {
  return call_op(detail::kOnes, {}, detail::NewArray{shape, context, dtype});
}

NDArray full(const Shape& shape, const Operand& value, Context context, DType dtype) {
  return call_op(detail::kFull, {},
                 detail::FullOptions{{shape, context, dtype}, detail::to_number_attr(value, "full")});
}

NDArray zeros_like(const NDArray& x) { return call_op(detail::kZerosLike, {x}); }
NDArray ones_like(const NDArray& x) { return call_op(detail::kOnesLike, {x}); }
NDArray full_like(const NDArray& x, const Operand& value) {
  return call_op(detail::kFullLike, {x}, detail::to_number_attr(value, "full_like"));
}

}  // namespace ndrt
