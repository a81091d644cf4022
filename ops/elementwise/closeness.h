#pragma once

#include <ndrt/ops/elementwise.h>

#include "ops/elementwise/formula.h"

namespace ndrt::detail {

struct IsInf : Predicate<1, Domain::real> {
  template <class T>
  NDRT_INLINE bool operator()(T x) const {
    return std::abs(x) == math::kInfinity<T>;
  }
};

/// An infinity is close to itself alone.
struct IsClose : Predicate<2, Domain::real> {
  using Options = CloseOptions;

  Options options;

  template <class T>
  NDRT_INLINE bool operator()(T a, T b) const {
    const T gap = std::abs(a - b);
    const T allowed = static_cast<T>(options.atol) + static_cast<T>(options.rtol) * std::abs(b);
    return (a == b) | ((gap <= allowed) & (gap < math::kInfinity<T>)) | (options.equal_nan & (a != a) & (b != b));
  }
};

}  // namespace ndrt::detail
