#pragma once

// A row's mean and variance from one read of it, without overflow, underflow or cancellation.
//
// The sums are of the distances from a centre and of their squares, in float64. For float32 and the half types that
// has range and digits to spare, so any element serves as the centre. float64 has no wider type, so a survey finds
// the mean for the centre, and a power of two that keeps the squares in range.

#include "ops/engine/rows/row_op.h"

namespace ndrt::detail {

/// The op's Row has `Entries` numbers, of which the first two are used here.
template <class Real, std::size_t Entries>
struct Moments : RowOp<Real> {
  static constexpr bool kSurveys = sizeof(Real) == 8;
  static constexpr bool kNeedsPivot = true;

  enum { kScale, kCentre };  ///< A distance is x * scale - centre.
  using Row = std::array<Real, Entries>;
  enum { kDistances, kSquares, kCount };
  using Sums = std::array<double, kSurveys ? 3 : 2>;
  /// The largest half distance from the first element, the sum of those times kShrink, and their count.
  using Survey = std::array<Real, 3>;

  bool centres = true;     ///< Otherwise the mean is taken to be 0.
  double eps = 0;          ///< What will be added to the variance, which must stay in range too.
  double per_element = 1;  ///< One over the size of a row.

  NDRT_INLINE Row begin(std::int64_t, std::int64_t, Real pivot) const { return {1, centres ? pivot : 0}; }

  NDRT_INLINE Survey no_survey() const { return {}; }
  NDRT_INLINE Survey survey(const Row& row, Real x) const {
    const Real half = x / 2 - row[kCentre] / 2;
    return {std::abs(half), half * kShrink, 1};
  }
  NDRT_INLINE Survey combine(const Survey& a, const Survey& b) const {
    return {larger(b[0], a[0]), a[1] + b[1], a[2] + b[2]};
  }
  NDRT_INLINE Row surveyed(Row row, const Survey& survey) const {
    const bool is_tiny = survey[0] < 0x1p-400 && std::abs(row[kCentre]) < 0x1p-300 && eps < 0x1p-800;
    row[kScale] = survey[0] > 0x1p400 ? 0x1p-600 : is_tiny ? 0x1p600 : 1;
    if (centres) row[kCentre] = row[kCentre] * row[kScale] + survey[1] / survey[2] * (2 / kShrink * row[kScale]);
    return row;
  }

  template <class At>
  NDRT_INLINE Sums terms(const Row& row, Real x, Real, const At&) const {
    if constexpr (kSurveys) {
      const double distance = x * row[kScale] - row[kCentre];
      return {distance, distance * distance, 1};
    } else {
      const double distance = double{x} - double{row[kCentre]};
      return {distance, distance * distance};
    }
  }

  NDRT_INLINE Summary<Row, Sums> merge(Summary<Row, Sums> a, Summary<Row, Sums> b) const {
    const double scale = smaller(a.row[kScale], b.row[kScale]);
    rescale(a, scale);
    rescale(b, scale);
    if (centres) {
      const double from_a =
          a.sums[kDistances] + b.sums[kDistances] + b.sums[kCount] * (b.row[kCentre] - a.row[kCentre]);
      const double mean = a.row[kCentre] + from_a / (a.sums[kCount] + b.sums[kCount]);
      recentre(a, mean);
      recentre(b, mean);
    }
    return {a.row, AddEach{}(a.sums, b.sums)};
  }

  /// The mean less the centre, on the row's scale.
  NDRT_INLINE double mean_distance(const Sums& sums) const {
    return math::select(centres, sums[kDistances] * per_element, 0.0);
  }

  /// The sum of the squared distances from the mean, on the row's scale.
  NDRT_INLINE double squares_about_mean(const Sums& sums) const {
    const double squares = sums[kSquares] - math::select(centres, sums[kDistances] * mean_distance(sums), 0.0);
    return math::select(squares < 0, 0.0, squares);
  }

 private:
  static constexpr double kShrink = 0x1p-20;

  NDRT_INLINE static void rescale(Summary<Row, Sums>& part, double scale) {
    const double ratio = scale / part.row[kScale];
    part.row[kScale] = scale;
    part.row[kCentre] *= ratio;
    part.sums[kDistances] *= ratio;
    part.sums[kSquares] = part.sums[kSquares] * ratio * ratio;
  }

  NDRT_INLINE static void recentre(Summary<Row, Sums>& part, double centre) {
    const double step = part.row[kCentre] - centre;
    part.row[kCentre] = centre;
    part.sums[kSquares] += step * (2 * part.sums[kDistances] + part.sums[kCount] * step);
    part.sums[kDistances] += part.sums[kCount] * step;
  }
};

template <class Real>
struct Variance : Moments<Real, 2> {
  using Base = Moments<Real, 2>;
  static constexpr bool kWrites = false;

  double divisor;
  Floats<Real> out;

  NDRT_INLINE void save(std::int64_t index, const typename Base::Row& row, const typename Base::Sums& sums) const {
    double variance = this->squares_about_mean(sums) / divisor;
    if constexpr (Base::kSurveys) variance = variance / row[Base::kScale] / row[Base::kScale];
    out.set(index, static_cast<Real>(variance));
  }
};

}  // namespace ndrt::detail
