#pragma once

// A convolution's weight in the order in which the CPU's inference kernels read it. They then need no copy of their
// own, which would double a model's memory.

#include <ndrt/ops/op.h>

namespace ndrt::detail {

/// Reorders the weight's elements where they lie, and gives a view of them. Nobody may use `weight` afterwards.
/// Undefined, with nothing changed, if it is small or shares its memory, or the kernels would copy it anyway.
NDArray pack_weight_in_place(const NDArray& weight);

/// The weight, which had this shape, as one op.
NDArray unpack_weight(const NDArray& packed, const Shape& shape);
const OpDef& unpack_weight_op();

}  // namespace ndrt::detail
