#pragma once

#include <cstdint>

namespace ndrt::detail::rnn {

/// A matrix laid out once for many products with a few rows. BLAS would lay it out again at each step.
template <class Real>
class Panels {
 public:
  /// A product's rows are this long, of which the first `columns` count.
  static std::int64_t padded(std::int64_t columns);

  /// `memory` holds `depth` times `padded(columns)` elements.
  Panels(Real* memory, const Real* matrix, std::int64_t depth, std::int64_t columns, std::int64_t depth_stride,
         std::int64_t column_stride);

  /// The rows of `in` are dense. A row's result does not depend on the others, or on their number.
  void multiply(const Real* in, std::int64_t rows, Real* out) const {
    multiply_columns(in, rows, out, 0, columns_);
  }
  /// The same, with each thread taking some of the panels, which then stay in its cache.
  void multiply_in_parallel(const Real* in, std::int64_t rows, Real* out) const;

 private:
  void multiply_columns(const Real* in, std::int64_t rows, Real* out, std::int64_t begin, std::int64_t end) const;

  Real* memory_;
  std::int64_t depth_;
  std::int64_t columns_;
};

}  // namespace ndrt::detail::rnn
