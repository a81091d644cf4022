#pragma once

// Indices may have any integer type or be whole floats, and may be on the host for an array on a GPU.

#include <ndrt/runtime/ndarray.h>

namespace ndrt {

/// What an index below 0, or past the end of its axis, does.
enum class IndexMode {
  raise,   ///< A negative one counts from the end. Any other is an error.
  clip,    ///< It stands for the nearer end.
  wrap,    ///< It is taken modulo the extent.
  strict,  ///< It is an error, since MXNet's default clips a negative one and NumPy's counts from the end.
};

struct TakeOptions {
  std::int64_t axis = 0;
  IndexMode mode = IndexMode::strict;
};

/// The slices of `x` at `indices`, whose axes take the place of `axis`.
NDRT_API NDArray take(const NDArray& x, const NDArray& indices, const TakeOptions& options = {});

struct PickOptions {
  std::int64_t axis = -1;
  bool keepdims = false;
  IndexMode mode = IndexMode::strict;
};

/// One element of each line along an axis. `index` has the shape of `x`, with that axis left out or of extent 1.
NDRT_API NDArray pick(const NDArray& x, const NDArray& index, const PickOptions& options = {});

/// `x` at `index` along `axis`, and at each element's own position along the others, as PyTorch's gather.
NDRT_API NDArray gather(const NDArray& x, std::int64_t axis, const NDArray& index);

/// `x[indices[0], indices[1], ...]`: entry i of the first axis of `indices` holds positions on axis i of `x`. A
/// negative one counts from the end.
NDRT_API NDArray gather_nd(const NDArray& x, const NDArray& indices);
/// The reverse of gather_nd, into zeros of `shape`. If an index repeats, its last value stays.
NDRT_API NDArray scatter_nd(const NDArray& values, const NDArray& indices, const Shape& shape);

/// The slices of `x` where `mask`, which covers the axes from `axis` on, is nonzero. It waits for their number.
NDRT_API NDArray boolean_mask(const NDArray& x, const NDArray& mask, std::int64_t axis = 0);

/// `x` with the slices of `values` added at `indices`: the reverse of `take`. Repeated indices add up in their
/// order, so the result is the same every time.
NDRT_API NDArray scatter_add(const NDArray& x, const NDArray& indices, const NDArray& values,
                             const TakeOptions& options = {});

struct SequenceMaskOptions {
  double value = 0;
  std::int64_t axis = 0;  ///< The time axis, 0 or 1. The other of the two is the batch.
};

/// `x` with `value` at the steps past each sample's length.
NDRT_API NDArray sequence_mask(const NDArray& x, const NDArray& lengths, const SequenceMaskOptions& options = {});

/// Reverses each sample of `x`, which is (time, batch, ...), up to its length. Without lengths, all of it.
NDRT_API NDArray sequence_reverse(const NDArray& x, const NDArray& lengths = {});

/// Each sample's step at its length, or its last. `axis` is the time axis, 0 or 1, and the other is the batch.
NDRT_API NDArray sequence_last(const NDArray& x, const NDArray& lengths = {}, std::int64_t axis = 0);

}  // namespace ndrt
