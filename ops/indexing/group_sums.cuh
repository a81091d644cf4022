#pragma once

// The last step of a scatter: each element of the result is its base plus the values of its group.

#include <ndrt/runtime/detail/gpu_plan.h>
#include <ndrt/runtime/launch.cuh>

#include "ops/indexing/groups.h"
#include "ops/indexing/scatter.h"

namespace ndrt::detail::group_sums {

inline constexpr std::int64_t kMostElements = 1 << 30;
inline constexpr int kThreads = 256;
inline constexpr int kNarrowItems = 4;
inline constexpr int kRowItems = 8;
/// In a shorter row, most of a warp's loads would go unused.
inline constexpr int kLeastRow = 64;
/// Several larger slabs, read at random together, would not stay in the cache.
inline constexpr std::size_t kMostSharedSlabBytes = 2 << 20;

/// Some columns of some groups, in some of the `outer` slabs: at most kMostElements, so that they are counted in 32
/// bits. The arrays start at the first slab and column.
template <class T>
struct Box {
  /// Of a long group, leaves in `span` what comes before its first window, and returns the sums of the rest.
  __device__ const ScatterTotal<T>* split_off_windows(Span& span, std::uint32_t slab) const {
    span.end = (span.begin + window - 1) & -window;
    return partials + (span.end >> (__ffs(window) - 1)) * all_columns + slab * inner;
  }

  __device__ int position_of(int group) const { return positions != nullptr ? positions[group] : group; }

