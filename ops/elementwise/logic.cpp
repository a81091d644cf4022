#include "ops/elementwise/logic.h"

#include <ndrt/ops/elementwise.h>

#include "ops/elementwise/formula_op.h"
#include "ops/internal/reshape.h"

namespace ndrt {
namespace detail {
namespace {

constexpr OpDef kEqual =
    constant_op<Equal>({.name = "equal", .aliases = {"broadcast_equal"}, .doc = "lhs == rhs."});
constexpr OpDef kNotEqual =
    constant_op<NotEqual>({.name = "not_equal", .aliases = {"broadcast_not_equal"}, .doc = "lhs != rhs."});
constexpr OpDef kLess =
    constant_op<Less>({.name = "less", .aliases = {"lesser", "broadcast_lesser"}, .doc = "lhs < rhs."});
constexpr OpDef kLessEqual = constant_op<LessEqual>(
    {.name = "less_equal", .aliases = {"lesser_equal", "broadcast_lesser_equal"}, .doc = "lhs <= rhs."});
constexpr OpDef kLogicalAnd = constant_op<LogicalAnd>(
    {.name = "logical_and", .aliases = {"broadcast_logical_and"}, .doc = "Whether both are nonzero."});
constexpr OpDef kLogicalOr = constant_op<LogicalOr>(
    {.name = "logical_or", .aliases = {"broadcast_logical_or"}, .doc = "Whether either is nonzero."});
constexpr OpDef kLogicalXor = constant_op<LogicalXor>(
    {.name = "logical_xor", .aliases = {"broadcast_logical_xor"}, .doc = "Whether exactly one is nonzero."});
constexpr OpDef kLogicalNot =
    constant_op<LogicalNot>({.name = "logical_not", .doc = "Whether an element is zero."});
constexpr OpDef kIsnan = constant_op<IsNan>({.name = "isnan", .doc = "Whether an element is NaN."});
constexpr OpDef kIsfinite =
    constant_op<IsFinite>({.name = "isfinite", .doc = "Whether an element is neither infinite nor NaN."});

/// A comparison that is another with its operands exchanged, which spares its kernels.
template <const OpDef& Other>
constexpr OpDef mirrored(OpDef op) {
  op.inputs = Other.inputs;
  op.forward = [](const Forward& call) { return std::vector{call_op(Other, {call.input(1), call.input(0)})}; };
  op.constant = true;
  return op;
}

constexpr OpDef kGreater =
    mirrored<kLess>({.name = "greater", .aliases = {"broadcast_greater"}, .doc = "lhs > rhs."});
constexpr OpDef kGreaterEqual =
    mirrored<kLessEqual>({.name = "greater_equal", .aliases = {"broadcast_greater_equal"}, .doc = "lhs >= rhs."});

void where_gradient(Backward& call) {
  if (call.needs_grad(1)) call.set_grad(1, select_where(call.input(0), call.output_grad(), 0));
  if (call.needs_grad(2)) call.set_grad(2, select_where(call.input(0), 0, call.output_grad()));
}

constexpr OpDef kSelect = formula_op<Where>(
    Saves::nothing,
    {.name = "select",
     .inputs = {{.name = "condition", .saved = true}, {.name = "x", .number = true}, {.name = "y", .number = true}},
     .gradient = where_gradient,
     .error_name = "where"});

/// As in MXNet, a condition with one entry for each row of two arrays of one shape picks whole rows.
NDArray align_condition(const NDArray& condition, const NDArray& a, const NDArray& b) {
  if (!condition.defined() || !a.defined() || !b.defined()) return condition;
  if (condition.ndim() != 1 || a.ndim() < 2 || a.shape() != b.shape() || condition.size() != a.shape()[0])
    return condition;
  Shape shape = condition.shape();
  shape.resize(a.shape().size(), 1);
  return reshape_exactly(condition, shape);
}

constexpr OpDef kWhere = {
    .name = "where",
    .doc = "x where the condition is nonzero, else y.",
    .inputs = kSelect.inputs,
    .forward = [](const Forward& call) { return std::vector{where(call.input(0), call.input(1), call.input(2))}; },
};

}  // namespace

OpList logic_ops() {
  return {&kEqual,     &kNotEqual,   &kLess,       &kLessEqual, &kGreater,  &kGreaterEqual, &kLogicalAnd,
          &kLogicalOr, &kLogicalXor, &kLogicalNot, &kIsnan,     &kIsfinite, &kWhere};
}

}  // namespace detail

NDArray equal(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kEqual, {a, b}, {}, out);
}
NDArray not_equal(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kNotEqual, {a, b}, {}, out);
}
NDArray less(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kLess, {a, b}, {}, out);
}
NDArray less_equal(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kLessEqual, {a, b}, {}, out);
}
NDArray greater(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kGreater, {a, b}, {}, out);
}
NDArray greater_equal(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kGreaterEqual, {a, b}, {}, out);
}
NDArray logical_and(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kLogicalAnd, {a, b}, {}, out);
}
NDArray logical_or(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kLogicalOr, {a, b}, {}, out);
}
NDArray logical_xor(const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(detail::kLogicalXor, {a, b}, {}, out);
}
NDArray logical_not(const NDArray& x, const NDArray& out) { return call_op(detail::kLogicalNot, {x}, {}, out); }
NDArray isnan(const NDArray& x, const NDArray& out) { return call_op(detail::kIsnan, {x}, {}, out); }
NDArray isfinite(const NDArray& x, const NDArray& out) { return call_op(detail::kIsfinite, {x}, {}, out); }

NDArray where(const NDArray& condition, const Operand& a, const Operand& b, const NDArray& out) {
  return detail::select_where(detail::align_condition(condition, a, b), a, b, out);
}

NDArray detail::select_where(const NDArray& condition, const Operand& a, const Operand& b, const NDArray& out) {
  return call_op(kSelect, {condition, a, b}, {}, out);
}

}  // namespace ndrt
