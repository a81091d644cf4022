#pragma once

// Loops of the row engine that the compiler turns into whole vectors.

#include <ndrt/runtime/detail/cpu.h>

#include <utility>

#include "ops/engine/rows/row_shape.h"

namespace ndrt::detail {

/// `Count` small arrays, stored by entry, so that a loop over them vectorises.
template <class Array, int Count>
class Lanes {
 public:
  NDRT_INLINE Array operator[](std::int64_t lane) const { return get(lane, std::make_index_sequence<kEntries>{}); }
  NDRT_INLINE void set(std::int64_t lane, const Array& array) {
    set(lane, array, std::make_index_sequence<kEntries>{});
  }

 private:
  static constexpr std::size_t kEntries = std::tuple_size_v<Array>;

  template <std::size_t... K>
  NDRT_INLINE Array get([[maybe_unused]] std::int64_t lane, std::index_sequence<K...>) const {
    return {entries_[K][lane]...};
  }
  template <std::size_t... K>
  NDRT_INLINE void set([[maybe_unused]] std::int64_t lane, const Array& array, std::index_sequence<K...>) {
    ((entries_[K][lane] = std::get<K>(array)), ...);
  }

  alignas(64) typename Array::value_type entries_[larger<std::size_t>(kEntries, 1)][Count];
};

template <class Body>
NDRT_INLINE void for_lanes(int count, const Body& body) {
#pragma omp simd
  for (int lane = 0; lane < count; ++lane) body(lane);
}

/// As `vectorized`. float64 does without the widest vectors, which would make its code half as large again.
template <class Real, class Body>
void vectorized_for(const Body& body) {
#ifdef __x86_64__
  if constexpr (sizeof(Real) == 8) {
    cpu_target() == CpuTarget::baseline ? run_with_baseline(body) : run_with_avx2(body);
  } else
#endif
  {
    vectorized(body);
  }
}

/// Calls `body(i, lane, is_new)` for each i below `count`, which is at least kCpuLanes, and `before(i)` ahead of
/// each whole window of lanes. The last window overlaps the one before, so that no loop has a remainder.
template <class Before, class Body>
void in_windows(std::int64_t count, const Before& before, const Body& body) {
  std::int64_t first = 0;
  for (; first + kCpuLanes <= count; first += kCpuLanes) {
    before(first);
#pragma omp simd
    for (int lane = 0; lane < kCpuLanes; ++lane) body(first + lane, lane, std::true_type{});
  }
  if (first == count) return;
  const auto seen = static_cast<int>(first + kCpuLanes - count);
#pragma omp simd
  for (int lane = 0; lane < kCpuLanes; ++lane) body(count - kCpuLanes + lane, lane, lane >= seen);
}

}  // namespace ndrt::detail
