#include "ops/softmax/softmax.h"

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/runtime/detail/cpu.h>

#include "ops/core/families.h"
#include "ops/core/promotion.h"
#include "ops/engine/softmax_row_cpu.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1 {
namespace detail {
namespace {

void infer_softmax(Inference& call) {
  const auto& options = call.options<SoftmaxOptions>();
  normalize_axis(options.axis, call.input(0).ndim());
  if (options.temperature && !(*options.temperature > 0 && std::isfinite(*options.temperature))) {
    fail(ErrorKind::value, "expected a finite temperature above 0, got {}", *options.temperature);
  }
  const DType dtype = common_dtype(call, Domain::real);
  const DType computed = call.context().is_gpu() ? dtype : widened(dtype);
  call.convert(0, computed);
  call.output(call.input(0).shape(), dtype, computed);
}

template <class Real>
void softmax_of_lines(const Lines& lines, const SoftmaxRule<Real>& rule) {
  const std::int64_t length = lines.lengths[0];
  parallel_for(lines.starts.size, grain_for(4 * length), [&](std::int64_t begin, std::int64_t end) {
    const auto row = std::make_unique_for_overwrite<Real[]>(round_up(length, kRowLanes));
    vectorized([&] {
      for (std::int64_t line = begin; line < end; ++line) {
        const auto offsets = lines.starts.locate(line);
        copy_row(reinterpret_cast<const Real*>(lines.starts.data[1]) + offsets[1], lines.strides[1], row.get(),
                 length);
        const Real scale = weigh_row(rule, row.get(), length).scale;
        write_scaled_row(row.get(), scale, reinterpret_cast<Real*>(lines.starts.data[0]) + offsets[0],
                         lines.strides[0], length);
      }
    });
  });
}

void softmax_on_cpu(const KernelCall& call) {
  if (call.output().size() == 0) return;
  if (call.output().dtype() == DType::float32)
    return softmax_of_lines(softmax_lines(call), softmax_rule<float>(call));
  softmax_of_lines(softmax_lines(call), softmax_rule<double>(call));
}

void softmax_gradient(Backward& call) {
  const auto& options = call.options<SoftmaxOptions>();
  const NDArray& y = call.output();
  const NDArray grad = y * (call.output_grad() - sum(call.output_grad() * y, options.axis, {.keepdims = true}));
  call.set_grad(0, options.temperature ? grad / *options.temperature : grad);
}

constexpr OpDef kSoftmax = {
    .name = "softmax",
    .doc = "exp(data), scaled to sum to 1 along an axis.",
    .inputs = {{.name = "data"}},
    .options = describe_options<SoftmaxOptions>(
        field<&SoftmaxOptions::axis>("axis", "The axis that sums to 1."),
        field<&SoftmaxOptions::temperature>("temperature", "Divides the data first.")),
    .infer = infer_softmax,
    .cpu = softmax_on_cpu,
    .gpu = NDRT_IF_CUDA(softmax_on_gpu),
    .gradient = softmax_gradient,
    .saves_outputs = true,
    .in_place = true,
};

}  // namespace

OpList softmax_ops() { return {&kSoftmax}; }

}  // namespace detail

NDArray softmax(const NDArray& x, const SoftmaxOptions& options, const NDArray& out) {
  return call_op(detail::kSoftmax, {x}, options, out);
}

}  // namespace ndrt::inline v1
