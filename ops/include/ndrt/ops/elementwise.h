#pragma once

// Operands broadcast as in NumPy and promote as in PyTorch. If `out` is given, the result is written there.

#include <ndrt/runtime/ndarray.h>

namespace ndrt {

NDRT_API NDArray add(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray subtract(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray multiply(const Operand& a, const Operand& b, const NDArray& out = {});
/// a * b, but 0 where either is 0, even if the other is infinite or NaN. A weight of 0 thus removes its term.
NDRT_API NDArray weigh(const Operand& a, const Operand& b, const NDArray& out = {});
/// Integers give float32, so `/=` on an integer array is an error.
NDRT_API NDArray divide(const Operand& a, const Operand& b, const NDArray& out = {});
/// Python's `//`: the quotient, rounded down. Integers stay integers, and give 0 for a divisor of 0.
NDRT_API NDArray floor_divide(const Operand& a, const Operand& b, const NDArray& out = {});
/// The remainder has the sign of `b`, and is NaN if `b` is 0, or 0 for integers.
NDRT_API NDArray mod(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray power(const Operand& a, const Operand& b, const NDArray& out = {});
/// NaN if either is.
NDRT_API NDArray maximum(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray minimum(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray negative(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray abs(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray sign(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray square(const NDArray& x, const NDArray& out = {});
/// The bounds are numbers.
NDRT_API NDArray clip(const NDArray& x, const Operand& a_min, const Operand& a_max, const NDArray& out = {});

NDRT_API NDArray floor(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray ceil(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray trunc(const NDArray& x, const NDArray& out = {});
/// Halves go away from zero.
NDRT_API NDArray round(const NDArray& x, const NDArray& out = {});
/// Halves go down, as in MXNet.
NDRT_API NDArray rint(const NDArray& x, const NDArray& out = {});

// These compute integers as float32.
NDRT_API NDArray sqrt(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray rsqrt(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray cbrt(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray rcbrt(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray reciprocal(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray exp(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray expm1(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray log(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray log1p(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray log2(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray log10(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray sin(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray cos(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray tan(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray arcsin(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray arccos(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray arctan(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray degrees(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray radians(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray sinh(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray cosh(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray arcsinh(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray arccosh(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray arctanh(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray tanh(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray erf(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray sigmoid(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray softplus(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray gelu(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray silu(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray leaky_relu(const NDArray& x, double slope = 0.25, const NDArray& out = {});

NDRT_API NDArray relu(const NDArray& x, const NDArray& out = {});

// These give bool.
NDRT_API NDArray equal(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray not_equal(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray less(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray less_equal(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray greater(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray greater_equal(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray logical_and(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray logical_or(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray logical_xor(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray logical_not(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray isnan(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray isinf(const NDArray& x, const NDArray& out = {});
NDRT_API NDArray isfinite(const NDArray& x, const NDArray& out = {});

struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};

/// Whether |a - b| <= atol + rtol |b|, as in NumPy.
NDRT_API NDArray isclose(const Operand& a, const Operand& b, const CloseOptions& options = {});
/// Whether that holds everywhere. It waits for the answer.
NDRT_API bool allclose(const Operand& a, const Operand& b, const CloseOptions& options = {});

/// `a` where `condition` is nonzero, else `b`. As in MXNet, a condition with one axis, and one entry for each row
/// of two arrays of one shape, picks whole rows.
NDRT_API NDArray where(const NDArray& condition, const Operand& a, const Operand& b, const NDArray& out = {});

namespace detail {

/// Keeps the operators away from expressions with no array in them, such as the sum of two float16s.
template <class A, class B>
concept Operands = std::convertible_to<const A&, Operand> && std::convertible_to<const B&, Operand> &&
                   (std::derived_from<A, NDArray> || std::derived_from<B, NDArray>);

// The logical functions for bool operands alone, since on integers these operators would promise bitwise results.
NDRT_API NDArray mask_and(const Operand& a, const Operand& b);
NDRT_API NDArray mask_or(const Operand& a, const Operand& b);
NDRT_API NDArray mask_xor(const Operand& a, const Operand& b);

}  // namespace detail

#define NDRT_OPERATOR(symbol, function)                \
  template <class A, class B>                          \
    requires detail::Operands<A, B>                    \
  NDArray operator symbol(const A& a, const B& b) {    \
    return function(detail::lend(a), detail::lend(b)); \
  }
NDRT_OPERATOR(+, add)
NDRT_OPERATOR(-, subtract)
NDRT_OPERATOR(*, multiply)
NDRT_OPERATOR(/, divide)
NDRT_OPERATOR(%, mod)
NDRT_OPERATOR(==, equal)
NDRT_OPERATOR(!=, not_equal)
NDRT_OPERATOR(<, less)
NDRT_OPERATOR(<=, less_equal)
NDRT_OPERATOR(>, greater)
NDRT_OPERATOR(>=, greater_equal)
NDRT_OPERATOR(&&, logical_and)
NDRT_OPERATOR(||, logical_or)
NDRT_OPERATOR(&, detail::mask_and)
NDRT_OPERATOR(|, detail::mask_or)
NDRT_OPERATOR(^, detail::mask_xor)
#undef NDRT_OPERATOR

inline NDArray operator-(const NDArray& x) { return negative(x); }
inline NDArray operator!(const NDArray& x) { return logical_not(x); }
NDRT_API NDArray operator~(const NDArray& mask);

// These write to the elements of `a`, which all its handles and views share.
inline NDArray operator+=(const NDArray& a, const Operand& b) { return add(a, b, a); }
inline NDArray operator-=(const NDArray& a, const Operand& b) { return subtract(a, b, a); }
inline NDArray operator*=(const NDArray& a, const Operand& b) { return multiply(a, b, a); }
inline NDArray operator/=(const NDArray& a, const Operand& b) { return divide(a, b, a); }
inline NDArray operator%=(const NDArray& a, const Operand& b) { return mod(a, b, a); }

}  // namespace ndrt
