#include "ops/elementwise/shared_curves.h"

#include <ndrt/ops/elementwise.h>

#include "ops/elementwise/formula_op.h"

namespace ndrt {
namespace detail {
namespace {

/// The CPU's loops for one curve, in float32 and in float64.
struct Loops {
  DenseLoop values[2];
  DenseLoop gradients[2];
  Saves slope_needs;
};

/// float64 mostly calls the standard library, and gains little from wide vectors.
template <class Functor, std::size_t... I>
void plain_loop(const void*, void* const* operands, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i)
    static_cast<double*>(operands[0])[i] = Functor{}(static_cast<const double*>(operands[I + 1])[i]...);
}

template <class F>
constexpr Loops loops_of() {
  using Value = WithFunctions<F, Exact>;
  using Gradient = WithFunctions<Chained<F>, Exact>;
  Loops loops{{nullptr, plain_loop<Value, 0>},
              {dense_loop<Gradient, float, float, float>, plain_loop<Gradient, 0, 1>},
              F::kSlopeNeeds};
  if constexpr (std::is_same_v<F, Tan>) {
    loops.values[0] = quick_loop<F, 0>;
  } else {
    loops.values[0] = dense_loop<Value, float, float>;
  }
  return loops;
}

#define NDRT_LOOPS(F) loops_of<F>(),
constexpr Loops kLoops[] = {NDRT_SHARED_CURVES(NDRT_LOOPS)};
#undef NDRT_LOOPS

void run_shared_curve(const KernelCall& call, SharedCurve curve) {
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return run_shared_curve_on_gpu(call, curve);
#endif
  const Loops& loops = kLoops[static_cast<int>(curve)];
  const auto run = [&]<class Real>(Real) {
    constexpr int kType = sizeof(Real) / 8;
    constexpr std::int64_t kGrain = kMapGrain / 4;
    // The functors are empty, so any address serves for one.
    if (call.num_inputs() == 1)
      return run_loop_on<Real>({loops.values[kType], &loops, kGrain}, call.output(), call.input(0));
    run_loop_on<Real, Real>({loops.gradients[kType], &loops, kGrain}, call.output(), call.input(0), call.input(1));
  };
  call.output().dtype() == DType::float64 ? run(0.0) : run(0.0F);
}

void infer_real(Inference& call) { infer_formula(call, Domain::real, false); }

void run_gradient(const KernelCall& call) { run_shared_curve(call, call.options<SharedCurve>()); }

constexpr OpDef kGradient = {
    .name = "shared_curve_backward",
    .inputs = {{.name = "grad"}, {.name = "saved"}},
    .options = describe_options<SharedCurve>(),
    .infer = infer_real,
    .cpu = run_gradient,
    .gpu = run_gradient,
    .in_place = true,
    .error_name = "backward",
};

void set_curve_grad(Backward& call, SharedCurve curve) {
  const bool needs_input = kLoops[static_cast<int>(curve)].slope_needs == Saves::inputs;
  call.set_grad(0, call_op(kGradient, {call.output_grad(), needs_input ? call.input(0) : call.output()}, curve));
}

template <SharedCurve Chosen>
constexpr OpDef shared_curve_op(OpDef op) {
  op.saves_outputs = kLoops[static_cast<int>(Chosen)].slope_needs == Saves::output;
  op.inputs = {{.name = "data", .number = true, .saved = !op.saves_outputs}};
  op.infer = infer_real;
  op.cpu = op.gpu = [](const KernelCall& call) { run_shared_curve(call, Chosen); };
  op.gradient = [](Backward& call) { set_curve_grad(call, Chosen); };
  op.in_place = true;
  return op;
}

constexpr OpDef kReciprocal = shared_curve_op<SharedCurve::Reciprocal>({.name = "reciprocal", .doc = "1 / data."});
constexpr OpDef kCbrt = shared_curve_op<SharedCurve::Cbrt>({.name = "cbrt", .doc = "The cube root."});
constexpr OpDef kRcbrt = shared_curve_op<SharedCurve::Rcbrt>({.name = "rcbrt", .doc = "1 / cbrt(data)."});
constexpr OpDef kLog2 = shared_curve_op<SharedCurve::Log2>({.name = "log2", .doc = "The logarithm to base 2."});
constexpr OpDef kLog10 = shared_curve_op<SharedCurve::Log10>({.name = "log10", .doc = "The logarithm to base 10."});
constexpr OpDef kTan = shared_curve_op<SharedCurve::Tan>({.name = "tan", .doc = "The tangent, of radians."});
constexpr OpDef kArcsin =
    shared_curve_op<SharedCurve::Arcsin>({.name = "arcsin", .doc = "The inverse sine, from -pi/2 to pi/2."});
constexpr OpDef kArccos =
    shared_curve_op<SharedCurve::Arccos>({.name = "arccos", .doc = "The inverse cosine, from 0 to pi."});
constexpr OpDef kArctan =
    shared_curve_op<SharedCurve::Arctan>({.name = "arctan", .doc = "The inverse tangent, from -pi/2 to pi/2."});
constexpr OpDef kSinh = shared_curve_op<SharedCurve::Sinh>({.name = "sinh", .doc = "The hyperbolic sine."});
constexpr OpDef kCosh = shared_curve_op<SharedCurve::Cosh>({.name = "cosh", .doc = "The hyperbolic cosine."});
constexpr OpDef kArcsinh =
    shared_curve_op<SharedCurve::Arcsinh>({.name = "arcsinh", .doc = "The inverse hyperbolic sine."});
constexpr OpDef kArccosh =
    shared_curve_op<SharedCurve::Arccosh>({.name = "arccosh", .doc = "The inverse hyperbolic cosine."});
constexpr OpDef kArctanh =
    shared_curve_op<SharedCurve::Arctanh>({.name = "arctanh", .doc = "The inverse hyperbolic tangent."});
constexpr OpDef kSilu = shared_curve_op<SharedCurve::Silu>({.name = "silu", .doc = "data * sigmoid(data)."});

NDArray to_degrees(const NDArray& x) { return x * (180 / std::numbers::pi); }
NDArray to_radians(const NDArray& x) { return x * (std::numbers::pi / 180); }

constexpr OpDef kDegrees = composite<to_degrees>(
    {.name = "degrees", .doc = "Converts radians to degrees.", .inputs = {{.name = "data", .number = true}}});
constexpr OpDef kRadians =
    composite<to_radians>({.name = "radians", .doc = "Converts degrees to radians.", .inputs = kDegrees.inputs});

}  // namespace

OpList shared_curve_ops() {
  return {&kReciprocal, &kCbrt, &kRcbrt,   &kLog2,    &kLog10,   &kTan,  &kArcsin,  &kArccos, &kArctan,
          &kSinh,       &kCosh, &kArcsinh, &kArccosh, &kArctanh, &kSilu, &kDegrees, &kRadians};
}

}  // namespace detail

