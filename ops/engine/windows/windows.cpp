#include "ops/engine/windows/windows.h"

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>

#include "ops/core/families.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "ops/reduce/totals.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

int first_spatial_axis(const Windows& windows) { return windows.channels_last ? 1 : 2; }
int channel_axis(const Windows& windows) { return windows.channels_last ? -1 : 1; }

Axes spatial_axes(const Windows& windows) {
  Axes axes;
  for (int k = 0; k < std::ssize(windows.axes); ++k) axes.push_back(first_spatial_axis(windows) + k);
  return axes;
}

/// A window that is the whole image is a reduction, which that engine can share among many threads.
std::optional<Total> as_total(const Windows& windows) {
  bool sums = true;
  bool averages = true;
  for (const WindowAxis& axis : windows.axes) {
    if (!axis.is_whole()) return std::nullopt;
    sums &= axis.divisor(0) == 1;
    averages &= axis.divisor(0) == axis.inputs();
  }
  if (windows.fold == Fold::max) return Total::max;
  if (windows.fold != Fold::sum || (!sums && !averages)) return std::nullopt;
  return sums ? Total::sum : Total::mean;
}

bool suits_cpu(const ArrayView& x, const Windows& windows) {
  if (x.shape()[channel_axis(windows)] > 1 && x.strides()[channel_axis(windows)] == 1) return true;
  for (std::size_t k = windows.axes.size(); k-- > 0;) {
    if (!windows.axes[k].changes_nothing())
      return windows.axes[k].inputs() == 1 || x.strides()[first_spatial_axis(windows) + k] == 1;
  }
  return true;
}

WindowJob make_job(const ArrayView& in, const ArrayView& out, const Windows& windows) {
  const int channel = channel_axis(windows);
  WindowJob job{.fold = windows.fold,
                .power = windows.power,
                .dtype = in.dtype(),
                .samples = in.shape()[0],
                .channels = in.shape()[channel],
                .in = {address(in), in.strides()[0], in.strides()[channel]},
                .out = {address(out), out.strides()[0], out.strides()[channel]}};
  // An axis that changes nothing is left out, so that the kernels' inner loops get a longer one.
  int place = kWindowAxes;
  for (std::size_t k = windows.axes.size(); k-- > 0;) {
    if (windows.axes[k].changes_nothing()) continue;
    job.axes[--place] = windows.axes[k];
    job.in.steps[place] = in.strides()[first_spatial_axis(windows) + k];
    job.out.steps[place] = out.strides()[first_spatial_axis(windows) + k];
  }
  // The kernels take several channels at a time, so the samples become more channels where they can.
  if (job.channels == 1) {
    job.in.channel = job.in.sample;
    job.out.channel = job.out.sample;
  }
  if (job.in.sample == job.channels * job.in.channel && job.out.sample == job.channels * job.out.channel)
    job.channels *= std::exchange(job.samples, 1);
  return job;
}

double lowest_of(DType dtype) {
  if (dtype == DType::float16) return -65504;
  if (dtype == DType::bfloat16) return -0x1.fep127;
  return dtype == DType::float32 ? std::numeric_limits<float>::lowest() : std::numeric_limits<double>::lowest();
}

void infer_backward(Inference& call) {
  // The gradient then lies as the positions do.
  if (call.has_input(1)) call.require_dense(0);
  infer_windows(call, call.options<Windows>());
}

void run_backward(const KernelCall& call) { run_windows(call, call.options<Windows>()); }

constexpr OpDef kWindowsBackward = {
    .name = "windows_backward",
    .inputs = {{.name = "data"}, {.name = "positions", .optional = true, .dense = true}},
    .options = describe_options<Windows>(),
    .infer = infer_backward,
    .cpu = run_backward,
    .gpu = run_backward,
    .constant = true,
    .dense_outputs = true,
};

NDArray transposed_fold(const NDArray& given, Windows windows, const NDArray& positions = {}) {
  for (WindowAxis& axis : windows.axes) axis = axis.transposed();
  windows.fold = positions.defined() ? Fold::unpool : Fold::sum;
  return call_op(kWindowsBackward, {given, positions}, windows);
}

/// Each tap gets (tap / result)^(power - 1), and none where the result is 0.
NDArray power_gradient(const NDArray& x, const NDArray& given, const Windows& windows) {
  const auto lowered = [&](const NDArray& values) { return windows.power == 2 ? values : square(values); };
  const NDArray below = lowered(call_op(kWindowsBackward, {x}, windows));
  return lowered(x) * transposed_fold(where(below, given / below, 0), windows);
}

}  // namespace

