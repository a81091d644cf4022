#include "ops/elementwise/piecewise.h"

#include <ndrt/ops/creation.h>
#include <ndrt/ops/elementwise.h>

#include "ops/elementwise/formula_op.h"
#include "ops/internal/fields.h"

namespace ndrt {
namespace detail {
namespace {

/// A staircase is flat, but it stays in the graph, so that a leaf behind it gets a gradient of 0.
void flat_gradient(Backward& call) { call.set_grad(0, zeros_like(call.output_grad())); }

/// Integers are whole already, and would lose digits as float32.
template <class F, RecordName KernelName>
NDArray rounded(const NDArray& x) {
  static constexpr OpDef kRoundsFloats =
      formula_op<F>(Saves::nothing, {.name = KernelName.text, .gradient = flat_gradient, .error_name = "round"});
  return is_floating(x.dtype()) || x.dtype() == DType::bool_ ? call_op(kRoundsFloats, {x}) : x.copy();
}

constexpr OpDef kFloor = composite<rounded<Floor, "floor_floats">>({.name = "floor", .doc = "Rounds down."});
constexpr OpDef kCeil = composite<rounded<Ceil, "ceil_floats">>({.name = "ceil", .doc = "Rounds up."});
constexpr OpDef kTrunc =
    composite<rounded<Trunc, "trunc_floats">>({.name = "trunc", .aliases = {"fix"}, .doc = "Rounds towards zero."});
constexpr OpDef kRound = composite<rounded<Round, "round_floats">>(
    {.name = "round", .doc = "Rounds to the nearest whole number, and halves away from zero."});
constexpr OpDef kRint = composite<rounded<Rint, "rint_floats">>(
    {.name = "rint", .doc = "Rounds to the nearest whole number, and halves down."});
constexpr OpDef kSign =
    formula_op<Sign>(Saves::nothing, {.name = "sign", .doc = "-1, 0 or 1.", .gradient = flat_gradient});
constexpr OpDef kAbs = curve_op<Abs, "abs_backward">({.name = "abs", .doc = "The absolute value."});

/// Integers are promoted by a bound that is not whole, as they are by such an operand.
void infer_clip(Inference& call) {
  const auto& options = call.options<Clip::Options>();
  const double lowest = Clip::Bound(options.a_min).real;
  const double highest = Clip::Bound(options.a_max).real;
  DType dtype = common_dtype(call, Clip::kDomain);
  if (!is_floating(dtype) && (std::trunc(lowest) != lowest || std::trunc(highest) != highest))
    dtype = DType::float32;
  // A bound that every element would become must fit. Floats may round it.
  const auto check = [&](const Attr& bound, double real) {
    check_fits(view_of(is_floating(dtype) ? Operand(real) : to_operand(bound)), dtype);
  };
  if (lowest > 0) check(options.a_min, lowest);
  if (highest < 0) check(options.a_max, highest);
  call.convert(0, dtype);
  call.output(call.input(0).shape(), dtype);
}

constexpr OpDef kClip = curve_op<Clip, "clip_backward">({
    .name = "clip",
    .doc = "data, limited to [a_min, a_max].",
    .options =
        describe_options<Clip::Options>(required(field<&Clip::Options::a_min>("a_min", "The lowest value.")),
                                        required(field<&Clip::Options::a_max>("a_max", "The highest value."))),
    .infer = infer_clip,
});

}  // namespace

OpList piecewise_ops() { return {&kFloor, &kCeil, &kTrunc, &kRound, &kRint, &kSign, &kAbs, &kClip}; }

}  // namespace detail

NDArray floor(const NDArray& x, const NDArray& out) { return call_op(detail::kFloor, {x}, {}, out); }
NDArray ceil(const NDArray& x, const NDArray& out) { return call_op(detail::kCeil, {x}, {}, out); }
NDArray trunc(const NDArray& x, const NDArray& out) { return call_op(detail::kTrunc, {x}, {}, out); }
NDArray round(const NDArray& x, const NDArray& out) { return call_op(detail::kRound, {x}, {}, out); }
NDArray rint(const NDArray& x, const NDArray& out) { return call_op(detail::kRint, {x}, {}, out); }
NDArray sign(const NDArray& x, const NDArray& out) { return call_op(detail::kSign, {x}, {}, out); }
NDArray abs(const NDArray& x, const NDArray& out) { return call_op(detail::kAbs, {x}, {}, out); }
NDArray clip(const NDArray& x, const Operand& a_min, const Operand& a_max, const NDArray& out) {
  return call_op(
      detail::kClip, {x},
      detail::Clip::Options{detail::to_number_attr(a_min, "clip"), detail::to_number_attr(a_max, "clip")}, out);
}

}  // namespace ndrt
