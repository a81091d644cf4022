#pragma once

#include "ops/elementwise/formula.h"

namespace ndrt::detail {

struct Power : Formula<2, Domain::numeric> {
  static constexpr bool kHasQuickForm = true;

  template <class T>
  NDRT_INLINE T operator()(auto functions, T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      // With a negative exponent only 1 and -1 leave anything of an integer.
      if (std::is_signed_v<T> && static_cast<std::int64_t>(b) < 0 && a != 1 && a != static_cast<T>(-1)) return 0;
      Wrapping<T> result = 1;
      auto base = Wrapping<T>(a);
      for (auto bits = static_cast<std::make_unsigned_t<T>>(b); bits != 0; bits >>= 1, base *= base) {
        if ((bits & 1) != 0) result *= base;
      }
      return static_cast<T>(result);
    } else {
      return functions.pow(a, b);
    }
  }
};

/// The gradient of a^b for a. The special case, here and for b, keeps 0^0 and 0^b from giving NaN.
struct BaseGradient : Formula<3, Domain::real> {
  static constexpr bool kHasQuickForm = true;

  template <class T>
  NDRT_INLINE T operator()(auto functions, T grad, T a, T b) const {
    return grad * math::select(b == 0, T{0}, b * functions.pow(a, b - 1));
  }
};

struct ExponentGradient : Formula<3, Domain::real> {
  static constexpr bool kHasQuickForm = true;

  template <class T>
  NDRT_INLINE T operator()(auto functions, T grad, T a, T b) const {
    return grad * math::select(a == 0, T{0}, functions.pow(a, b) * functions.log(a));
  }
};

/// A power by products, and perhaps a root and a division. It agrees with `pow` at zeros, infinities and NaN.
/// The exponent is the call's last input.
class PlainPower : public Curve<Saves::inputs> {
 public:
  /// Whether the call's result is floating, and its exponent a small multiple of a half other than 0.
  static bool suits(const KernelCall& call) {
    if (!is_floating(call.output().dtype()) || !call.input(call.num_inputs() - 1).is_number()) return false;
    const double halves = 2 * exponent_of(call);
    return halves != 0 && std::abs(halves) <= 8 && halves == std::trunc(halves);
  }

  explicit PlainPower(const KernelCall& call)
      : exponent_(static_cast<float>(exponent_of(call))), power_(exponent_), derivative_(exponent_ - 1) {}

  NDRT_INLINE auto operator()(auto functions, auto x) const { return power_.of(functions, x); }
  NDRT_INLINE auto slope(auto functions, auto x) const { return exponent_ * derivative_.of(functions, x); }

 private:
  struct Steps {
    explicit Steps(float exponent)
        : factors(static_cast<int>(std::abs(exponent))),
          has_root(exponent != std::trunc(exponent)),
          inverts(exponent < 0) {}

    template <class T>
    NDRT_INLINE T of(auto functions, T x) const {
      T result = 1;
      if (has_root) {
        // -0 and -inf have the powers of 0 and inf.
        x = math::select(x == -math::kInfinity<T>, math::kInfinity<T>, x + 0);
        result = functions.sqrt(x);
      }
      const T square = x * x;
      result *= math::select((factors & 1) != 0, x, T{1}) * math::select(factors >= 2, square, T{1}) *
                math::select(factors >= 4, square, T{1});
      return inverts ? functions.divide(T{1}, result) : result;
    }

    int factors;  ///< Up to 5.
    bool has_root;
    bool inverts;
  };

  static double exponent_of(const KernelCall& call) {
    return read_number<double>(call.input(call.num_inputs() - 1));
  }

  float exponent_;
  Steps power_;
  Steps derivative_;
};

#define NDRT_POWER_FORMULAS(X) X(Power) X(BaseGradient) X(ExponentGradient) X(PlainPower) X(Chained<PlainPower>)

}  // namespace ndrt::detail
