#include "ops/elementwise/closeness.h"

#include <ndrt/ops/reduce.h>

#include "ops/elementwise/formula_op.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

constexpr OpDef kIsinf = constant_op<IsInf>({.name = "isinf", .doc = "Whether an element is infinite."});

void infer_closeness(Inference& call) {
  const auto& options = call.options<CloseOptions>();
  if (!(options.rtol >= 0 && options.atol >= 0))
    fail(ErrorKind::value, "expected tolerances from 0 up, got rtol {} and atol {}", options.rtol, options.atol);
  if (is_floating(common_dtype(call, Domain::any))) return infer_formula(call, Domain::real, true);
  // As float32, large integers that differ would be equal.
  for (const std::size_t i : {0, 1}) call.convert(i, DType::float64);
  call.output(broadcast_shapes(call.input(0).shape(), call.input(1).shape()), DType::bool_);
}

constexpr OpDef kIsclose = constant_op<IsClose>({
    .name = "isclose",
    .doc = "Whether abs(lhs - rhs) <= atol + rtol * abs(rhs).",
    .options = describe_options<CloseOptions>(
        field<&CloseOptions::rtol>("rtol", "The relative tolerance."),
        field<&CloseOptions::atol>("atol", "The absolute tolerance."),
        field<&CloseOptions::equal_nan>("equal_nan", "Whether NaN is close to NaN.")),
    .infer = infer_closeness,
});

}  // namespace

OpList closeness_ops() { return {&kIsinf, &kIsclose}; }

}  // namespace detail

NDArray isinf(const NDArray& x, const NDArray& out) { return call_op(detail::kIsinf, {x}, {}, out); }

NDArray isclose(const Operand& a, const Operand& b, const CloseOptions& options) {
  return call_op(detail::kIsclose, {a, b}, options);
}

bool allclose(const Operand& a, const Operand& b, const CloseOptions& options) {
  return all(isclose(a, b, options)).item<bool>();
}

}  // namespace ndrt
