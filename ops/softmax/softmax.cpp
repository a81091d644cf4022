#include "ops/softmax/softmax.h"

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>

#include "ops/core/families.h"
#include "ops/engine/on_cpu.h"
#include "ops/engine/softmax_row_cpu.h"
#include "ops/internal/promotion.h"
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
  const DType computed = call.context().is_gpu() ? dtype : widened(dtype);
  call.convert(0, computed);
  call.output(call.input(0).shape(), dtype, computed);
  // Dispatch may yet copy the input, but that can only make its lines dense.
  if (!has_dense_lines(call))
    call.workspace(Workspace::bytes_for<TwoPassBuffers<double>>(call.input(0), softmax_axis(call)));
}

template <class Real, bool Log>
void softmax_by_rows(const KernelCall& call) {
  const Plan starts = plan_rows(call);
  const SoftmaxRule<Real> rule = softmax_rule<Real>(call);
  const std::int64_t length = call.output().shape().back();
  const std::int64_t in_stride = call.input(0).strides().back();
  const std::int64_t out_stride = call.output().strides().back();
  parallel_for(starts.size, grain_for(4 * length), [&](std::int64_t begin, std::int64_t end) {
    const auto buffer = std::make_unique_for_overwrite<Real[]>(round_up(length, kRowLanes));
    vectorized([&, rule, length, row = buffer.get()] {
      for (std::int64_t line = begin; line < end; ++line) {
        const auto offsets = starts.locate(line);
        const Real* in = reinterpret_cast<const Real*>(starts.data[1]) + offsets[1];
        Real* out = reinterpret_cast<Real*>(starts.data[0]) + offsets[0];
        const Real* next_in = line + 1 < end ? in + starts.axes[0].strides[1] : in;
        copy_row(in, in_stride, row, length);
        const Normaliser<Real> normaliser = weigh_row<Real>(rule, row, length, {next_in, out});
        if constexpr (Log) {
          copy_row(in, in_stride, row, length);
          const Real offset = math::log(normaliser.scale);
          for (std::int64_t i = 0; i < length; ++i) row[i] = (row[i] - normaliser.shift) * rule.sharpness + offset;
        }
        write_scaled_row(row, Log ? Real{1} : normaliser.scale, out, out_stride, length);
      }
    });
  });
}

template <bool Log>
void softmax_on_cpu(const KernelCall& call) {
  if (call.output().size() == 0) return;
  const auto run = [&]<class Real>(Real) {
    has_dense_lines(call) ? softmax_by_rows<Real, Log>(call) : softmax_in_two_passes<OnCpu, Real, Log>(call);
  };
  call.output().dtype() == DType::float32 ? run(float{}) : run(double{});
}

template <bool Log>
void softmax_gradient(Backward& call) {
  const auto& options = call.options<SoftmaxOptions>();
  const NDArray y = widened(call.output());
  const NDArray given = widened(call.output_grad());
  const auto total = [&](const NDArray& x) { return sum(x, options.axis, {.keepdims = true}); };
  // A masked class passes nothing on, and neither does a line that nothing used, though it be all masked.
  const NDArray grad = Log ? given - weigh(exp(y), total(given)) : weigh(y, given - total(weigh(given, y)));
  call.set_grad(0, options.temperature ? grad / *options.temperature : grad);
}

template <bool Log>
constexpr OpDef softmax_op(const char* name, const char* doc) {
  return {
      .name = name,
      .doc = doc,
      .inputs = {{.name = "data"}},
      .options = describe_options<SoftmaxOptions>(
          field<&SoftmaxOptions::axis>("axis", "The axis that is normalised."),
          field<&SoftmaxOptions::temperature>("temperature", "Divides the data first.")),
      .infer = infer_softmax,
      .cpu = softmax_on_cpu<Log>,
      .gpu = NDRT_IF_CUDA(softmax_on_gpu<Log>),
      .gradient = softmax_gradient<Log>,
      .saves_outputs = true,
      .in_place = true,
  };
}

constexpr OpDef kSoftmax = softmax_op<false>("softmax", "exp(data), scaled to sum to 1 along an axis.");
constexpr OpDef kLogSoftmax = softmax_op<true>("log_softmax", "The logarithm of the softmax, without underflow.");

}  // namespace

OpList softmax_ops() { return {&kSoftmax, &kLogSoftmax}; }

}  // namespace detail

NDArray softmax(const NDArray& x, const SoftmaxOptions& options, const NDArray& out) {
  return call_op(detail::kSoftmax, {x}, options, out);
}

NDArray log_softmax(const NDArray& x, const SoftmaxOptions& options, const NDArray& out) {
  return call_op(detail::kLogSoftmax, {x}, options, out);
}

}  // namespace ndrt
