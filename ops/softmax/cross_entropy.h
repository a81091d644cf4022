#pragma once

// The cross entropy of logits and labels as row ops. The loss reads the logits once, and so does its gradient.

#include <ndrt/ops/softmax.h>

#include "ops/engine/rows/row_shape.h"
#include "ops/indexing/gather.h"
#include "ops/softmax/exponentials.h"

namespace ndrt::detail {

/// What the gradient needs of a row besides its logits.
template <class Real>
struct alignas(16) SavedSoftmax {
  Real shift;
  Real scale;          ///< NaN if the label is bad.
  std::int64_t label;  ///< -1 if it is bad.
};

template <class Real>
struct SparseCrossEntropy : Exponentials<Real> {
  using Base = Exponentials<Real>;
  static constexpr bool kWrites = false;

  RowShape shape;
  Floats<Real> logits;
  AxisIndices labels;
  const std::byte* label_data;
  int label_bytes;
  Real* losses;
  SavedSoftmax<Real>* saved;  ///< Null if there will be no gradient.

  template <class Visit>
  NDRT_INLINE void for_each_read(std::int64_t index, const Visit& visit) const {
    visit(label_data + index * label_bytes);
  }

  NDRT_INLINE void save(std::int64_t index, const typename Base::Row& row, const typename Base::Sums& sums) const {
    const std::int64_t label = labels[index];
    const Real shift = row[Base::kShift];
    const Real total = label < 0 ? math::kNaN<Real> : Base::total_of(sums);
    const Real logit = logits[shape.start_of(index) + larger<std::int64_t>(label, 0) * shape.inner];
    losses[index] = std::log(total) - (logit - shift);
    if (saved != nullptr) saved[index] = {shift, math::reciprocal(total), label};
  }
};

template <class Real>
struct SparseCrossEntropyGradient : RowOp<Real> {
  /// The label is counted from the start of the piece, and is kept as the bits of an integer.
  enum { kShift, kScale, kGiven, kLabel };
  using Row = std::array<Real, 4>;
  using Bits = typename math::Encoding<Real>::Bits;
  static constexpr bool kSums = false;

  const SavedSoftmax<Real>* saved;
  const Real* given;
  std::int64_t given_step;  ///< 0 if all losses have the same gradient.

  template <class Visit>
  NDRT_INLINE void for_each_read(std::int64_t index, const Visit& visit) const {
    visit(saved + index);
    visit(given + index * given_step);
  }

  NDRT_INLINE Row begin(std::int64_t index, std::int64_t first, Real) const {
    const SavedSoftmax<Real> row = saved[index];
    const auto label = smaller<std::uint64_t>(row.label - first, INT32_MAX);
    return {row.shift, row.scale, given[index * given_step], bit_cast<Real>(static_cast<Bits>(label))};
  }

  /// The gradient of the loss at the label, and 0 elsewhere.
  template <class T, int Width>
  NDRT_INLINE std::array<Real, Width> positions(const Row& row, std::int64_t, std::int64_t i) const {
    std::array<Real, Width> at;
    for (int k = 0; k < Width; ++k)
      at[k] = math::select(bit_cast<Bits>(row[kLabel]) - static_cast<Bits>(i) == static_cast<Bits>(k), row[kGiven],
                           Real{0});
    return at;
  }

  template <class T>
  NDRT_INLINE Real result(const Row& row, T x, T, Real at_label) const {
    return weighed(exponential<T, Real>(x - row[kShift]) * row[kScale], row[kGiven]) - at_label;
  }
};

/// The rows of the logits as they lie in memory, if they are dense there and in the order of the labels.
std::optional<RowShape> class_rows(const ViewCall& call);

template <class Rows>
void run_cross_entropy(const KernelCall& call) {
  const RowShape shape = class_rows(call).value_or(RowShape{});
  const AxisIndices labels(call, call.input(1), shape.length, IndexMode::strict);
  visit_real(call.input(0).dtype(), [&]<class Real>(Real) {
    auto* saved = call.num_outputs() > 1 ? reinterpret_cast<SavedSoftmax<Real>*>(address(call.output(1))) : nullptr;
    Rows::run(call, shape,
              SparseCrossEntropy<Real>{{},
                                       shape,
                                       Floats<Real>(call.input(0)),
                                       labels,
                                       address(call.input(1)),
                                       itemsize(call.input(1).dtype()),
                                       call.output().data<Real>(),
                                       saved});
  });
}

template <class Rows>
void run_cross_entropy_backward(const KernelCall& call) {
  visit_real(call.input(0).dtype(), [&]<class Real>(Real) {
    const ArrayView& given = call.input(2);
    Rows::run(call, class_rows(call).value_or(RowShape{}),
              SparseCrossEntropyGradient<Real>{{},
                                               reinterpret_cast<const SavedSoftmax<Real>*>(address(call.input(1))),
                                               reinterpret_cast<const Real*>(address(given)),
                                               given.is_dense() ? 1 : 0});
  });
}

void cross_entropy_on_gpu(const KernelCall& call);
void cross_entropy_backward_on_gpu(const KernelCall& call);

const OpDef& cross_entropy_record();

}  // namespace ndrt::detail
