#include <ndrt/ops/random.h>

#include <atomic>
#include <cfloat>

#include "ops/core/families.h"
#include "ops/engine/on_cpu.h"
#include "ops/random/distributions.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1 {
namespace detail {
namespace {

constinit std::atomic<std::uint64_t> current_seed = 0;
constinit std::atomic<std::uint64_t> draws_made = 0;

template <class Options>
void infer_real_draw(Inference& call) {
  const DType dtype = call.options<Options>().dtype;
  if (!is_floating(dtype)) fail(ErrorKind::type, "expected a floating dtype, got {}", dtype);
  infer_new_array<Options>(call);
}

template <template <class> class Distribution>
constexpr OpDef random_op(OpDef op) {
  op.cpu = run_distribution<OnCpu, Distribution>;
  op.gpu = NDRT_IF_CUDA(run_distribution_on_gpu<Distribution>);
  op.dense_outputs = true;
  return op;
}

void infer_uniform(Inference& call) {
  const auto& options = call.options<UniformDraw>();
  const double width = options.high - options.low;
  if (!(width >= 0 && width <= (options.dtype == DType::float64 ? DBL_MAX : FLT_MAX))) {
    fail(ErrorKind::value, "expected low <= high, a finite distance apart; got {} and {}", options.low,
         options.high);
  }
  infer_real_draw<UniformDraw>(call);
}

constexpr OpDef kUniform = random_op<Uniform>({
    .name = "random_uniform",
    .aliases = {"uniform", "_random_uniform"},
    .doc = "Draws evenly from [low, high).",
    .options = describe_new_array<UniformDraw>(field<&UniformDraw::low>("low", "The lowest value."),
                                               field<&UniformDraw::high>("high", "The end of the range.")),
    .infer = infer_uniform,
});

void infer_normal(Inference& call) {
  const double scale = call.options<NormalDraw>().scale;
  if (!(scale >= 0)) fail(ErrorKind::value, "expected a scale of 0 or more, got {}", scale);
  infer_real_draw<NormalDraw>(call);
}

constexpr OpDef kNormal = random_op<Normal>({
    .name = "random_normal",
    .aliases = {"normal", "_random_normal"},
    .doc = "Draws from a normal distribution.",
    .options = describe_new_array<NormalDraw>(field<&NormalDraw::loc>("loc", "The mean."),
                                              field<&NormalDraw::scale>("scale", "The standard deviation.")),
    .infer = infer_normal,
});

}  // namespace

Draw next_draw() { return {current_seed, draws_made++}; }

OpList random_ops() { return {&kUniform, &kNormal}; }

}  // namespace detail

void random::seed(std::uint64_t seed) {
  detail::current_seed = seed;
  detail::draws_made = 0;
}

NDArray random::uniform(const Shape& shape, Context context, const UniformOptions& options, const NDArray& out) {
  return call_op(detail::kUniform, {},
                 detail::UniformDraw{{shape, context, options.dtype}, options.low, options.high}, out);
}

NDArray random::normal(const Shape& shape, Context context, const NormalOptions& options, const NDArray& out) {
  return call_op(detail::kNormal, {},
                 detail::NormalDraw{{shape, context, options.dtype}, options.loc, options.scale}, out);
}

}  // namespace ndrt::inline v1
