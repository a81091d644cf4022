#pragma once

// Which dtype an op computes in, and the conversions to that dtype.

#include <ndrt/ops/op.h>

#include "runtime/internal/capacity.h"

namespace ndrt::detail {

/// The dtypes that a formula is compiled for.
enum class Domain {
  real,     ///< The four floating types. Anything else is computed as float32.
  numeric,  ///< Also int8, uint8, int32 and int64. Bool is computed as float32.
  any,      ///< Also bool.
  truth,    ///< Bool alone. Anything else is computed as whether it is nonzero.
};

/// PyTorch's rule for two arrays.
DType promote(DType a, DType b);

/// The dtype in which inputs `first` and up are computed together. As in PyTorch, numbers and 0-d arrays
/// matter only if they are of a higher category (bool, integer, floating) than the other operands.
DType common_dtype(const ViewCall& call, Domain domain, std::size_t first = 0);

/// Whether a result of type `from` may be written to `to`: it must not drop to a lower category.
bool can_store(DType from, DType to);

template <class T>
constexpr bool is_in(Domain domain) {
  if (domain == Domain::truth) return std::is_same_v<T, bool>;
  if (!std::is_integral_v<T>) return true;
  if (std::is_same_v<T, bool>) return domain == Domain::any;
  return domain != Domain::real && (sizeof(T) == 1 || (std::is_signed_v<T> && sizeof(T) >= 4));
}

[[noreturn]] void throw_unsupported(DType dtype);

/// visit_dtype, compiled for the types of a domain alone.
template <Domain Types, class Visitor>
void visit_domain(DType dtype, const Visitor& visitor) {
  visit_dtype(dtype, [&]<class T>(T element) {
    if constexpr (is_in<T>(Types)) {
      visitor(element);
    } else {
      throw_unsupported(dtype);
    }
  });
}

/// The dtype in which the CPU computes `dtype`, for kernels that leave half types to dispatch.
constexpr DType widened(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 ? DType::float32 : dtype;
}

/// `x` itself if it has that dtype already.
inline NDArray with_dtype(const NDArray& x, DType dtype) { return x.dtype() == dtype ? x : x.astype(dtype); }

/// As `astype`, but a value that does not fit is an error: see capacity.h.
NDRT_API NDArray checked_cast(const NDArray& x, DType dtype);

/// A half type as float32, for a computation of several steps whose intermediate results would overflow it.
inline NDArray widened(const NDArray& x) { return with_dtype(x, widened(x.dtype())); }

void require_floating(DType dtype);

}  // namespace ndrt::detail
