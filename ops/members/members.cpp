// NDArray's members that only call the function of their name, so that calls can be chained.

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/diagonal.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/indexing.h>
#include <ndrt/ops/joining.h>
#include <ndrt/ops/matmul.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/ops/softmax.h>
#include <ndrt/ops/sort.h>
#include <ndrt/ops/views.h>

#include "runtime/internal/fail.h"

namespace ndrt {

RowIterator NDArray::begin() const { return {*this, 0}; }

RowIterator NDArray::end() const {
  if (ndim() == 0) detail::fail(ErrorKind::type, "a 0-d array has no rows to iterate over");
  return {*this, shape(0)};
}

void NDArray::backward() const { autograd::backward(*this); }

#define NDRT_UNARY(name) \
  NDArray NDArray::name() const { return ndrt::name(*this); }
NDRT_UNARY(abs)
NDRT_UNARY(sign)
NDRT_UNARY(square)
NDRT_UNARY(sqrt)
NDRT_UNARY(rsqrt)
NDRT_UNARY(exp)
NDRT_UNARY(log)
NDRT_UNARY(sin)
NDRT_UNARY(cos)
NDRT_UNARY(tanh)
NDRT_UNARY(sigmoid)
NDRT_UNARY(relu)
NDRT_UNARY(floor)
NDRT_UNARY(ceil)
NDRT_UNARY(round)
NDRT_UNARY(isnan)
NDRT_UNARY(isinf)
NDRT_UNARY(flatten)
#undef NDRT_UNARY

#define NDRT_REDUCTION(name, Options)                            \
  NDArray NDArray::name(const Axes& axes, bool keepdims) const { \
    return ndrt::name(*this, axes, {.keepdims = keepdims});      \
  }                                                              \
  NDArray NDArray::name(const Axes& axes, const Options& options) const { return ndrt::name(*this, axes, options); }
NDRT_REDUCTION(sum, ReduceOptions)
NDRT_REDUCTION(mean, ReduceOptions)
NDRT_REDUCTION(prod, ReduceOptions)
NDRT_REDUCTION(min, ReduceOptions)
NDRT_REDUCTION(max, ReduceOptions)
NDRT_REDUCTION(argmin, ReduceOptions)
NDRT_REDUCTION(argmax, ReduceOptions)
NDRT_REDUCTION(logsumexp, ReduceOptions)
NDRT_REDUCTION(all, ReduceOptions)
NDRT_REDUCTION(any, ReduceOptions)
NDRT_REDUCTION(var, VarOptions)
NDRT_REDUCTION(std, VarOptions)
NDRT_REDUCTION(norm, NormOptions)
#undef NDRT_REDUCTION

NDArray NDArray::reshape(const Shape& shape) const { return ndrt::reshape(*this, shape); }
NDArray NDArray::transpose(const Axes& axes) const { return ndrt::transpose(*this, axes); }
NDArray NDArray::swapaxes(std::int64_t dim1, std::int64_t dim2) const { return ndrt::swapaxes(*this, dim1, dim2); }
NDArray NDArray::expand_dims(std::int64_t axis) const { return ndrt::expand_dims(*this, axis); }
NDArray NDArray::squeeze(const Axes& axes) const { return ndrt::squeeze(*this, axes); }
NDArray NDArray::flip(const Axes& axes) const { return ndrt::flip(*this, axes); }
NDArray NDArray::broadcast_to(const Shape& shape) const { return ndrt::broadcast_to(*this, shape); }
NDArray NDArray::tile(const Shape& reps) const { return ndrt::tile(*this, reps); }
NDArray NDArray::repeat(std::int64_t repeats, std::optional<std::int64_t> axis) const {
  return ndrt::repeat(*this, repeats, axis);
}
NDArray NDArray::tril(std::int64_t k) const { return ndrt::tril(*this, k); }
NDArray NDArray::triu(std::int64_t k) const { return ndrt::triu(*this, k); }
NDArray NDArray::cumsum(std::optional<std::int64_t> axis) const { return ndrt::cumsum(*this, axis); }
NDArray NDArray::sort(std::int64_t axis) const { return ndrt::sort(*this, {.axis = axis}); }
NDArray NDArray::argsort(std::int64_t axis) const { return ndrt::argsort(*this, {.axis = axis}); }
NDArray NDArray::softmax(std::int64_t axis) const { return ndrt::softmax(*this, {.axis = axis}); }
NDArray NDArray::log_softmax(std::int64_t axis) const { return ndrt::log_softmax(*this, {.axis = axis}); }
NDArray NDArray::power(const Operand& exponent) const { return ndrt::power(*this, exponent); }
NDArray NDArray::clip(const Operand& a_min, const Operand& a_max) const { return ndrt::clip(*this, a_min, a_max); }
NDArray NDArray::matmul(const NDArray& other) const { return ndrt::matmul(*this, other); }
NDArray NDArray::dot(const NDArray& other) const { return ndrt::dot(*this, other); }
NDArray NDArray::take(const NDArray& indices, std::int64_t axis) const {
  return ndrt::take(*this, indices, {.axis = axis});
}

}  // namespace ndrt
