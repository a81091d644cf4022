#pragma once

// The one row op behind layer_norm, instance_norm, batch_norm, l2_normalization and the gradient of var.

#include "ops/engine/rows/row_shape.h"
#include "ops/moments/moments.h"

namespace ndrt::detail {

/// What gamma and beta have an entry for. Entries for rows repeat, as a channel's does for each sample.
enum class Affine { none, per_position, per_row };

/// y = (x - mean) / sqrt(sum((x - mean)^2) / divisor + eps) * gamma + beta.
struct NormalizeOptions {
  RowShape rows;
  Affine affine = Affine::none;
  double divisor = 1;
  double eps = 0;
  bool centres = true;  ///< Otherwise the mean is taken to be 0.
  bool divides = true;  ///< Otherwise y = (x - mean) / divisor * gamma, which has no gradient.
  double momentum = 0;  ///< The share of a moving statistic that an update keeps.
};

/// `gamma` and `beta` may be undefined. The moving statistics, if given, have an entry for each row, and are
/// updated.
NDArray normalize(const NDArray& x, const NDArray& gamma, const NDArray& beta, const NormalizeOptions& options,
                  const NDArray& moving_mean = {}, const NDArray& moving_var = {});

/// Takes a row to mean 0 and variance 1. `scale` is a power of two, and is 1 unless the spread is extreme. The mean
/// is in two parts, since its rounding may be larger than the spread.
template <class Real>
struct alignas(16) Standardizer {
  Real scale;
  Real centre;
  Real factor;
  Real offset;

  NDRT_INLINE Real operator()(Real x) const { return (x * scale - centre) * factor + offset; }
};

template <class Row>
NDRT_INLINE auto standardizer_in(const Row& row) {
  return Standardizer<typename Row::value_type>{row[0], row[1], row[2], row[3]};
}

/// gamma or beta.
template <class Real>
struct AffineParameter {
  AffineParameter(const KernelCall& call, std::size_t input, Affine affine) {
    if (!call.has_input(input)) return;
    (affine == Affine::per_position ? of_positions : of_rows) = Floats<Real>(call.input(input));
    period = call.input(input).is_dense() ? call.input(input).size() : 1;
  }

  NDRT_INLINE Real of_row(std::int64_t index, Real otherwise) const {
    if (!of_rows) return otherwise;
    return of_rows[index < period ? index : period == 1 ? 0 : index % period];
  }

  Floats<Real> of_positions;
  Floats<Real> of_rows;
  std::int64_t period = 1;
};

/// Has dispatch bring an input into a form that AffineParameter reads.
void prepare_affine_parameter(Inference& call, std::size_t input, Affine affine);

template <class Real>
struct Normalize : Moments<Real, 6> {
  using Base = Moments<Real, 6>;
  /// A Standardizer, and then these.
  enum { kGamma = 4, kBeta };
  using Row = typename Base::Row;

  static constexpr int kHeldBytes = 64;

  double share;  ///< One over the divisor.
  bool divides;
  AffineParameter<Real> gamma;
  AffineParameter<Real> beta;
  Standardizer<Real>* saved;  ///< Null if there will be no gradient.
  Real* moving_mean;          ///< Null if there is none.
  Real* moving_var;
  double momentum;

  struct Weights {
    Real gamma;
    Real beta;
  };

  NDRT_INLINE Row begin(std::int64_t index, std::int64_t first, Real pivot) const {
    Row row = Base::begin(index, first, pivot);
    row[kGamma] = gamma.of_row(index, 1);
    row[kBeta] = beta.of_row(index, 0);
    return row;
  }

  template <class T, int Width>
  NDRT_INLINE std::array<Weights, Width> positions(const Row& row, std::int64_t first, std::int64_t i) const {
    std::array<Weights, Width> at;
    if (gamma.of_positions) {
      const auto gammas = gamma.of_positions.template read<T, Width>(first + i);
      const auto betas = beta.of_positions.template read<T, Width>(first + i);
      for (int k = 0; k < Width; ++k) at[k] = {gammas[k], betas[k]};
    } else {
      for (int k = 0; k < Width; ++k) at[k] = {row[kGamma], row[kBeta]};
    }
    return at;
  }

  NDRT_INLINE Row finish(const Row& row, const typename Base::Sums& sums) const {
    double scale = Base::kSurveys ? row[Base::kScale] : 1;
    double centre = row[Base::kCentre];
    double rest = this->mean_distance(sums);
    double square = this->squares_about_mean(sums) * share + this->eps * scale * scale;
    if constexpr (!Base::kSurveys) {
      const bool is_tiny = (square < 0x1p-128) & (std::abs(centre) < 1);
      scale = math::select(square > 0x1p128, 0x1p-32, math::select(is_tiny, 0x1p64, 1.0));
      const double rounded = static_cast<Real>((centre + rest) * scale);
      rest = (centre * scale - rounded) + rest * scale;
      centre = rounded;
      square *= scale * scale;
    }
    const double factor = math::select(divides, 1.0, share) * inverse_root(math::select(divides, square, 1.0)) *
                          math::select(divides, 1.0, inverse_of_scale(scale));
    return {static_cast<Real>(scale),
            static_cast<Real>(centre),
            static_cast<Real>(factor),
            static_cast<Real>(-rest * factor),
            row[kGamma],
            row[kBeta]};
  }

  NDRT_INLINE void save(std::int64_t index, const Row& row, const typename Base::Sums& sums) const {
    if (saved != nullptr) saved[index] = standardizer_in(row);
    if (moving_mean == nullptr) return;
    const double unscale = inverse_of_scale(row[Base::kScale]);
    // Without a survey, `finish` has moved the centre to the mean, and the sums were never scaled.
    const double mean = (row[Base::kCentre] + (Base::kSurveys ? this->mean_distance(sums) : 0)) * unscale;
    double variance = this->squares_about_mean(sums) * share;
    if constexpr (Base::kSurveys) variance = variance * unscale * unscale;
    moving_mean[index] = static_cast<Real>(momentum * moving_mean[index] + (1 - momentum) * mean);
    moving_var[index] = static_cast<Real>(momentum * moving_var[index] + (1 - momentum) * variance);
  }

  NDRT_INLINE Real result(const Row& row, Real x, Real, Weights at) const {
    return standardizer_in(row)(x) * at.gamma + at.beta;
  }

 private:
  NDRT_INLINE static double inverse_root(double x) {
#ifdef __CUDA_ARCH__
    return rsqrt(x);
#else
    return 1 / std::sqrt(x);
#endif
  }

  /// Of a power of two, without a division.
  NDRT_INLINE static double inverse_of_scale(double scale) {
    return bit_cast<double>(2 * bit_cast<std::uint64_t>(1.0) - bit_cast<std::uint64_t>(scale));
  }
};

template <class Rows>
void run_normalize(const KernelCall& call) {
  const auto& options = call.options<NormalizeOptions>();
  visit_real(call.output().dtype(), [&]<class Real>(Real) {
    auto* saved = call.num_outputs() > 1 ? reinterpret_cast<Standardizer<Real>*>(address(call.output(1))) : nullptr;
    const auto moving = [&](std::size_t i) { return call.has_input(i) ? call.input(i).data<Real>() : nullptr; };
    Rows::run(call, options.rows,
              Normalize<Real>{{{}, options.centres, options.eps, 1 / static_cast<double>(options.rows.row_size())},
                              1 / options.divisor,
                              options.divides,
                              {call, 1, options.affine},
                              {call, 2, options.affine},
                              saved,
                              moving(3),
                              moving(4),
                              options.momentum});
  });
}

void normalize_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
