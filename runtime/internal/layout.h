#pragma once

// Arithmetic on shapes and strides.

#include <ndrt/runtime/array_view.h>

#include <bitset>

#include "runtime/internal/storage.h"

namespace ndrt::detail {

/// The number of elements. Throws for a negative extent, or a size in bytes that could overflow.
std::int64_t checked_size(const Shape& shape);

Shape dense_strides(const Shape& shape);

/// `axis` counted from 0. Throws if an array of rank `rank` has no such axis.
int normalize_axis(std::int64_t axis, int rank);

using AxisSet = std::bitset<kMaxRank>;

/// The axes that are listed, or all if none is. Throws if one is out of range or repeated.
AxisSet axis_set(const Axes& axes, int rank);

/// A dense array seen as three axes: one of its own, and those before and after it.
struct AroundAxis {
  AroundAxis(const Shape& shape, int axis);

  std::int64_t outer;
  std::int64_t extent;
  std::int64_t inner;
};

/// The shape to which both broadcast, by NumPy's rules. Throws if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// The strides with which `view` fills `shape`. Throws if it does not broadcast to it.
Shape broadcast_strides(const ArrayView& view, const Shape& shape);

/// Whether two positions of `view` may share an address, as in a broadcast.
bool overlaps_itself(const ArrayView& view);

/// From the lowest byte of `view` to past its highest.
AddressRange address_range(const ArrayView& view);

/// Whether the ranges of addresses that the two span meet.
bool may_overlap(const ArrayView& a, const ArrayView& b);

/// Whether each position has the same address and width in both.
bool same_elements(const ArrayView& a, const ArrayView& b);

}  // namespace ndrt::detail
