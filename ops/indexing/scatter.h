#pragma once

// A scatter-add groups its entries by position, and then computes each element of the result from its group. So it
// needs no atomic sums, and gives the same bits every time.

#include "ops/indexing/axis_indices.h"
#include "ops/internal/promotion.h"
#include "ops/reduce/accumulators.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {

/// Slice k of the values (outer, count, inner) is added to slice indices[k] of the base. All are dense.
struct Scatter {
  AroundAxis result;
  std::int64_t count;
  AxisIndices indices;
  const void* values;
  const void* base;  ///< Null for zeros.
  void* out;
};

/// What elements of T are added up in. A double holds any sum of the narrower floats, and integers wrap.
template <class T>
using ScatterTotal =
    std::conditional_t<std::is_integral_v<T>, T, std::conditional_t<std::is_same_v<T, double>, WideSum, double>>;

template <class T>
NDRT_INLINE ScatterTotal<T> to_total(T element) {
  if constexpr (std::is_same_v<T, double>) {
    return WideSum::of(element);
  } else {
    return static_cast<Compute<T>>(element);
  }
}

/// What leaves any total as it is. Adding +0 would change -0.
template <class T>
NDRT_INLINE T neutral() {
  if constexpr (kIsHalf<T>) {
    return bit_cast<T>(std::uint16_t{0x8000});
  } else {
    return static_cast<T>(-0.0);
  }
}

template <class T>
NDRT_INLINE T from_total(const ScatterTotal<T>& total) {
  return T(static_cast<Compute<T>>(total));
}

/// Calls `visitor(T{})` with the type in which `dtype` is scattered. A sum that wraps needs no sign.
template <class Visitor>
void visit_scattered(DType dtype, const Visitor& visitor) {
  visit_domain<Domain::numeric>(dtype, [&]<class T>(T element) {
    if constexpr (std::is_integral_v<T>) {
      visitor(std::make_unsigned_t<T>{});
    } else {
      visitor(element);
    }
  });
}

std::int64_t scatter_workspace_on_cpu(const AroundAxis& result, std::int64_t count);
void scatter_on_cpu(const KernelCall& call, const Scatter& scatter);

std::int64_t scatter_workspace_on_gpu(const AroundAxis& result, std::int64_t count, DType dtype);
void scatter_on_gpu(const KernelCall& call, const Scatter& scatter);

}  // namespace ndrt::detail
