#pragma once

// The gradients of `normalize`. Below, `z` is the standardized input, before gamma and beta.

#include "ops/moments/normalize.h"

namespace ndrt::detail {

/// For a record with the first three inputs and the saved output of `normalize`.
void normalize_gradient(Backward& call, const NormalizeOptions& forward);

struct NormalizeBackwardOptions : NormalizeOptions {
  /// Set if gamma and beta want gradients: the dtype to round them to, which is used if it is the data's.
  std::optional<DType> affine_grads;
};

/// The inputs of the backward op. Its outputs are the gradients of the data and, if wanted, of gamma and beta:
/// for entries per row, before they are summed over the samples.
enum NormalizeBackwardInput : std::size_t { kBackwardData, kBackwardGiven, kBackwardSaved, kBackwardGamma };

template <class Real>
struct NormalizeGradient : RowOp<Real> {
  /// A Standardizer, and then these.
  enum { kOuterFactor = 4, kAlongZ, kMean };
  using Row = std::array<Real, 7>;
  /// Of the gradient of z times z, and of that gradient.
  using Sums = std::array<Real, 2>;
  static constexpr int kInputs = 2;

  const Standardizer<Real>* saved;
  AffineParameter<Real> gamma;
  Real share;
  bool centres;
  /// Null unless the parameters have entries per row. Their gradients are then the sums.
  Real* gamma_grads;
  Real* beta_grads;

  template <class Visit>
  NDRT_INLINE void for_each_read(std::int64_t index, const Visit& visit) const {
    visit(saved + index);
  }

  NDRT_INLINE Row begin(std::int64_t index, std::int64_t, Real) const {
    const Standardizer<Real> row = saved[index];
    return {row.scale, row.centre, row.factor, row.offset, row.scale * gamma.of_row(index, 1)};
  }

  template <class T, int Width>
  NDRT_INLINE std::array<Real, Width> positions(const Row&, std::int64_t first, std::int64_t i) const {
    if (gamma.of_positions) return gamma.of_positions.template read<T, Width>(first + i);
    std::array<Real, Width> ones;
    for (Real& one : ones) one = 1;
    return ones;
  }

  NDRT_INLINE Sums terms(const Row& row, Real x, Real given, Real weight) const {
    return {given * weight * standardizer_in(row)(x), given * weight};
  }

  NDRT_INLINE Row finish(Row row, const Sums& sums) const {
    row[kAlongZ] = sums[0] * share;
    row[kMean] = math::select(centres, sums[1] * share, Real{0});
    return row;
  }

  NDRT_INLINE void save(std::int64_t index, const Row&, const Sums& sums) const {
    if (gamma_grads == nullptr) return;
    gamma_grads[index] = sums[0];
    beta_grads[index] = sums[1];
  }

  NDRT_INLINE Real result(const Row& row, Real x, Real given, Real weight) const {
    return from_z(row, standardizer_in(row)(x), given * weight);
  }

  NDRT_INLINE static Real from_z(const Row& row, Real z, Real z_grad) {
    return (z_grad - row[kMean] - z * row[kAlongZ]) * standardizer_in(row).factor * row[kOuterFactor];
  }
};

/// The gradients of gamma and beta with entries per position. This op's rows are the positions of `normalize`, and
/// its positions are the rows.
template <class Real>
struct AffineGradients : RowOp<Real> {
  using Row = std::array<Real, 0>;
  using Sums = std::array<Real, 2>;
  static constexpr int kInputs = 2;
  static constexpr bool kWrites = false;
  static constexpr int kHeldBytes = 0;

  const Standardizer<Real>* saved;
  Floats<Real> gamma_grads;
  Floats<Real> beta_grads;

  static RowShape rows_for(const RowShape& rows) {
    if (rows.inner == 1) return {.length = rows.outer, .inner = rows.length};
    return {.repeats = rows.outer, .outer = rows.length, .length = rows.inner};
  }

  NDRT_INLINE Row begin(std::int64_t, std::int64_t, Real) const { return {}; }

  template <class T, int Width>
  NDRT_INLINE std::array<Standardizer<Real>, 1> positions(const Row&, std::int64_t first, std::int64_t i) const {
    static_assert(Width == 1);
    const Standardizer<Real>& row = saved[first + i];
    return {{{row.scale, row.centre, row.factor, row.offset}}};
  }

  NDRT_INLINE Sums terms(const Row&, Real x, Real given, const Standardizer<Real>& standardizer) const {
    return {given * standardizer(x), given};
  }

  NDRT_INLINE void save(std::int64_t index, const Row&, const Sums& sums) const {
    gamma_grads.set(index, sums[0]);
    beta_grads.set(index, sums[1]);
  }
};

/// Each device can sum the gradients of gamma and beta while it goes through dense rows for the data's. This gives
/// the most partial sums that it then keeps for each position, or 0 if a second pass serves better.
std::int64_t fused_affine_parts(Context context, const RowShape& rows, DType dtype);

/// The positions for which a GPU thread keeps those sums.
inline constexpr int kFusedPerThread = 16;

/// `fused(job, gradient, affine)` is the device's one pass. It returns false if it cannot serve.
template <class Rows, class Fused>
void run_normalize_backward(const KernelCall& call, const Fused& fused) {
  const auto& options = call.options<NormalizeBackwardOptions>();
  const bool has_affine_grads = call.num_outputs() > 1;
  visit_real(call.output().dtype(), [&]<class Real>(Real) {
    const auto* saved = reinterpret_cast<const Standardizer<Real>*>(address(call.input(kBackwardSaved)));
    const bool are_row_sums = has_affine_grads && options.affine == Affine::per_row;
    const NormalizeGradient<Real> gradient{{},
                                           saved,
                                           {call, kBackwardGamma, options.affine},
                                           static_cast<Real>(1 / options.divisor),
                                           options.centres,
                                           are_row_sums ? call.output(1).data<Real>() : nullptr,
                                           are_row_sums ? call.output(2).data<Real>() : nullptr};
    const RowJob job(call, options.rows, 2, true);
    if (has_affine_grads && !are_row_sums) {
      const AffineGradients<Real> affine{{}, saved, Floats<Real>(call.output(1)), Floats<Real>(call.output(2))};
      if (fused_affine_parts(call.context(), job.shape, job.dtype) > 0 && fused(job, gradient, affine)) return;
      Rows::run(call, affine.rows_for(options.rows), affine);
    }
    Rows::run(job, gradient);
  });
}

void normalize_backward_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
