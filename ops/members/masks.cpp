// The operators &, |, ^ and ~.

#include <ndrt/ops/elementwise.h>

#include "runtime/internal/fail.h"

namespace ndrt {
namespace {

void check_mask(const NDArray& operand) {
  if (operand.dtype() != DType::bool_) {
    detail::fail(ErrorKind::type, "&, |, ^ and ~ take bool arrays, got {}; the logical functions take any",
                 operand.dtype());
  }
}

}  // namespace

NDArray detail::mask_and(const Operand& a, const Operand& b) {
  check_mask(a);
  check_mask(b);
  return logical_and(a, b);
}

NDArray detail::mask_or(const Operand& a, const Operand& b) {
  check_mask(a);
  check_mask(b);
  return logical_or(a, b);
}

NDArray detail::mask_xor(const Operand& a, const Operand& b) {
  check_mask(a);
  check_mask(b);
  return logical_xor(a, b);
}

NDArray operator~(const NDArray& mask) {
  check_mask(mask);
  return logical_not(mask);
}

}  // namespace ndrt
