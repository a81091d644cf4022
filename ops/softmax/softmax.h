#pragma once

// Softmax and its logarithm as row ops. A `Flag` is a bool, or a type that stands for one.

#include <ndrt/ops/softmax.h>

#include "ops/engine/rows/row_shape.h"
#include "ops/softmax/exponentials.h"

namespace ndrt::detail {

template <class Real, class Flag = bool>
struct Softmax : Exponentials<Real> {
  using Base = Exponentials<Real>;
  using Row = typename Base::Row;
  static constexpr bool kScalesTerms = std::is_same_v<Flag, std::false_type>;

  Flag is_log;

  NDRT_INLINE Row finish(const Row& row, const typename Base::Sums& sums) const {
    const Real total = Base::total_of(sums);
    return {row[Base::kShift], is_log ? math::log(total) : math::reciprocal(total)};
  }

  template <class T>
  NDRT_INLINE Real result(const Row& row, T x, T, Nothing) const {
    if (is_log) return (x - row[Base::kShift]) * this->sharpness - row[Base::kFactor];
    return this->weight(row, x) * row[Base::kFactor];
  }

  Real term_factor(const Row& row) const { return row[Base::kFactor]; }
  Real term_factor(const Row& part, const Row& row) const {
    return this->weight(row, part[Base::kShift]) * row[Base::kFactor];
  }
};

/// From the output `y` and its gradient. A masked class passes nothing on, and neither does a line that nothing
/// used, though it be all masked.
template <class Real, class Flag = bool>
struct SoftmaxGradient : RowOp<Real> {
  using Row = std::array<Real, 1>;
  using Sums = std::array<Real, 1>;
  static constexpr int kInputs = 2;

  Real sharpness;
  Flag is_log;

  NDRT_INLINE Row begin(std::int64_t, std::int64_t, Real) const { return {}; }
  NDRT_INLINE Sums terms(const Row&, Real y, Real given, Nothing) const {
    return {is_log ? given : weighed(given, y)};
  }
  NDRT_INLINE Row finish(const Row&, const Sums& sums) const { return {sums[0]}; }

  template <class T>
  NDRT_INLINE Real result(const Row& total, T y, T given, Nothing) const {
    if (is_log) return (given - weighed(exponential<T, Real>(y), total[0])) * sharpness;
    return weighed<Real>(y, given - total[0]) * sharpness;
  }
};

inline RowShape softmax_rows(const ViewCall& call) {
  const int axis = normalize_axis(call.options<SoftmaxOptions>().axis, call.input(0).ndim());
  return rows_between(call.input(0).shape(), axis, axis + 1);
}

/// The softmax of one input, or the gradient from two.
template <class Rows>
void run_softmax(const KernelCall& call, bool is_log) {
  const double sharpness = 1 / call.options<SoftmaxOptions>().temperature.value_or(1);
  visit_real(call.output().dtype(), [&]<class Real>(Real) {
    Rows::with_flag(is_log, [&]<class Flag>(Flag flag) {
      if (call.num_inputs() == 1) {
        Rows::run(call, softmax_rows(call), Softmax<Real, Flag>{{{}, static_cast<Real>(sharpness)}, flag});
      } else {
        Rows::run(call, softmax_rows(call), SoftmaxGradient<Real, Flag>{{}, static_cast<Real>(sharpness), flag});
      }
    });
  });
}

void softmax_on_gpu(const KernelCall& call, bool is_log);

}  // namespace ndrt::detail
