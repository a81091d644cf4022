#pragma once

#include <ndrt/ops/op.h>

#include "ops/internal/promotion.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {

/// The sorting kernels work on the last axis of a dense array.
struct OrderOfRows {
  bool ascending;
};

/// An unsigned number of the width of T that sorts as the element should. NaN is above everything, and -0 equals 0.
template <class T>
NDRT_INLINE std::uint64_t sort_key(T element, bool ascending) {
  constexpr std::uint64_t kAll = ~std::uint64_t{0} >> (64 - 8 * sizeof(T));
  constexpr std::uint64_t kSign = kAll - (kAll >> 1);
  std::uint64_t key = 0;
  if constexpr (std::is_integral_v<T>) {
    key = (static_cast<std::uint64_t>(element) ^ (std::is_signed_v<T> ? kSign : 0)) & kAll;
  } else {
    using Word = std::conditional_t<sizeof(T) == 2, std::uint16_t,
                                    std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;
    const Compute<T> value = element;
    const auto bits = std::uint64_t{bit_cast<Word>(element)};
    key = value != value ? kAll : value < 0 ? ~bits & kAll : bits | kSign;
  }
  return ascending ? key : ~key & kAll;
}

std::int64_t argsort_workspace_on_gpu(Context context, std::int64_t count);
void argsort_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