void check_image(const Shape& extents, const char* what) {
  double positions = 1;
  for (const std::int64_t extent : extents) {
    if (extent < 1)
      fail(ErrorKind::value, "expected {} to have spatial extents of 1 or more, got {}", what, extents);
    positions *= static_cast<double>(extent);
  }
  if (positions > INT32_MAX) {
    fail(ErrorKind::value, "{} has spatial extents {}, and the limit is 2^31 - 1 positions in one channel", what,
         extents);
  }
}

Shape spatial_extents(const Shape& shape, bool channels_last) {
  if (shape.size() < 3 || shape.size() > 2 + kWindowAxes)
    fail(ErrorKind::value, "expected samples, channels and one to three spatial axes, got shape {}", shape);
  const Shape extents =
      channels_last ? Shape(shape.begin() + 1, shape.end() - 1) : Shape(shape.begin() + 2, shape.end());
  check_image(extents, "the data");
  return extents;
}

void infer_windows(Inference& call, const Windows& windows) {
  const ArrayView& x = call.input(0);
  require_floating(x.dtype());
  Shape shape = x.shape();
  for (std::size_t k = 0; k < windows.axes.size(); ++k)
    shape[first_spatial_axis(windows) + k] = windows.axes[k].outputs();
  if (as_total(windows)) {
    call.output(shape, x.dtype());
    return call.workspace(total_workspace(x.size()));
  }
  const DType computed = call.context().is_gpu() ? x.dtype() : widened(x.dtype());
  call.convert(0, computed);
  if (!call.context().is_gpu() && !suits_cpu(x, windows)) call.require_dense(0);
  call.output(shape, x.dtype(), computed);
  // The dtype that the result is rounded to in the end.
  call.set_plan(static_cast<std::int64_t>(x.dtype()));
  if (windows.fold != Fold::max || !call.is_recorded()) return;
  const bool is_short = !call.context().is_gpu() &&
                        checked_size(spatial_extents(x.shape(), windows.channels_last)) <= kNoShortPosition;
  call.saved_output(shape, is_short ? DType::uint16 : DType::int32);
}

void run_windows(const KernelCall& call, const Windows& windows) {
  const ArrayView& x = call.input(0);
  if (x.size() == 0) return;
  if (const std::optional<Total> total = as_total(windows)) {
    const ReductionPlan plan(x, axis_set(spatial_axes(windows), x.ndim()), call.output());
#if NDRT_WITH_CUDA
    if (call.context().is_gpu()) return total_on_gpu(call, *total, plan);
#endif
    return total_on_cpu(call, *total, plan);
  }
  WindowJob job = make_job(x, call.output(), windows);
  job.lowest = lowest_of(static_cast<DType>(call.plan()));
  if (call.num_outputs() > 1) job.fold = Fold::argmax;
  if (job.fold == Fold::argmax || job.fold == Fold::unpool) {
    const ArrayView& positions = job.fold == Fold::argmax ? call.output(1) : call.input(1);
    if (positions.dtype() == DType::uint16) {
      job.short_positions = reinterpret_cast<std::uint16_t*>(address(positions));
    } else {
      job.positions = reinterpret_cast<std::uint32_t*>(address(positions));
    }
  }
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return run_windows_on_gpu(job, call.stream());
#endif
  run_windows_on_cpu(job);
}

void windows_gradient(Backward& call, const Windows& windows) {
  if (!call.needs_grad(0)) return;
  const NDArray& given = call.output_grad();
  const std::optional<Total> total = as_total(windows);
  if (windows.fold == Fold::max) {
    const NDArray positions =
        total ? argmax(call.input(0), spatial_axes(windows), {.keepdims = true}).astype(DType::int32)
              : call.output(1);
    call.set_grad(0, transposed_fold(given, windows, positions));
  } else if (windows.fold == Fold::power) {
    call.set_grad(0, power_gradient(widened(call.input(0)), widened(given), windows));
  } else if (total) {
    std::int64_t count = 1;
    for (const WindowAxis& axis : windows.axes) count *= axis.divisor(0);
    call.set_grad(0, broadcast_exactly(count == 1 ? given : given / count, call.input_shape(0)));
  } else {
    call.set_grad(0, transposed_fold(given, windows));
  }
}

}  // namespace ndrt::detail
