#pragma once

// Operands broadcast as in NumPy and promote as in PyTorch. If `out` is given, the result is written there.

#include <ndrt/runtime/ndarray.h>

namespace ndrt::inline v1 {

NDRT_API NDArray add(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray subtract(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray multiply(const Operand& a, const Operand& b, const NDArray& out = {});
/// As in MXNet, integers divide to an integer, towards zero. A division of integers by 0 gives 0.
NDRT_API NDArray divide(const Operand& a, const Operand& b, const NDArray& out = {});
NDRT_API NDArray negative(const NDArray& x, const NDArray& out = {});

inline NDArray operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline NDArray operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline NDArray operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline NDArray operator/(const Operand& a, const Operand& b) { return divide(a, b); }
inline NDArray operator-(const NDArray& x) { return negative(x); }

// These write to the elements of `a`, which all its handles and views share.
inline NDArray operator+=(const NDArray& a, const Operand& b) { return add(a, b, a); }
inline NDArray operator-=(const NDArray& a, const Operand& b) { return subtract(a, b, a); }
inline NDArray operator*=(const NDArray& a, const Operand& b) { return multiply(a, b, a); }
inline NDArray operator/=(const NDArray& a, const Operand& b) { return divide(a, b, a); }

}  // namespace ndrt::inline v1
