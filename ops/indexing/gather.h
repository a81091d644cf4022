#pragma once

#include <ndrt/ops/indexing.h>
#include <ndrt/ops/op.h>
#include <ndrt/runtime/detail/plan.h>

#include "ops/engine/index_values.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {

inline constexpr OptionsDef kTakeOptions = describe_options<TakeOptions>(
    field<&TakeOptions::axis>("axis", "The axis that is indexed."),
    field<&TakeOptions::mode>("mode",
                              "What an index outside the axis does. With strict, a negative one is outside.",
                              {"raise", "clip", "wrap", "strict"}));

/// `shape` with `replacement` in the place of one axis.
Shape replace_axis(const Shape& shape, int axis, const Shape& replacement);

/// Turns the entries of a dense index array into positions along an axis.
class AxisIndices {
 public:
  /// The `plan()` of a call whose kernel need not report, so that its result carries no check.
  static constexpr std::int64_t kCheckedOnHost = 1;

  AxisIndices(const ViewCall& call, const ArrayView& indices, std::int64_t extent, IndexMode mode)
      : reader_(indices),
        extent_(extent),
        mode_(mode),
        reporter_(call.plan() == kCheckedOnHost ? Reporter() : call.reporter(ErrorKind::index, message_for(mode))) {
  }

  /// -1, after a report, if the entry names no position.
  NDRT_INLINE std::int64_t operator[](std::int64_t entry) const {
    const IndexValue index = reader_[entry];
    const bool any_serves = (mode_ == IndexMode::clip || mode_ == IndexMode::wrap) && index.is_whole && extent_ > 0;
    if (!any_serves && !index.is_within(mode_ == IndexMode::strict ? 0 : -extent_, extent_)) {
      index.report(reporter_, entry, extent_);
      return -1;
    }
    if (mode_ == IndexMode::clip) return larger<std::int64_t>(0, smaller(index.whole, extent_ - 1));
    const std::int64_t position = mode_ == IndexMode::wrap ? index.whole % extent_ : index.whole;
    return position < 0 ? position + extent_ : position;
  }

 private:
  static const char* message_for(IndexMode mode) {
    return mode == IndexMode::strict
               ? "index {}, at position {}, is not one of an axis of extent {}, counted from 0"
               : "index {}, at position {}, is not one of an axis of extent {}";
  }

  IndexReader reader_;
  std::int64_t extent_;
  IndexMode mode_;
  Reporter reporter_;
};

/// Reports the first bad entry of an input on the host, and sets `plan()`. The kernel checks an input on a GPU.
void check_indices(Inference& call, std::size_t input, std::int64_t extent, IndexMode mode);

/// out[p] = data[p + indices[p] * axis_stride], for every position p of a plan over those three.
struct Gather {
  enum Operand { kOut, kData, kIndices };

  Plan plan;
  AxisIndices indices;
  std::int64_t axis_stride;
  std::uint64_t invalid_bits;  ///< What an output with a bad index holds.
};

void gather_on_gpu(const KernelCall& call, const Gather& gather);

/// Element p of the result is that of `x` at indices[p] along `axis`. The other extents of the two are equal.
NDArray take_along_axis(const NDArray& x, const NDArray& indices, int axis, IndexMode mode);

/// Slice k of the values (outer, count, inner) is added to slice indices[k] of the result. Both are dense.
struct Scatter {
  AroundAxis result;
  std::int64_t count;
  AxisIndices indices;
};

std::int64_t scatter_workspace_on_gpu(Context context, std::int64_t count, std::int64_t extent);
void scatter_on_gpu(const KernelCall& call, const Scatter& scatter);

/// scatter_add on zeros of `shape`. `values` has the shape that `take` would give.
NDArray scatter_onto_zeros(const Shape& shape, const NDArray& indices, const NDArray& values, int axis,
                           IndexMode mode);

}  // namespace ndrt::detail
