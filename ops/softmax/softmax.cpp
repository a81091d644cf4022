#include "ops/softmax/softmax.h"

#include "ops/core/families.h"
#include "ops/engine/rows/rows_cpu.h"
#include "ops/internal/promotion.h"
#include "ops/softmax/cross_entropy.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

void infer_softmax(Inference& call) {
  const std::optional<double> temperature = call.options<SoftmaxOptions>().temperature;
  if (temperature && !(*temperature >= 1e-30 && *temperature <= 1e30)) {
    fail(ErrorKind::value, "expected a temperature from 1e-30 to 1e30, got {}", *temperature);
  }
  const DType dtype = common_dtype(call, Domain::real);
  call.convert(0, dtype);
  call.output(call.input(0).shape(), dtype);
  call.workspace(row_workspace<Softmax>(call.context(), softmax_rows(call), dtype));
}

void infer_softmax_backward(Inference& call) {
  const ArrayView& y = call.input(0);
  call.convert(1, y.dtype());
  call.output(y.shape(), y.dtype());
  call.workspace(row_workspace<SoftmaxGradient>(call.context(), softmax_rows(call), y.dtype()));
}

template <bool Log>
constexpr OpDef with_kernels(OpDef op) {
  op.options = describe_options<SoftmaxOptions>(
      field<&SoftmaxOptions::axis>("axis", "The axis that is normalised."),
      field<&SoftmaxOptions::temperature>("temperature", "Divides the data first."));
  op.cpu = [](const KernelCall& call) { run_softmax<RowsOnCpu>(call, Log); };
  op.gpu = NDRT_IF_CUDA([](const KernelCall& call) { softmax_on_gpu(call, Log); });
  op.dense_outputs = true;
  op.in_place = true;
  return op;
}

template <bool Log>
constexpr OpDef kSoftmaxBackward = with_kernels<Log>({
    .name = Log ? "log_softmax_backward" : "softmax_backward",
    .inputs = {{.name = "output", .dense = true}, {.name = "output_grad", .dense = true}},
    .infer = infer_softmax_backward,
    .constant = true,
    .error_name = Log ? "log_softmax" : "softmax",
});

template <bool Log>
void softmax_gradient(Backward& call) {
  call.set_grad(
      0, call_op(kSoftmaxBackward<Log>, {call.output(), call.output_grad()}, call.options<SoftmaxOptions>()));
}

template <bool Log>
constexpr OpDef softmax_op(const char* name, const char* doc) {
  return with_kernels<Log>({
      .name = name,
      .doc = doc,
      .inputs = {{.name = "data", .dense = true}},
      .infer = infer_softmax,
      .gradient = softmax_gradient<Log>,
      .saves_outputs = true,
  });
}

constexpr OpDef kSoftmax = softmax_op<false>("softmax", "exp(data), scaled to sum to 1 along an axis.");
constexpr OpDef kLogSoftmax = softmax_op<true>("log_softmax", "The logarithm of the softmax, without underflow.");

}  // namespace

OpList softmax_ops() { return {&kSoftmax, &kLogSoftmax, &cross_entropy_record()}; }

}  // namespace detail

NDArray softmax(const NDArray& x, const SoftmaxOptions& options, const NDArray& out) {
  return call_op(detail::kSoftmax, {x}, options, out);
}

NDArray log_softmax(const NDArray& x, const SoftmaxOptions& options, const NDArray& out) {
  return call_op(detail::kLogSoftmax, {x}, options, out);
}

}  // namespace ndrt
