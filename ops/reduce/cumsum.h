#pragma once

// A running sum is kept in double or wider, and the order of its additions depends on the shape alone.

#include <ndrt/ops/op.h>

#include "ops/reduce/accumulators.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {

struct ScanOptions {
  int axis;
  bool reverse = false;  ///< Sums from the end of each line, as the gradient does.
};

/// Integers are summed as int64, which wraps.
template <class T>
using RunningSum = std::conditional_t<std::is_integral_v<T>, std::uint64_t,
                                      std::conditional_t<std::is_same_v<T, double>, WideSum, double>>;

/// `element` as a term of a sum, unless it is one already.
template <class Sum, class T>
NDRT_INLINE Sum as_term(T element) {
  if constexpr (std::is_same_v<T, Sum>) {
    return element;
  } else if constexpr (std::is_class_v<Sum>) {
    return Sum::of(element);
  } else {
    return static_cast<Sum>(static_cast<Compute<T>>(element));
  }
}

template <class T, class Sum>
NDRT_INLINE T as_element(Sum sum) {
  if constexpr (std::is_same_v<T, Sum>) {
    return sum;
  } else {
    return convert<T>(sum);
  }
}

/// The input has the dtype of the output. On the CPU that is no half type.
void cumsum_on_cpu(const KernelCall& call);
void cumsum_on_gpu(const KernelCall& call);
std::int64_t cumsum_workspace_on_gpu(const AroundAxis& shape, DType dtype);

}  // namespace ndrt::detail
