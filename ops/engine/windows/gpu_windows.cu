// The window engine on the GPU. A thread takes a few channels of one output position, which share the work of
// finding its taps. With the channels innermost they are one packet. A large window has a team of threads.

#include <ndrt/runtime/detail/map_gpu.cuh>

#include "ops/engine/windows/window_job.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 256;

/// The channels of a thread.
template <class T>
constexpr int kLanes = 16 / sizeof(T);

struct GpuWindows : WindowJob {
  std::uint32_t items;
  /// Groups of channels come either before the positions or after them. The other count is 1.
  Divisor inner_groups;
  Divisor outer_groups;
  Divisor extents[kWindowAxes];
  Span only_depth;      ///< The taps of the first axis, if it has one position.
  int team_width_bits;  ///< blockDim.x threads share a window: this many bits number them along its last axis.
  bool has_divisors;
  bool writes_packets;
};

/// Calls `visit(lane)` for each lane, unrolled.
template <int Lanes, class Visit>
__device__ void for_lanes(const Visit& visit) {
#pragma unroll
  for (int lane = 0; lane < Lanes; ++lane) visit(lane);
}

/// A tap's elements for the channels of a thread.
template <class T, int Lanes, bool Packed>
struct Loaded {
  __device__ void load(const T* first, std::int64_t stride, int present) {
    for_lanes<Lanes>([&](int lane) {
      words[lane] = 0;
      if (lane < present) words[lane] = *reinterpret_cast<const Stored*>(first + lane * stride);
    });
  }
  __device__ Compute<T> operator[](int lane) const { return bit_cast<T>(static_cast<Stored>(words[lane])); }

  using Stored = std::conditional_t<kIsHalf<T>, std::uint16_t, T>;
  std::conditional_t<kIsHalf<T>, std::uint32_t, T> words[Lanes];
};

template <class T, int Lanes>
struct Loaded<T, Lanes, true> {
  static constexpr int kWidth = kLanes<T>;

  __device__ void load(const T* first, std::int64_t, int) {
    for_lanes<Lanes / kWidth>([&](int k) { packets[k] = PacketWords<T, kWidth>::at(first + k * kWidth); });
  }
  __device__ Compute<T> operator[](int lane) const { return packets[lane / kWidth][lane % kWidth]; }

  PacketWords<T, kWidth> packets[Lanes / kWidth];
};

template <class T, int Lanes>
__device__ void store(const GpuWindows& job, T* out, const Compute<T> (&values)[Lanes], int present) {
  constexpr int kWidth = smaller(kLanes<T>, Lanes);
  using Words = PacketWords<T, kWidth>;
  for_lanes<Lanes / kWidth>([&](int k) {
    Compute<T> some[kWidth];
    for_lanes<kWidth>([&](int lane) { some[lane] = values[k * kWidth + lane]; });
    const Words packet = Words::rounded(some);
    if (job.writes_packets) {
      reinterpret_cast<Words*>(out)[k] = packet;
    } else {
      for_lanes<kWidth>([&](int lane) {
        if (k * kWidth + lane < present) out[(k * kWidth + lane) * job.out.channel] = packet[lane];
      });
    }
  });
}

/// The running results of a thread.
template <class T, Fold Kind>
struct Totals {
  using Real = Compute<T>;
  static constexpr int kCount = kLanes<T>;

  /// For `unpool`, `position` is the output's, and `found` are the tap's.
  template <class Elements, class Positions>
  __device__ void add(const Elements& tap, Real weight, std::uint32_t position, const Positions& found, int power) {
    for_lanes<kCount>([&](int lane) {
      const Real x = tap[lane];
      if constexpr (Kind == Fold::sum) values[lane] += weight * x;
      if constexpr (Kind == Fold::power) values[lane] += raised(x, power);
      if constexpr (Kind == Fold::unpool) values[lane] += found[lane] == position ? x : 0;
      if constexpr (Kind == Fold::max) values[lane] = larger_or_nan(values[lane], x);
      if constexpr (Kind == Fold::argmax) {
        if (beats(x, values[lane])) values[lane] = x, positions[lane] = position;
      }
    });
  }

