#pragma once

// The tensor cores, for the half types, from sm_80 on.

#include <ndrt/runtime/dtype.h>

namespace ndrt::detail {

/// Adds the product of a 16 x 16 and a 16 x 8 matrix.
template <class T>
__device__ void add_product([[maybe_unused]] float (&sums)[4], [[maybe_unused]] const uint4& a,
                            [[maybe_unused]] unsigned b0, [[maybe_unused]] unsigned b1) {
#if __CUDA_ARCH__ >= 800
#define NDRT_MMA(type)                                                       \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1))
  if constexpr (std::is_same_v<T, float16>) {
    NDRT_MMA("f16");
  } else {
    NDRT_MMA("bf16");
  }
#undef NDRT_MMA
#endif
}

}  // namespace ndrt::detail
