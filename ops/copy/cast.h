#pragma once

#include <ndrt/ops/op.h>

namespace ndrt::detail {

template <class To>
struct ConvertTo {
  template <class From>
  NDRT_INLINE Compute<To> operator()(From value) const {
    return convert<Compute<To>>(value);
  }
};

/// Converts between two different dtypes. `from` is broadcast.
void convert_on_gpu(StreamHandle stream, const ArrayView& to, const ArrayView& from);

/// Reports an element of `values`, which is dense, that `dtype` cannot hold.
void check_elements_fit_on_gpu(const KernelCall& call, const ArrayView& values, DType dtype);

/// The strided copy, with a conversion if the dtypes differ. `from` is broadcast, and may be a number.
void copy_converted(const KernelCall& call, const ArrayView& to, const ArrayView& from);

/// Whether `source` is an array that may have an element which `dtype` cannot hold.
bool needs_check(const ArrayView& source, DType dtype);

/// As copy_converted, but such an element is an error. `from` must be dense if it `needs_check`.
void copy_checked(const KernelCall& call, const ArrayView& to, const ArrayView& from);

}  // namespace ndrt::detail
