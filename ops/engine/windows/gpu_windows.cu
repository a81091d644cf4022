// The window engine on the GPU. One kernel serves every job, and a leaner one the usual small windows.

#include "ops/engine/windows/gpu_lanes.cuh"
#include "ops/internal/promotion.h"

namespace ndrt::detail {
namespace {

/// The taps along the last axis that small_window_kernel takes through all rows together.
constexpr int kRun = 4;

/// For two axes, with 32-bit indices and one thread to a window.
template <class T, Fold Kind, bool Packed>
__global__ void __launch_bounds__(kWindowThreads) small_window_kernel(const __grid_constant__ GpuWindows job) {
  using Real = Compute<T>;
  constexpr int kLanes = kWindowLanes<T>;
  // The taps whose loads are in flight together. Single elements make enough loads with one.
  constexpr int kAtOnce = !Packed ? 1 : Kind == Fold::unpool ? 2 : kRun;
  const WindowAxis& height = job.axes[1];
  const WindowAxis& width = job.axes[2];
  const std::uint32_t item = blockIdx.x * kWindowThreads + threadIdx.x;
  const WindowPlace<T> own(job, smaller(item, job.items - 1), false);
  const Span ys = height.spans().at<int>(own.y);
  const Span xs = width.spans().at<int>(own.x);
  const auto position_of = [&](int y, int x) -> std::uint32_t {
    return Kind == Fold::unpool ? own.y * width.outputs() + own.x : y * width.inputs() + x;
  };
  Totals<T, Kind> totals(job, ys.count > 0 && xs.count > 0, position_of(ys.first, xs.first));
  const auto lane_step = static_cast<int>(job.in.channel);
  const auto step = static_cast<int>(job.in.steps[2]);
  const T* const in = reinterpret_cast<const T*>(job.in.data);
  follow_earlier_kernel();
  if (item >= job.items) return;
#pragma unroll 1
  for (int x = xs.first, left = xs.count; left > 0; x += kRun, left -= kRun) {
    Real weights[kRun];
    for_lanes<kRun>([&](int k) { weights[k] = 1; });
    if (Kind == Fold::sum && width.has_weights()) {
      for_lanes<kRun>([&](int k) {
        if (k < left) weights[k] = width.weight<Real, int>(own.x, x + k);
      });
    }
    int offset = own.template offset_in<int>(job.in, 0, ys.first, x);
#pragma unroll 1
    for (int y = ys.first; y < ys.first + ys.count; ++y, offset += static_cast<int>(job.in.steps[1])) {
      const Real row_weight = Kind == Fold::sum ? height.weight<Real, int>(own.y, y) : 1;
#pragma unroll
      for (int first = 0; first < kRun; first += kAtOnce) {
        if (first > 0 && first >= left) break;
        Loaded<T, kLanes, Packed> taps[kAtOnce];
        Loaded<std::uint32_t, kLanes, Packed> found[kAtOnce];
        for_lanes<kAtOnce>([&](int k) {
          if (k > 0 && first + k >= left) return;
          const int tap = offset + (first + k) * step;
          taps[k].load(in + tap, lane_step, own.present);
          if (Kind == Fold::unpool) found[k].load(job.positions + tap, lane_step, own.present);
        });
#pragma unroll
        for (int k = 0; k < kAtOnce; ++k) {
          if (k > 0 && first + k >= left) break;
          totals.add(taps[k], row_weight * weights[first + k], position_of(y, x + first + k), found[k], 0);
        }
      }
    }
  }
  if (Kind == Fold::sum && job.has_divisors)
    totals.divide(static_cast<Real>(height.divisor<int>(own.y)) * static_cast<Real>(width.divisor<int>(own.x)));
  totals.store(job, own.template offset_in<int>(job.out, 0, own.y, own.x), own.present);
}

/// The blockDim.x threads of a team share a window.
template <class T, Fold Kind>
__global__ void __launch_bounds__(kWindowThreads, 3) window_kernel(const __grid_constant__ GpuWindows job) {
  using Real = Compute<T>;
  constexpr int kLanes = kWindowLanes<T>;
  const WindowAxis& depth = job.axes[0];
  const WindowAxis& height = job.axes[1];
  const WindowAxis& width = job.axes[2];
  // Threads past the last item repeat it, since they take part in the shuffles.
  const std::uint32_t item = blockIdx.x * blockDim.y + threadIdx.y;
  const WindowPlace<T> own(job, smaller(item, job.items - 1), true);
  const Span zs = depth.spans()[own.z];
  const Span ys = height.spans()[own.y];
  const Span xs = width.spans()[own.x];
  const auto position_of = [&](std::uint32_t z, std::uint32_t y, std::uint32_t x) -> std::uint32_t {
    if (Kind == Fold::unpool) return (own.z * height.outputs() + own.y) * width.outputs() + own.x;
    return (z * height.inputs() + y) * width.inputs() + x;
  };
  Totals<T, Kind> totals(job, zs.count > 0 && ys.count > 0 && xs.count > 0,
                         position_of(zs.first, ys.first, xs.first));
  const unsigned team_width = 1U << job.team_width_bits;
  const unsigned team_height = blockDim.x >> job.team_width_bits;
  const unsigned first_x = xs.first + (threadIdx.x & (team_width - 1));
  const std::int64_t step = job.in.steps[2] * team_width;
  follow_earlier_kernel();
#pragma unroll 1
  for (int z = zs.first; z < zs.first + zs.count; ++z) {
    const Real plane_weight = Kind == Fold::sum ? depth.weight<Real>(own.z, z) : 1;
#pragma unroll 1
    for (unsigned y = ys.first + (threadIdx.x >> job.team_width_bits); y < ys.first + ys.count; y += team_height) {
      const Real row_weight = Kind == Fold::sum ? plane_weight * height.weight<Real>(own.y, y) : 1;
      auto offset = own.template offset_in<std::int64_t>(job.in, z, y, first_x);
#pragma unroll 1
      for (unsigned x = first_x; x < xs.first + xs.count; x += team_width, offset += step) {
        Loaded<T, kLanes, false> tap;
        Loaded<std::uint32_t, kLanes, false> found;
        tap.load(reinterpret_cast<const T*>(job.in.data) + offset, job.in.channel, own.present);
        if (Kind == Fold::unpool) found.load(job.positions + offset, job.in.channel, own.present);
        totals.add(tap, Kind == Fold::sum ? row_weight * width.weight<Real>(own.x, x) : 1, position_of(z, y, x),
                   found, job.power);
      }
    }
  }
  totals.combine_in_team();
  if (item >= job.items || threadIdx.x != 0) return;
  if (Kind == Fold::sum && job.has_divisors) {
    totals.divide(static_cast<Real>(depth.divisor(own.z)) * static_cast<Real>(height.divisor(own.y)) *
                  static_cast<Real>(width.divisor(own.x)));
  }
  if constexpr (Kind == Fold::power)
    for_lanes<kLanes>([&](int lane) { totals.values[lane] = root(totals.values[lane], job.power); });
  totals.store(job, own.template offset_in<std::int64_t>(job.out, own.z, own.y, own.x), own.present);
}

bool is_in_packets(const WindowArray& array, const WindowJob& job) {
  const int lanes = 16 / itemsize(job.dtype);
  return array.channel == 1 && reinterpret_cast<std::uintptr_t>(array.data) % 16 == 0 &&
         (job.channels | array.sample | array.steps[0] | array.steps[1] | array.steps[2]) % lanes == 0;
}

/// The threads that share a window, along its last axis and the one before.
std::pair<unsigned, unsigned> choose_team(const WindowJob& job, std::int64_t items, bool is_across) {
  constexpr std::int64_t kEnoughThreads = 1 << 17;
  const Spans& along = job.axes[2].spans();
  const std::int64_t columns = along.most_taps();
  const std::int64_t rows = job.axes[1].spans().most_taps();
  std::int64_t width = 1;
  std::int64_t height = 1;
  // Where windows lie far apart, neighbouring threads would each read a sector of their own.
  const std::int64_t apart = job.axes[2].outputs() == 1 ? columns : along.slope / along.unit.value();
  while (!is_across && width < 32 && (width == 1 ? 8 : 4 * width) <= std::min(columns, apart)) width *= 2;
  while (width * height < 32 && items * width * height < kEnoughThreads && rows * columns >= 32 * width * height)
    (columns * height > rows * width ? width : height) *= 2;
  return {width, height};
}

/// Whether small_window_kernel can serve, if no team is wanted.
bool is_small(const WindowJob& job) {
  const auto is_near = [&](const WindowArray& array, auto extent_of) {
    std::int64_t reach = job.samples * std::abs(array.sample) + (job.channels + 8) * std::abs(array.channel);
    for (int k = 1; k < kWindowAxes; ++k)
      reach += std::int64_t{(job.axes[k].*extent_of)()} * std::abs(array.steps[k]);
    return reach < 1 << 30;
  };
  // In further runs of taps, the first of several highest would not be met first.
  return job.axes[0].changes_nothing() && job.axes[1].fits_int() && job.axes[2].fits_int() &&
         is_near(job.in, &WindowAxis::inputs) && is_near(job.out, &WindowAxis::outputs) &&
         (job.fold != Fold::argmax || job.axes[2].spans().most_taps() <= kRun);
}

template <class T>
void launch_windows(const GpuWindows& job, unsigned team, StreamHandle stream) {
  const unsigned blocks = ceil_div(job.items, kWindowThreads / team);
  const auto launch_as = [&]<Fold Kind>() {
    if constexpr (sizeof(T) < 8 && Kind != Fold::power) {
      if (team == 1 && is_small(job)) {
        const LaunchShape shape{blocks, kWindowThreads};
        return is_in_packets(job.in, job)
                   ? launch_following<small_window_kernel<T, Kind, true>>(shape, stream, job)
                   : launch_following<small_window_kernel<T, Kind, false>>(shape, stream, job);
      }
    }
    launch_following<window_kernel<T, Kind>>({blocks, {team, kWindowThreads / team}}, stream, job);
  };
  switch (job.fold) {
    case Fold::sum: return launch_as.template operator()<Fold::sum>();
    case Fold::power: return launch_as.template operator()<Fold::power>();
    case Fold::max: return launch_as.template operator()<Fold::max>();
    case Fold::argmax: return launch_as.template operator()<Fold::argmax>();
    case Fold::unpool: return launch_as.template operator()<Fold::unpool>();
  }
}

/// The few channels of a photograph would leave most lanes idle. Where each row is only repeated, the rows can take
/// their place.
WindowJob with_rows_as_channels(WindowJob job) {
  const int scale = job.axes[1].outputs() / job.axes[1].inputs();
  job.samples = std::exchange(job.channels, job.axes[1].inputs());
  job.in.sample = std::exchange(job.in.channel, job.in.steps[1]);
  job.out.sample = std::exchange(job.out.channel, job.out.steps[1] * scale);
  job.axes[1] = WindowAxis::repeating(1, scale);
  return job;
}

/// Halves a job that is too large for 32-bit indices.
void run_in_halves(WindowJob job, StreamHandle stream) {
  const bool cuts_samples = job.samples > 1;
  std::int64_t& extent = cuts_samples ? job.samples : job.channels;
  const std::int64_t whole = extent;
  extent = cuts_samples ? whole / 2 : round_up(whole / 2, 16 / itemsize(job.dtype));
  run_windows_on_gpu(job, stream);
  const std::int64_t in = extent * (cuts_samples ? job.in.sample : job.in.channel);
  const std::int64_t out = extent * (cuts_samples ? job.out.sample : job.out.channel);
  job.in.data += in * itemsize(job.dtype);
  job.out.data += out * itemsize(job.dtype);
  if (job.positions != nullptr) job.positions += job.fold == Fold::unpool ? in : out;
  extent = whole - extent;
  run_windows_on_gpu(job, stream);
}

}  // namespace

void run_windows_on_gpu(const WindowJob& job, StreamHandle stream) {
  const bool has_few_planes = job.samples == 1 && job.channels < 8 && job.out.channel != 1;
  if (job.fold == Fold::sum && has_few_planes && job.axes[1].inputs() >= 8 && job.axes[1].repeats())
    return run_windows_on_gpu(with_rows_as_channels(job), stream);
  const std::int64_t groups = ceil_div(job.channels, 16 / itemsize(job.dtype));
  const std::int64_t items = job.samples * groups * job.output_positions();
  if (items > INT32_MAX || job.channels > INT32_MAX) return run_in_halves(job, stream);
  // Neighbouring threads are neighbours in the larger array.
  const bool is_across = (job.output_positions() > job.input_positions() ? job.out : job.in).channel == 1;
  const auto [team_width, team_height] = choose_team(job, items, is_across);
  const auto divisor = [](std::int64_t value) { return Divisor(static_cast<std::uint32_t>(value)); };
  const GpuWindows windows{
      job,
      static_cast<std::uint32_t>(items),
      divisor(is_across ? groups : 1),
      divisor(is_across ? 1 : groups),
      {divisor(job.axes[0].outputs()), divisor(job.axes[1].outputs()), divisor(job.axes[2].outputs())},
      std::countr_zero(team_width),
      job.divides(),
      is_in_packets(job.out, job)};
  const unsigned team = team_width * team_height;
  visit_domain<Domain::real>(job.dtype, [&]<class T>(T) { launch_windows<T>(windows, team, stream); });
}

}  // namespace ndrt::detail