NDArray reciprocal(const NDArray& x, const NDArray& out) { return call_op(detail::kReciprocal, {x}, {}, out); }
NDArray cbrt(const NDArray& x, const NDArray& out) { return call_op(detail::kCbrt, {x}, {}, out); }
NDArray rcbrt(const NDArray& x, const NDArray& out) { return call_op(detail::kRcbrt, {x}, {}, out); }
NDArray log2(const NDArray& x, const NDArray& out) { return call_op(detail::kLog2, {x}, {}, out); }
NDArray log10(const NDArray& x, const NDArray& out) { return call_op(detail::kLog10, {x}, {}, out); }
NDArray tan(const NDArray& x, const NDArray& out) { return call_op(detail::kTan, {x}, {}, out); }
NDArray arcsin(const NDArray& x, const NDArray& out) { return call_op(detail::kArcsin, {x}, {}, out); }
NDArray arccos(const NDArray& x, const NDArray& out) { return call_op(detail::kArccos, {x}, {}, out); }
NDArray arctan(const NDArray& x, const NDArray& out) { return call_op(detail::kArctan, {x}, {}, out); }
NDArray sinh(const NDArray& x, const NDArray& out) { return call_op(detail::kSinh, {x}, {}, out); }
NDArray cosh(const NDArray& x, const NDArray& out) { return call_op(detail::kCosh, {x}, {}, out); }
NDArray arcsinh(const NDArray& x, const NDArray& out) { return call_op(detail::kArcsinh, {x}, {}, out); }
NDArray arccosh(const NDArray& x, const NDArray& out) { return call_op(detail::kArccosh, {x}, {}, out); }
NDArray arctanh(const NDArray& x, const NDArray& out) { return call_op(detail::kArctanh, {x}, {}, out); }
NDArray silu(const NDArray& x, const NDArray& out) { return call_op(detail::kSilu, {x}, {}, out); }
NDArray degrees(const NDArray& x, const NDArray& out) { return call_op(detail::kDegrees, {x}, {}, out); }
NDArray radians(const NDArray& x, const NDArray& out) { return call_op(detail::kRadians, {x}, {}, out); }

}  // namespace ndrt
