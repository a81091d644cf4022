#include "ops/random/gamma.h"

#include <ndrt/ops/random.h>
#include <ndrt/runtime/detail/cpu.h>

#include "ops/core/families.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

using random::GammaOptions;

void infer_gamma(Inference& call) {
  const auto& options = call.options<GammaOptions>();
  Shape shape = call.input(0).shape();
  if (shape != call.input(1).shape())
    fail(ErrorKind::value, "expected alpha and beta of one shape, got {} and {}", shape, call.input(1).shape());
  for (const std::int64_t extent : options.shape) shape.push_back(extent);
  const DType dtype = options.dtype.value_or(common_dtype(call, Domain::real));
  require_floating(dtype);
  // Parameters are never rounded to a half type.
  const DType stored = call.input(0).dtype() == dtype && call.input(1).dtype() == dtype ? dtype : widened(dtype);
  for (const std::size_t i : {0, 1}) {
    if (call.input(i).dtype() != stored) call.convert(i, stored);
  }
  call.output(shape, dtype, stored);
}

void gamma_on_cpu(const KernelCall& call) {
  run_gamma(call, [](std::int64_t count, const auto& body) {
    parallel_for(count, grain_for(64), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) body(i);
    });
  });
}

constexpr OpDef kGamma = {
    .name = "random_gamma",
    .aliases = {"sample_gamma", "_sample_gamma"},
    .doc = "Draws from gamma distributions with shapes `alpha` and scales `beta`. A negative one gives NaN.",
    .inputs = {{.name = "alpha", .dense = true}, {.name = "beta", .dense = true}},
    .options = describe_options<GammaOptions>(
        field<&GammaOptions::shape>("shape", "The shape of the draws from each distribution."),
        field<&GammaOptions::dtype>("dtype", "The result's dtype; if None, that of the parameters.")),
    .infer = infer_gamma,
    .cpu = gamma_on_cpu,
    .gpu = NDRT_IF_CUDA(gamma_on_gpu),
    .dense_outputs = true,
    .random = true,
};

}  // namespace

const OpDef& gamma_op() { return kGamma; }

}  // namespace detail

NDArray random::gamma(const NDArray& alpha, const NDArray& beta, const GammaOptions& options) {
  return call_op(detail::kGamma, {alpha, beta}, options);
}

}  // namespace ndrt
