#include "ops/reduce/gradients.h"

#include "ops/core/families.h"
#include "ops/engine/on_cpu.h"

namespace ndrt::detail {
namespace {

void infer_slope(Inference& call) {
  const ArrayView& data = call.input(kSlopeData);
  const std::int64_t outputs = call.input(kSlopeGrad).size();
  call.convert(kSlopeGrad, call.context().is_gpu() ? data.dtype() : widened(data.dtype()));
  call.output(data.shape(), data.dtype());
  call.workspace(data.dtype() == DType::float64 ? Workspace::bytes_for<SlopeBuffers<double>>(outputs)
                                                : Workspace::bytes_for<SlopeBuffers<float>>(outputs));
}

template <template <class> class Slope>
constexpr OpDef slope_op(const char* name) {
  return {
      .name = name,
      .inputs = {{.name = "data"}, {.name = "states"}, {.name = "grad", .dense = true}},
      .options = describe_options<SlopeOptions>(),
      .infer = infer_slope,
      .cpu = run_slope<OnCpu, Slope, false>,
      .gpu = NDRT_IF_CUDA(run_slope_on_gpu<Slope>),
      .constant = true,
  };
}

constexpr OpDef kExtremeBackward = slope_op<MaxSlope>("extreme_backward");
constexpr OpDef kProductBackward = slope_op<ProductSlope>("prod_backward");
constexpr OpDef kLogSumExpBackward = slope_op<LogSumExpSlope>("logsumexp_backward");

void set_grad_by(const OpDef& op, Backward& call, bool is_lowest = false) {
  call.set_grad(0, call_op(op, {call.input(0), call.output(1), call.output_grad()},
                           SlopeOptions{call.options<AxesOptions>(), is_lowest}));
}

}  // namespace

void max_gradient(Backward& call) { set_grad_by(kExtremeBackward, call); }
void min_gradient(Backward& call) { set_grad_by(kExtremeBackward, call, true); }
void product_gradient(Backward& call) { set_grad_by(kProductBackward, call); }
void logsumexp_gradient(Backward& call) { set_grad_by(kLogSumExpBackward, call); }

}  // namespace ndrt::detail
