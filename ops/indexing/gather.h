#pragma once

#include <ndrt/ops/indexing.h>
#include <ndrt/ops/op.h>
#include <ndrt/runtime/detail/plan.h>

#include "ops/engine/index_values.h"

namespace ndrt::inline v1::detail {

/// Turns the entries of a dense index array into positions along an axis.
class AxisIndices {
 public:
  AxisIndices(const ViewCall& call, const ArrayView& indices, std::int64_t extent, IndexMode mode)
      : reader_(indices),
        extent_(extent),
        mode_(mode),
        reporter_(call.reporter(ErrorKind::index, "index {}, at position {}, is not one of an axis of extent {}")) {
  }

  /// -1, after a report, if the entry names no position.
  NDRT_INLINE std::int64_t operator[](std::int64_t entry) const {
    const IndexValue index = reader_[entry];
    const bool any_serves = mode_ != IndexMode::raise && index.is_whole && extent_ > 0;
    if (!any_serves && !index.is_within(-extent_, extent_)) {
      index.report(reporter_, entry, extent_);
      return -1;
    }
    if (mode_ == IndexMode::clip) return larger<std::int64_t>(0, smaller(index.whole, extent_ - 1));
    const std::int64_t position = mode_ == IndexMode::wrap ? index.whole % extent_ : index.whole;
    return position < 0 ? position + extent_ : position;
  }

 private:
  IndexReader reader_;
  std::int64_t extent_;
  IndexMode mode_;
  Reporter reporter_;
};

/// Reports the first bad entry of an input, if it is on the host. On a GPU the kernel does.
void check_indices(const Inference& call, std::size_t input, std::int64_t extent, IndexMode mode);

/// out[p] = data[p + indices[p] * axis_stride], for every position p of a plan over those three.
struct Gather {
  enum Operand { kOut, kData, kIndices };

  Plan plan;
  AxisIndices indices;
  std::int64_t axis_stride;
  std::uint64_t invalid_bits;  ///< What an output with a bad index holds.
};

void gather_on_gpu(const KernelCall& call, const Gather& gather);

/// The shape of a scatter: slice k of `values` (outer, count, inner) is added to slice indices[k] of the
/// result (outer, extent, inner). Both are dense.
struct Scatter {
  std::int64_t outer;
  std::int64_t count;
  std::int64_t extent;
  std::int64_t inner;
  AxisIndices indices;
};

std::int64_t scatter_workspace_on_gpu(Context context, std::int64_t count, std::int64_t extent);
void scatter_on_gpu(const KernelCall& call, const Scatter& scatter);

/// The sum of the slices of `values` that each position of an axis of `extent` is named for. The axes of
/// `indices` stand in `values` from `axis` on. It adds in the order of the indices, on either device.
NDArray scatter_slices(const NDArray& values, const NDArray& indices, int axis, std::int64_t extent,
                       IndexMode mode);

}  // namespace ndrt::inline v1::detail
