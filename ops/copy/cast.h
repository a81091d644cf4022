#pragma once

#include <ndrt/ops/op.h>

namespace ndrt::inline v1::detail {

template <class To>
struct ConvertTo {
  template <class From>
  NDRT_INLINE Compute<To> operator()(From value) const {
    return convert<Compute<To>>(value);
  }
};

/// Converts between two different dtypes. `from` is broadcast.
void convert_on_gpu(StreamHandle stream, const ArrayView& to, const ArrayView& from);

/// The strided copy, with a conversion if the dtypes differ. `from` is broadcast, and may be a number.
void copy_converted(const KernelCall& call, const ArrayView& to, const ArrayView& from);

}  // namespace ndrt::inline v1::detail