  T* out;
  const T* base;
  const T* values;
  const ScatterTotal<T>* partials;
  const Span* spans;
  const int* entries;
  const int* positions;  ///< Null unless the groups are sparse.
  int window;
  std::int64_t inner;
  std::int64_t all_columns;
  std::uint32_t slab_size;  ///< These two matter only if there are several slabs.
  std::uint32_t slab_values;
  std::uint32_t first_group;
  std::uint32_t slabs;
  Divisor groups;
  Divisor columns;
};

/// `pointer`, with its origin hidden. The compiler would otherwise add up each address near it anew, in 64 bits.
template <class T>
__device__ T* settled(T* pointer) {
  asm("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

/// How short rows are dealt out. A thread has kNarrowItems elements that share a group: the same column of several
/// slabs if there are enough, since the warp's accesses are then dense, and otherwise several columns of one row.
struct Deal {
  bool is_by_slabs;
  Divisor lanes;             ///< How many threads share a row.
  std::uint32_t step;        ///< From one of a thread's elements to the next, in the result.
  std::uint32_t value_step;  ///< The same in the values.
};

template <class T>
__global__ void __launch_bounds__(kThreads) narrow_sums_kernel(const __grid_constant__ Box<T> box, Deal deal) {
  std::uint32_t slab = blockIdx.x * kThreads + threadIdx.x;
  const std::uint32_t column = deal.lanes.peel(slab);
  const std::uint32_t group = box.first_group + box.groups.peel(slab);
  slab *= deal.is_by_slabs ? kNarrowItems : 1;
  if (slab >= box.slabs) return;
  const int position = box.position_of(group);
  if (position < 0) return;
  Span span = box.spans[group];
  const auto inner = static_cast<std::uint32_t>(box.inner);
  const std::int64_t place =
      std::uint64_t{static_cast<std::uint32_t>(position)} * inner + (slab * box.slab_size + column);
  const std::uint32_t left = deal.is_by_slabs ? (box.slabs - slab) * deal.step : inner - column;
  const auto has = [&](int i) { return i == 0 || i * deal.step < left; };
  T before[kNarrowItems] = {};
  ScatterTotal<T> totals[kNarrowItems];
#pragma unroll
  for (int i = 0; i < kNarrowItems; ++i) totals[i] = to_total(neutral<T>());
  if (box.base != nullptr) {
    const T* base = settled(box.base + place);
#pragma unroll
    for (int i = 0; i < kNarrowItems; ++i) {
      if (has(i)) before[i] = base[i * deal.step];
    }
  }
  if (span.end - span.begin > box.window) {
    const ScatterTotal<T>* partials = box.split_off_windows(span, slab) + column;
#pragma unroll
    for (int i = 0; i < kNarrowItems; ++i) {
      if (has(i)) totals[i] = partials[i * deal.lanes.value()];
    }
  }

  const T* values = settled(box.values + (slab * box.slab_values + column));
#pragma unroll 1
  for (int k = span.begin; k < span.end; ++k) {
    const T* row = settled(values + std::uint64_t{static_cast<std::uint32_t>(box.entries[k])} * inner);
    T added[kNarrowItems] = {};
#pragma unroll
    for (int i = 0; i < kNarrowItems; ++i) {
      if (has(i)) added[i] = row[i * deal.value_step];
    }
#pragma unroll
    for (int i = 0; i < kNarrowItems; ++i) totals[i] = totals[i] + to_total(added[i]);
  }
  T* out = settled(box.out + place);
#pragma unroll
  for (int i = 0; i < kNarrowItems; ++i) {
    if (has(i)) out[i * deal.step] = from_total<T>(to_total(before[i]) + totals[i]);
  }
}

/// For long rows. A warp takes one of a row's `parts`, whose elements share a group.
template <class T>
__global__ void __launch_bounds__(kThreads) row_sums_kernel(const __grid_constant__ Box<T> box, Divisor parts) {
  std::uint32_t slab = blockIdx.x * (kThreads / 32) + threadIdx.x / 32;
  const std::uint32_t column = parts.peel(slab) * (kRowItems * 32) + threadIdx.x % 32;
  const std::uint32_t group = box.first_group + box.groups.peel(slab);
  if (slab >= box.slabs) return;
  const int position = box.position_of(group);
  if (position < 0) return;
  Span span = box.spans[group];
  const std::int64_t place = position * box.inner + (slab * box.slab_size + column);
  const auto is_in_row = [&](int i) { return column + 32 * i < box.columns.value(); };
  T results[kRowItems] = {};
#pragma unroll
  for (int i = 0; i < kRowItems; ++i) {
    if (box.base != nullptr && is_in_row(i)) results[i] = (box.base + place)[32 * i];
  }

  if (span.begin < span.end) {
    ScatterTotal<T> totals[kRowItems];
    const auto* partials =
        span.end - span.begin > box.window ? box.split_off_windows(span, slab) + column : nullptr;
#pragma unroll
    for (int i = 0; i < kRowItems; ++i)
      totals[i] = partials != nullptr && is_in_row(i) ? partials[32 * i] : to_total(neutral<T>());
    const T* values = box.values + (slab * box.slab_values + column);
#pragma unroll 1
    for (int k = span.begin; k < span.end; ++k) {
      const T* row = values + box.entries[k] * box.inner;
      T added[kRowItems] = {};
#pragma unroll
      for (int i = 0; i < kRowItems; ++i) {
        if (is_in_row(i)) added[i] = row[32 * i];
      }
#pragma unroll
      for (int i = 0; i < kRowItems; ++i) totals[i] = totals[i] + to_total(added[i]);
    }
#pragma unroll
    for (int i = 0; i < kRowItems; ++i) results[i] = from_total<T>(to_total(results[i]) + totals[i]);
  }
#pragma unroll
  for (int i = 0; i < kRowItems; ++i) {
    if (is_in_row(i)) (box.out + place)[32 * i] = results[i];
  }
}

template <class T>
void run(StreamHandle stream, const Box<T>& box) {
  const std::uint32_t rows = box.slabs * box.groups.value();
  if (box.inner >= kLeastRow) {
    const Divisor parts(ceil_div(box.columns.value(), kRowItems * 32));
    return launch(row_sums_kernel<T>, {ceil_div(rows * parts.value(), kThreads / 32), kThreads}, stream, box,
                  parts);
  }
  const bool is_by_slabs = box.slabs >= kNarrowItems && box.slab_values * sizeof(T) <= kMostSharedSlabBytes;
  const std::uint32_t lanes = ceil_div(box.columns.value(), is_by_slabs ? 1 : kNarrowItems);
  const std::uint32_t threads = ceil_div(box.slabs, is_by_slabs ? kNarrowItems : 1) * box.groups.value() * lanes;
  const Deal deal{is_by_slabs, Divisor(lanes), is_by_slabs ? box.slab_size : lanes,
                  is_by_slabs ? box.slab_values : lanes};
  launch(narrow_sums_kernel<T>, {ceil_div(threads, kThreads), kThreads}, stream, box, deal);
}

}  // namespace ndrt::detail::group_sums
