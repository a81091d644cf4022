#pragma once

// A GPU thread of the window engine takes a few channels, its *lanes*, of one output position. They share the work
// of finding the taps. With the channels innermost they are one packet.

#include <ndrt/runtime/detail/map_gpu.cuh>

#include "ops/engine/windows/window_job.h"

namespace ndrt::detail {

inline constexpr int kWindowThreads = 256;

template <class T>
inline constexpr int kWindowLanes = 16 / sizeof(T);

struct GpuWindows : WindowJob {
  std::uint32_t items;
  /// Groups of channels come either before the positions or after them. The other count is 1.
  Divisor inner_groups;
  Divisor outer_groups;
  Divisor extents[kWindowAxes];
  int team_width_bits;  ///< blockDim.x threads share a window: this many bits number them along its last axis.
  bool has_divisors;
  bool writes_packets;
};

/// Where an item's results belong.
template <class T>
struct WindowPlace {
  __device__ WindowPlace(const GpuWindows& job, std::uint32_t item, bool has_depth) : sample(item) {
    channel = job.inner_groups.peel(sample);
    x = job.extents[2].peel(sample);
    y = job.extents[1].peel(sample);
    z = has_depth ? job.extents[0].peel(sample) : 0;
    channel = (channel + job.outer_groups.peel(sample)) * kWindowLanes<T>;
    present = smaller(kWindowLanes<T>, static_cast<int>(job.channels) - channel);
  }

  /// Of a position in this item's first channel.
  template <class Index>
  __device__ Index offset_in(const WindowArray& array, int at_z, int at_y, int at_x) const {
    const auto times = [](int position, std::int64_t stride) { return position * static_cast<Index>(stride); };
    return times(sample, array.sample) + times(channel, array.channel) + times(at_z, array.steps[0]) +
           times(at_y, array.steps[1]) + times(at_x, array.steps[2]);
  }

  std::uint32_t sample;
  int channel;
  int present;  ///< The lanes that have a channel.
  int z;
  int y;
  int x;
};

/// Calls `visit(lane)` for each lane, unrolled.
template <int Lanes, class Visit>
__device__ void for_lanes(const Visit& visit) {
#pragma unroll
  for (int lane = 0; lane < Lanes; ++lane) visit(lane);
}

/// Makes the compiler add each lane's offset to this address, and not keep an address for each lane.
template <class T>
__device__ T* as_base(T* address) {
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

/// A tap's elements for the channels of a thread. A lane without a channel repeats the last.
template <class T, int Lanes, bool Packed>
struct Loaded {
  template <class Index>
  __device__ void load(const T* first, Index stride, int present) {
    const auto* base = as_base(reinterpret_cast<const Stored*>(first));
    for_lanes<Lanes>([&](int lane) { words[lane] = base[lane == 0 ? 0 : smaller(lane, present - 1) * stride]; });
  }
  __device__ Compute<T> operator[](int lane) const { return bit_cast<T>(static_cast<Stored>(words[lane])); }

  using Stored = std::conditional_t<kIsHalf<T>, std::uint16_t, T>;
  std::conditional_t<kIsHalf<T>, std::uint32_t, T> words[Lanes];
};

template <class T, int Lanes>
struct Loaded<T, Lanes, true> {
  static constexpr int kWidth = kWindowLanes<T>;

  __device__ void load(const T* first, int, int) {
    for_lanes<Lanes / kWidth>([&](int k) { packets[k] = PacketWords<T, kWidth>::at(first + k * kWidth); });
  }
  __device__ Compute<T> operator[](int lane) const { return packets[lane / kWidth][lane % kWidth]; }

  PacketWords<T, kWidth> packets[Lanes / kWidth];
};

template <class Index, class T, int Lanes>
__device__ void store_lanes(const GpuWindows& job, T* out, const Compute<T> (&values)[Lanes], int present) {
  constexpr int kWidth = smaller(kWindowLanes<T>, Lanes);
  using Words = PacketWords<T, kWidth>;
  T* const base = as_base(out);
  for_lanes<Lanes / kWidth>([&](int k) {
    Compute<T> some[kWidth];
    for_lanes<kWidth>([&](int lane) { some[lane] = values[k * kWidth + lane]; });
    const Words packet = Words::rounded(some);
    if (job.writes_packets) {
      reinterpret_cast<Words*>(base)[k] = packet;
    } else {
      for_lanes<kWidth>([&](int lane) {
        if (k * kWidth + lane < present)
          base[(k * kWidth + lane) * static_cast<Index>(job.out.channel)] = packet[lane];
      });
    }
  });
}

template <class Real>
__device__ Real highest(Real best, Real x) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(Real) == 4) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(best) : "f"(x));
    return best;
  } else
#endif
  {
    return larger_or_nan(best, x);
  }
}

/// The running results of a thread.
template <class T, Fold Kind>
struct Totals {
  using Real = Compute<T>;
  static constexpr int kCount = kWindowLanes<T>;

  __device__ Totals(const WindowJob& job, bool has_taps, std::uint32_t first_position) {
    for_lanes<kCount>([&](int lane) {
      values[lane] = start_of_fold<Real, Kind>(job, has_taps);
      positions[lane] = has_taps ? first_position : kNoPosition;
    });
  }

  /// For `unpool`, `position` is the output's, and `found` are the tap's.
  template <class Elements, class Positions>
  __device__ void add(const Elements& tap, Real weight, std::uint32_t position, const Positions& found, int power) {
    for_lanes<kCount>([&](int lane) {
      const Real x = tap[lane];
      if constexpr (Kind == Fold::sum) values[lane] += weight * x;
      if constexpr (Kind == Fold::power) values[lane] += raised(x, power);
      if constexpr (Kind == Fold::unpool) values[lane] += found[lane] == position ? x : 0;
      if constexpr (Kind == Fold::max) values[lane] = highest(values[lane], x);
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
          values[lane] = Kind == Fold::max ? highest(values[lane], other) : values[lane] + other;
        }
      });
    }
  }

  /// A step of Newton's rounds the quotient as a division would. It must not make NaN of an infinite sum.
  __device__ void divide(Real divisor) {
    const Real inverse = math::reciprocal(divisor);
    for_lanes<kCount>([&](int lane) {
      const Real rough = values[lane] * inverse;
      const Real rest = fma(-rough, divisor, values[lane]);
      values[lane] = rest == rest ? fma(rest, inverse, rough) : rough;
    });
  }

  template <class Index>
  __device__ void store(const GpuWindows& job, Index place, int present) const {
    store_lanes<Index>(job, reinterpret_cast<T*>(job.out.data) + place, values, present);
    if constexpr (Kind == Fold::argmax) store_lanes<Index>(job, job.positions + place, positions, present);
  }

  Real values[kCount];
  std::uint32_t positions[kCount];
};

}  // namespace ndrt::detail