  __device__ void combine_in_team() {
#pragma unroll 1
    for (unsigned distance = 1; distance < blockDim.x; distance *= 2) {
      for_lanes<kCount>([&](int lane) {
        const Real other = __shfl_xor_sync(~0U, values[lane], distance);
        if constexpr (Kind == Fold::argmax) {
          const std::uint32_t position = __shfl_xor_sync(~0U, positions[lane], distance);
          if (beats(other, position, values[lane], positions[lane]))
            values[lane] = other, positions[lane] = position;
        } else {
          values[lane] = Kind == Fold::max ? larger_or_nan(values[lane], other) : values[lane] + other;
        }
      });
    }
  }

  Real values[kCount];
  std::uint32_t positions[kCount];
};

template <class T, Fold Kind, bool Packed>
__global__ void __launch_bounds__(kThreads) window_kernel(const __grid_constant__ GpuWindows job) {
  using Real = Compute<T>;
  constexpr int kCount = kLanes<T>;
  // The taps whose loads are in flight together. Single elements make enough loads with one.
  constexpr int kAtOnce = !Packed ? 1 : Kind == Fold::unpool ? 2 : 3;
  const WindowAxis& depth = job.axes[0];
  const WindowAxis& height = job.axes[1];
  const WindowAxis& width = job.axes[2];

  // Threads past the last item repeat it, since they take part in the shuffles.
  const std::uint32_t item = blockIdx.x * blockDim.y + threadIdx.y;
  std::uint32_t sample = smaller(item, job.items - 1);
  std::uint32_t group = job.inner_groups.peel(sample);
  const int own_x = job.extents[2].peel(sample);
  const int own_y = job.extents[1].peel(sample);
  const bool has_depth = depth.inputs() > 1 || depth.outputs() > 1;
  const int own_z = has_depth ? job.extents[0].peel(sample) : 0;
  group += job.outer_groups.peel(sample);
  const std::uint32_t channel = group * kCount;
  const int present = Packed ? kCount : smaller<int>(kCount, static_cast<std::uint32_t>(job.channels) - channel);

  const Span zs = has_depth ? depth.spans()[own_z] : job.only_depth;
  const Span ys = height.spans()[own_y];
  const Span xs = width.spans()[own_x];
  const bool has_taps = zs.count > 0 && ys.count > 0 && xs.count > 0;
  const auto position_of = [&](int z, int y, int x) -> std::uint32_t {
    if (Kind == Fold::unpool) return (own_z * height.outputs() + own_y) * width.outputs() + own_x;
    return (z * height.inputs() + y) * width.inputs() + x;
  };
  Totals<T, Kind> totals;
  for_lanes<kCount>([&](int lane) {
    totals.values[lane] = start_of_fold<Real, Kind>(job, has_taps);
    totals.positions[lane] = has_taps ? position_of(zs.first, ys.first, xs.first) : kNoPosition;
  });

  const unsigned team_width = 1U << job.team_width_bits;
  const unsigned team_height = blockDim.x >> job.team_width_bits;
  const unsigned first_x = xs.first + (threadIdx.x & (team_width - 1));
  const unsigned end_x = xs.first + xs.count;
  const std::int64_t image = sample * job.in.sample + channel * job.in.channel + first_x * job.in.steps[2];
  const std::int64_t step = job.in.steps[2] << job.team_width_bits;
  const T* const in = reinterpret_cast<const T*>(job.in.data);
  follow_earlier_kernel();
#pragma unroll 1
  for (int z = zs.first; z < zs.first + zs.count; ++z) {
    const Real plane_weight = Kind == Fold::sum ? depth.weight<Real>(own_z, z) : 1;
#pragma unroll 1
    for (unsigned y = ys.first + (threadIdx.x >> job.team_width_bits); y < ys.first + ys.count; y += team_height) {
      const Real row_weight = Kind == Fold::sum ? plane_weight * height.weight<Real>(own_y, y) : 1;
      std::int64_t offset = image + z * job.in.steps[0] + y * job.in.steps[1];
#pragma unroll 1
      for (unsigned x = first_x; x < end_x; x += kAtOnce * team_width, offset += kAtOnce * step) {
        Loaded<T, kCount, Packed> taps[kAtOnce];
        Loaded<std::uint32_t, kCount, Packed> found[kAtOnce];
        for_lanes<kAtOnce>([&](int k) {
          if (k > 0 && x + k * team_width >= end_x) return;
          taps[k].load(in + offset + k * step, job.in.channel, present);
          if (Kind == Fold::unpool) found[k].load(job.positions + offset + k * step, job.in.channel, present);
        });
        for_lanes<kAtOnce>([&](int k) {
          const unsigned tap = x + k * team_width;
          if (k > 0 && tap >= end_x) return;
          totals.add(taps[k], Kind == Fold::sum ? row_weight * width.weight<Real>(own_x, tap) : 1,
                     position_of(z, y, tap), found[k], job.power);
        });
      }
    }
  }
  totals.combine_in_team();
  if (item >= job.items || threadIdx.x != 0) return;

  if (Kind == Fold::sum && job.has_divisors) {
    const Real divisor = static_cast<Real>(depth.divisor(own_z)) * static_cast<Real>(height.divisor(own_y)) *
                         static_cast<Real>(width.divisor(own_x));
    // A step of Newton's rounds the quotient as a division would. It must not make NaN of an infinite sum.
    const Real inverse = math::reciprocal(divisor);
    for_lanes<kCount>([&](int lane) {
      const Real rough = totals.values[lane] * inverse;
      const Real rest = fma(-rough, divisor, totals.values[lane]);
      totals.values[lane] = rest == rest ? fma(rest, inverse, rough) : rough;
    });
  }
  if constexpr (Kind == Fold::power)
    for_lanes<kCount>([&](int lane) { totals.values[lane] = root(totals.values[lane], job.power); });
  const std::int64_t place = sample * job.out.sample + channel * job.out.channel + own_z * job.out.steps[0] +
                             own_y * job.out.steps[1] + own_x * job.out.steps[2];
  store(job, reinterpret_cast<T*>(job.out.data) + place, totals.values, present);
  if constexpr (Kind == Fold::argmax) store(job, job.positions + place, totals.positions, present);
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
  while (!is_across && width < 32 && 4 * width <= std::min(columns, apart)) width *= 2;
  while (width * height < 32 && items * width * height < kEnoughThreads && rows * columns >= 16 * width * height)
    (columns * height > rows * width ? width : height) *= 2;
  return {width, height};
}

