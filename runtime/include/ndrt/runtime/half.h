#pragma once

#include <ndrt/runtime/detail/bits.h>

#include <cstdint>

namespace ndrt {

// The two storage types of 16 bits. Arithmetic is done in float, and conversions round to nearest even.
// The host's conversions have no branches, so that loops over them vectorise.

/// IEEE 754 binary16.
struct float16 {
  std::uint16_t bits;

  float16() = default;

  NDRT_INLINE explicit float16(float value) {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const auto word = detail::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = word & 0x7fffffffU;
    // Beside 0.5, a float's last place is 2^-24, which is the spacing of half's subnormals.
    const std::uint32_t subnormal =
        detail::bit_cast<std::uint32_t>(detail::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
    const std::uint32_t normal = (magnitude - (112U << 23) + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    std::uint32_t result = magnitude < (113U << 23) ? subnormal : detail::smaller(normal, 0x7c00U);
    result = magnitude > 0x7f800000U ? 0x7e00U : result;
    bits = static_cast<std::uint16_t>(result | ((word >> 16) & 0x8000U));
#endif
  }

  NDRT_INLINE operator float() const {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    const std::uint32_t magnitude = bits & 0x7fffU;
    const auto subnormal =
        detail::bit_cast<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(magnitude)) * 0x1p-24F);
    const std::uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00U ? 224U << 23 : 112U << 23);
    return detail::bit_cast<float>((magnitude < 0x400U ? subnormal : normal) | ((bits & 0x8000U) << 16));
#endif
  }
};

/// The upper half of a float32.
struct bfloat16 {
  std::uint16_t bits;

  bfloat16() = default;

  NDRT_INLINE explicit bfloat16(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const auto word = detail::bit_cast<std::uint32_t>(value);
    const std::uint32_t rounded = (word + 0x7fffU + ((word >> 16) & 1U)) >> 16;
    bits = static_cast<std::uint16_t>((word & 0x7fffffffU) > 0x7f800000U ? 0x7fffU : rounded);
#endif
  }

  NDRT_INLINE operator float() const { return detail::bit_cast<float>(std::uint32_t{bits} << 16); }
};

}  // namespace ndrt
