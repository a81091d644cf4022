#pragma once

#include "ops/elementwise/precision.h"

namespace ndrt::detail {

/// The GPU's one instruction for 1 / x, which takes subnormals for 0.
__device__ inline float normal_inverse(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// For float32 on the GPU, where the library's functions are fast enough, apart from `pow` and `fmod`.
struct GpuExact : Exact {
  /// The base's logarithm is kept as the sum of two floats, since the exponent multiplies its error.
  static __device__ float pow(float a, float b) {
    constexpr float kLog2EHigh = 0x1.715476p0F;
    constexpr float kLog2ELow = 0x1.4ae0cp-26F;
    const auto [n, f] = math::LogParts(std::abs(a));
    // log(1 + f) is an odd series in u = f / (1 + f / 2).
    const float inverse = normal_inverse(1 + 0.5F * f);
    const float u = __fmul_rn(f, inverse);
    const float u_low = inverse * std::fma(-0.5F * f, u, f - u);
    const float series = u * u * math::polynomial(u * u, 0.120224587, 0.0180337431, 0.00321797424, 0.000657422816);
    const float high = std::fma(u, kLog2EHigh, n);
    float low = std::fma(u, kLog2ELow, std::fma(u, kLog2EHigh, n - high));
    low = std::fma(u, series, std::fma(u_low, std::fma(3.0F, series, kLog2EHigh), low));

    const float sum = std::fma(b, high + low, math::kRounder);
    const float whole = sum - math::kRounder;
    const float fraction = math::polynomial(std::fma(b, low, std::fma(b, high, -whole)), 1, 0.693147201, 0.24022651,
                                            0.055503355, 0.00961804169, 0.00133979147, 0.00015465775);
    const auto result = bit_cast<float>(bit_cast<std::uint32_t>(fraction) + (bit_cast<std::uint32_t>(sum) << 23));
    const float quick = Quick::finish_power(a, b, result, std::abs(whole) < 126);
    return quick == quick ? quick : rare_pow(a, b);
  }

  static __device__ FloorDivision<float> floor_division(float a, float b) {
    const FloorDivision<float> quick = Quick::floor_division(a, b);
    return quick.rest == quick.rest ? quick : rare_floor_division(a, b);
  }

 private:
  static __device__ __noinline__ float rare_pow(float a, float b) { return Exact::pow(a, b); }
  static __device__ __noinline__ FloorDivision<float> rare_floor_division(float a, float b) {
    return Exact::floor_division(a, b);
  }
};

/// For half types on the GPU, whose memory would otherwise wait for the arithmetic. The errors are below a tenth of
/// a float16's last place. Like Quick, `sin`, `cos`, `pow` and `floor_division` give NaN for rare arguments.
struct Rough : Quick {
  static __device__ float exp(float x) { return exp2f(x * math::kLog2E<float>); }
  static __device__ float decay(float x) { return exp(-std::abs(x)); }
  static __device__ float expm1(float x) {
    return std::abs(x) < 0x1p-6F ? x + x * x / 2 : normal_exp2(x * math::kLog2E<float>) - 1;
  }
  static __device__ float log(float x) { return near_one(x - 1, log2(x)); }
  static __device__ float log1p(float x) { return near_one(x, log2(1 + x)); }

  static __device__ float tanh(float x) {
    return std::abs(x) < 0x1p-7F ? x : 1 - 2 * normal_inverse(1 + normal_exp2(x * (2 * math::kLog2E<float>)));
  }

  static __device__ float erf(float x) {
    const float size = std::abs(x);
    const float power =
        size * math::polynomial(size, -1.12837998, -0.636570109, -0.103235131, 0.0206537978, -0.00207671073);
    return std::copysign(expm1(power), x);
  }

  /// As math::erfc, with a shorter fit.
  static __device__ float erfc(float x) {
    const float t = normal_inverse(1 + 0.5F * std::abs(x));
    const float tail =
        t * decay(x * x) *
        math::polynomial(t - 0.5F, 0.510801805, 0.687308117, 0.557895241, 0.140064185, -0.153942708, -0.0589773593);
    return x < 0 ? 2 - tail : tail;
  }

  static __device__ float pow(float a, float b) {
    return with_sign_of_power(a, b, std::abs(b) <= 64 ? exp2f(b * log2(std::abs(a))) : math::kNaN<float>);
  }

  // Each of these is one instruction of the GPU's, and a few more if it must scale a subnormal.
  static __device__ float divide(float a, float b) {
    asm("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
  static __device__ float sqrt(float x) {
    asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
    return x;
  }
  static __device__ float rsqrt(float x) {
    asm("rsqrt.approx.f32 %0, %0;" : "+f"(x));
    return x;
  }

 private:
  static __device__ float log2(float x) {
    asm("lg2.approx.f32 %0, %0;" : "+f"(x));
    return x;
  }
  static __device__ float normal_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  }

  /// log(1 + f). The GPU's `log2` of 1 + f has a small absolute error, which is too large a share of a small
  /// result.
  static __device__ float near_one(float f, float log2) {
    return std::abs(f) < 0x1p-7F ? f - f * f / 2 : log2 * 0.693147181F;
  }
};

}  // namespace ndrt::detail
