#pragma once

// What values lose on the way to another dtype.

#include <span>

#include "params/internal/files/slabs.h"

namespace ndrt::detail {

/// Calls `visitor(T{})` with a type that holds every value of `dtype` exactly.
template <class Visitor>
void visit_exact(DType dtype, const Visitor& visitor) {
  if (dtype == DType::int64) return visitor(std::int64_t{});
  if (dtype == DType::uint64) return visitor(std::uint64_t{});
  visitor(double{});
}

/// Calls `visitor(first, second)` with spans of the exact values of two arrays of one shape, a slab at a time.
template <class Visitor>
void visit_side_by_side(const NDArray& a, const NDArray& b, const Visitor& visitor) {
  visit_exact(a.dtype(), [&]<class A>(A) {
    visit_exact(b.dtype(), [&]<class B>(B) {
      Slabs of_a(a, dtype_of<A>);
      Slabs of_b(b, dtype_of<B>);
      for (NDArray first = of_a.next(); first.defined(); first = of_a.next()) {
        const NDArray second = of_b.next();
        visitor(std::span(first.data<A>(), first.size()), std::span(second.data<B>(), second.size()));
      }
    });
  });
}

/// Holds both kinds of value. A double would round 64-bit integers.
template <class A, class B>
using ExactReal = std::conditional_t<std::is_integral_v<A> || std::is_integral_v<B>, long double, double>;

/// Whatever their dtypes. NaN is the same as NaN.
bool have_same_values(const NDArray& a, const NDArray& b);

/// Whether a value can suffer more than rounding.
NDRT_API bool can_lose_values(DType from, DType to);

struct NDRT_API LostValues {
  std::int64_t count = 0;
  std::string first;  ///< "100000 would be inf".

  /// Counts those of a later part of the array too.
  void add(const LostValues& later) {
    if (count == 0) first = later.first;
    count += later.count;
  }
  /// "2 values that float16 cannot hold (100000 would be inf)".
  std::string describe(DType dtype) const;
};

enum class Underflow {
  is_rounding,
  is_loss,
  is_loss_if_all_are_tiny,  ///< If no finite value of the array would be a normal number.
};

/// Between floating dtypes, the values that overflow. Otherwise, all that change. It waits for the GPU only if the
/// dtypes can lose values.
NDRT_API LostValues lost_values(const NDArray& array, DType dtype, Underflow underflow = Underflow::is_rounding);

/// Throws if a parameter's values, or its state's, would be lost in `dtype`.
NDRT_API void require_fit(const NDArray& array, DType dtype, std::string_view parameter);

}  // namespace ndrt::detail
