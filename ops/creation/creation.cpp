#include <ndrt/ops/creation.h>
#include <ndrt/runtime/detail/plan.h>

#include "ops/copy/cast.h"
#include "ops/core/families.h"
#include "ops/core/promotion.h"
#include "ops/creation/new_array.h"
#include "runtime/src/array_impl.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1 {
namespace detail {
namespace {

struct FullOptions : NewArray {
  double value = 0;
};

void fill(const KernelCall& call, double value) { copy_converted(call, call.output(), view_of(Operand(value))); }

template <int Value>
void constant_kernel(const KernelCall& call) {
  fill(call, Value);
}

void full_kernel(const KernelCall& call) { fill(call, call.options<FullOptions>().value); }

constexpr OpDef kZeros = {
    .name = "zeros",
    .aliases = {"_zeros"},
    .doc = "An array of zeros.",
    .options = describe_new_array<NewArray>(),
    .infer = infer_new_array<NewArray>,
    .cpu = constant_kernel<0>,
    .gpu = constant_kernel<0>,
};

constexpr OpDef kOnes = {
    .name = "ones",
    .aliases = {"_ones"},
    .doc = "An array of ones.",
    .options = describe_new_array<NewArray>(),
    .infer = infer_new_array<NewArray>,
    .cpu = constant_kernel<1>,
    .gpu = constant_kernel<1>,
};

void infer_full(Inference& call) {
  const auto& options = call.options<FullOptions>();
  if (!number_fits(view_of(Operand(options.value)), options.dtype)) {
    fail(ErrorKind::value, "{} does not fit {}", options.value, options.dtype);
  }
  infer_new_array<FullOptions>(call);
}

constexpr OpDef kFull = {
    .name = "full",
    .aliases = {"_full"},
    .doc = "An array filled with one value.",
    .options = describe_new_array<FullOptions>(field<&FullOptions::value>("value", "Every element's value.")),
    .infer = infer_full,
    .cpu = full_kernel,
    .gpu = full_kernel,
};

}  // namespace

OpList creation_ops() { return {&kZeros, &kOnes, &kFull}; }

}  // namespace detail

NDArray zeros(const Shape& shape, Context context, DType dtype) {
  return call_op(detail::kZeros, {}, detail::NewArray{shape, context, dtype});
}

NDArray ones(const Shape& shape, Context context, DType dtype) {
  return call_op(detail::kOnes, {}, detail::NewArray{shape, context, dtype});
}

NDArray full(const Shape& shape, double value, Context context, DType dtype) {
  return call_op(detail::kFull, {}, detail::FullOptions{{shape, context, dtype}, value});
}

}  // namespace ndrt::inline v1
