#pragma once

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>

#include "ops/ctc/softmax_row.h"

namespace ndrt::detail {

/// Host buffers are padded to this many elements, so that their loops have no remainder.
inline constexpr std::int64_t kRowLanes = 16;

template <class From, class To>
void copy_row(const From* from, std::int64_t from_stride, To* to, std::int64_t length) {
  if (from_stride == 1) {
    std::copy_n(from, length, to);
  } else {
    for (std::int64_t i = 0; i < length; ++i) to[i] = from[i * from_stride];
  }
}

template <class Real, class T>
void write_scaled_row(const Real* weights, Real scale, T* out, std::int64_t stride, std::int64_t length) {
  if (stride == 1) {
#pragma omp simd
    for (std::int64_t i = 0; i < length; ++i) out[i] = static_cast<T>(weights[i] * scale);
  } else {
    for (std::int64_t i = 0; i < length; ++i) out[i * stride] = static_cast<T>(weights[i] * scale);
  }
}

/// Turns the values in `row` into their softmax, but for the scale. `row` has room for `length` rounded up to
/// kRowLanes. Call it inside `vectorized`. Memory is idle meanwhile, so `length` elements at each of `wanted_next`
/// are prefetched.
template <class Real>
Normaliser<Real> weigh_row(const SoftmaxRule<Real> rule, Real* row, std::int64_t length,
                           std::initializer_list<const Real*> wanted_next = {}) {
  const std::int64_t padded = round_up(length, kRowLanes);
  std::fill(row + length, row + padded, -math::kInfinity<Real>);

  Real highest = -math::kInfinity<Real>;
#pragma omp simd reduction(max : highest)
  for (std::int64_t i = 0; i < padded; ++i) highest = larger(row[i], highest);
  const Real shift = rule.shift_for(highest);

  // In float32, a weight near 1 would swallow thousands of small ones.
  double totals[kRowLanes] = {};
  for (std::int64_t first = 0; first < padded; first += kRowLanes) {
    for (const Real* next : wanted_next)
      prefetch(next, kRowLanes * sizeof(Real), first * std::int64_t{sizeof(Real)});
#pragma omp simd
    for (std::int64_t lane = 0; lane < kRowLanes; ++lane)
      totals[lane] += row[first + lane] = rule.weight(row[first + lane], shift);
  }
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (const double part : totals) total += part;
  return {shift, rule.scale_for(total)};
}

}  // namespace ndrt::detail