template <class T>
void launch_windows(const GpuWindows& job, const LaunchShape& shape, StreamHandle stream) {
  const auto launch_as = [&]<Fold Kind>() {
    if constexpr (sizeof(T) < 8 && Kind != Fold::power) {
      if (is_in_packets(job.in, job)) return launch_following<window_kernel<T, Kind, true>>(shape, stream, job);
    }
    launch_following<window_kernel<T, Kind, false>>(shape, stream, job);
  };
  switch (job.fold) {
    case Fold::sum: return launch_as.template operator()<Fold::sum>();
    case Fold::power: return launch_as.template operator()<Fold::power>();
    case Fold::max: return launch_as.template operator()<Fold::max>();
    case Fold::argmax: return launch_as.template operator()<Fold::argmax>();
    case Fold::unpool: return launch_as.template operator()<Fold::unpool>();
  }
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
      job.axes[0].spans()[0],
      std::countr_zero(team_width),
      job.divides(),
      is_in_packets(job.out, job)};
  const dim3 block(team_width * team_height, kThreads / (team_width * team_height));
  const LaunchShape shape{ceil_div(windows.items, block.y), block};
  visit_domain<Domain::real>(job.dtype, [&]<class T>(T) { launch_windows<T>(windows, shape, stream); });
}

}  // namespace ndrt::detail
