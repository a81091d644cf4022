#pragma once

// Sets of elementary functions. A formula that takes one as its first argument is written once, and the engine
// chooses the set by device and dtype. The GPU has two more, in precision_gpu.cuh.

#include "ops/engine/functions.h"

namespace ndrt::detail {

/// Python's `//` and `%`: the rest has the divisor's sign.
template <class T>
struct FloorDivision {
  /// From a quotient that may be one too high, and what is left by it.
  NDRT_INLINE FloorDivision(T near_quotient, T near_rest, T divisor) {
    const bool is_over = ((near_rest < 0) & (divisor > 0)) | ((near_rest > 0) & (divisor < 0));
    quotient = math::select(is_over, near_quotient - 1, near_quotient);
    rest = math::select(is_over, near_rest + divisor, near_rest);
  }

  T quotient;
  T rest;
};

/// Right for every argument, within a few units in the last place.
struct Exact {
  NDRT_INLINE static auto exp(auto x) { return math::exp(x); }
  NDRT_INLINE static auto decay(auto x) { return math::decay(x); }
  NDRT_INLINE static auto expm1(auto x) { return math::expm1(x); }
  NDRT_INLINE static auto log(auto x) { return math::log(x); }
  NDRT_INLINE static auto log1p(auto x) { return math::log1p(x); }
  NDRT_INLINE static auto tanh(auto x) { return math::tanh(x); }
  NDRT_INLINE static auto erf(auto x) { return math::erf(x); }
  NDRT_INLINE static auto erfc(auto x) { return math::erfc(x); }
  NDRT_INLINE static auto sqrt(auto x) { return std::sqrt(x); }
  NDRT_INLINE static auto rsqrt(auto x) { return 1 / std::sqrt(x); }
  NDRT_INLINE static auto sin(auto x) { return std::sin(x); }
  NDRT_INLINE static auto cos(auto x) { return std::cos(x); }

  template <class T>
  NDRT_INLINE static T divide(T a, T b) {
    return a / b;
  }

  template <class T>
  NDRT_INLINE static T pow(T a, T b) {
    return std::pow(a, b);
  }

  template <class T>
  NDRT_INLINE static FloorDivision<T> floor_division(T a, T b) {
    // The floor of a / b would be one too high where that is rounded up to a whole number.
    const T rest = std::fmod(a, b);
    return {b == 0 ? a / b : std::rint((a - rest) / b), rest, b};
  }
};

/// For floats. As accurate, and without branches, but NaN for rare arguments, which the engine hands to Exact.
struct Quick : Exact {
  NDRT_INLINE static float sin(float x) {
    const float sum = std::fma(x, kInversePi, math::kRounder);
    return math::select(x == 0, x, sine_beyond(x, sum - math::kRounder, sum));
  }

  NDRT_INLINE static float cos(float x) {
    const float sum = std::fma(x, kInversePi, 0.5F) + math::kRounder;
    return sine_beyond(x, (sum - math::kRounder) - 0.5F, sum);
  }

  /// It works in float64, so that a result which a float can hold, such as 3^2, is exact.
  NDRT_INLINE static float pow(float a, float b) {
    constexpr double kRounder = 0x1.8p52 + 1023;
    const auto [n, f] = math::LogParts(std::abs(a));
    const double log2 =
        n + f * math::polynomial(double{f}, 1.442695040939, -0.7213475252129, 0.480898320716, -0.3606728005891,
                                 0.2885406446585, -0.2405041729507, 0.2060962238161, -0.1790469486109,
                                 0.1590018988511, -0.1569826298615, 0.1548557518492, -0.08634334553306);
    const double power = b * log2;
    const double sum = power + kRounder;
    const double r = power - (sum - kRounder);
    const double fraction =
        math::polynomial(r, 1, 0.6931471807045, 0.2402265106658, 0.05550410365958, 0.009618038130369,
                         0.001333393507999, 0.0001546675677114, 1.519615134629e-05);
    const auto result = static_cast<float>(fraction * bit_cast<double>(bit_cast<std::uint64_t>(sum) << 52));
    // The bound keeps the power in a double's range.
    return finish_power(a, b, result, std::abs(b) * (std::abs(n) + 0.5F) < 1000);
  }

  /// a^b from |a|^b, which was worked out as if `a` were a normal float.
  NDRT_INLINE static float finish_power(float a, float b, float size, bool is_in_range) {
    const bool is_usual = is_in_range & (std::abs(a) >= 0x1p-126F) & (std::abs(a) < math::kInfinity<float>);
    return with_sign_of_power(
        a, b, math::select(is_usual, size, math::select((a == 0) & (b > 0), 0.0F, math::kNaN<float>)));
  }

  NDRT_INLINE static FloorDivision<float> floor_division(float a, float b) {
    const float whole = std::floor(a / b);
    const auto quotient = math::select((std::abs(whole) < 0x1p23F) & (std::abs(b) < math::kInfinity<float>), whole,
                                       math::kNaN<float>);
    const float rest = std::fma(-quotient, b, a);
    return {quotient, math::select(rest == 0, a * 0, rest), b};
  }

 protected:
  /// a^b from |a|^b.
  NDRT_INLINE static float with_sign_of_power(float a, float b, float size) {
    const float sum = b + math::kRounder;
    const bool is_whole = (sum - math::kRounder == b) & (std::abs(b) < 0x1p22F);
    const std::uint32_t sign = bit_cast<std::uint32_t>(a) & bit_cast<std::uint32_t>(sum) << 31;
    return math::select(is_whole | (bit_cast<std::int32_t>(a) >= 0),
                        bit_cast<float>(bit_cast<std::uint32_t>(size) | sign), math::kNaN<float>);
  }

 private:
  static constexpr float kInversePi = 0.318309886F;

  /// The sine of x less some half turns, negated if the last bit of `parity` is set.
  NDRT_INLINE static float sine_beyond(float x, float half_turns, float parity) {
    // Three parts of pi.
    float r = std::fma(half_turns, -0x1.921fb6p1F, x);
    r = std::fma(half_turns, 0x1.777a5cp-24F, r);
    r = std::fma(half_turns, 0x1.ee59dap-49F, r);
    r = bit_cast<float>(bit_cast<std::uint32_t>(r) ^ bit_cast<std::uint32_t>(parity) << 31);
    const float sine =
        r + r * r * r * math::polynomial(r * r, -0.166666588, 0.00833304606, -0.000198080407, 2.60217062e-06);
    return math::select(std::abs(x) < 0x1p17F, sine, math::kNaN<float>);
  }
};

}  // namespace ndrt::detail
