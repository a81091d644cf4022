#pragma once

#include <ndrt/runtime/detail/plan.h>

#include "ops/indexing/axis_indices.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {

inline constexpr OptionsDef kTakeOptions = describe_options<TakeOptions>(
    field<&TakeOptions::axis>("axis", "The axis that is indexed."),
    field<&TakeOptions::mode>("mode",
                              "What an index outside the axis does. With strict, a negative one is outside.",
                              {"raise", "clip", "wrap", "strict"}));

/// `shape` with `replacement` in the place of one axis.
Shape replace_axis(const Shape& shape, int axis, const Shape& replacement);

/// How a gather finds its source along the axis: from an index, or from a length and the output's own step.
enum class Source { indexed, masked, reversed };

/// The position that is read, or -1 for a step that is masked.
template <class Int>
NDRT_INLINE Int source_position(Source source, Int index, Int step) {
  if (source == Source::indexed) return index;
  if (source == Source::masked) return step < index ? step : -1;
  return step < index ? index - 1 - step : step;
}

struct GatherOptions {
  int axis;
  IndexMode mode;
  IndexKind kind = IndexKind::position;
  Source source = Source::indexed;
  double masked = 0;
};

/// out[p] = data[p + source_position(indices[p], steps[p]) * axis_stride], for every position p of a plan over
/// those four. The last two are only counted through: their offsets are an entry and a step.
struct Gather {
  enum Operand { kOut, kData, kIndices, kSteps };

  /// Whether axis 0 runs along dense rows, each of which has one source.
  bool has_rows() const {
    const std::int64_t* strides = plan.axes[0].strides;
    return strides[kOut] == 1 && strides[kData] == 1 && strides[kIndices] == 0 && strides[kSteps] == 0;
  }

  Plan plan;
  const std::byte* origin;  ///< The address that stands for entry 0, and for step 0.
  AxisIndices indices;
  Source source;
  std::int64_t extent;
  std::int64_t axis_stride;
  std::uint64_t masked_bits;
};

void gather_on_cpu(const KernelCall& call, const Gather& gather);
void gather_on_gpu(const KernelCall& call, const Gather& gather);

/// Declares the output of a gather from input 0 by input 1, and checks the indices.
void infer_gather(Inference& call, const GatherOptions& options, const Shape& shape);

/// Gathers into `out`. The strides, over its axes, are of inputs 0 and 1, and the first leave out the indexed axis.
void run_gather(const KernelCall& call, const GatherOptions& options, const ArrayView& out,
                const Shape& data_strides, const Shape& index_strides);

/// Element p of the result is that of `x` at indices[p] along `axis`. The other extents of the two are equal. For
/// the gradient, no position may come twice in a line, as none does in a sort.
NDArray take_along_axis(const NDArray& x, const NDArray& indices, int axis, IndexMode mode);

/// Step lengths[n] - 1 of each sample n. Time and batch are the first two axes of `x`.
NDArray take_last_steps(const NDArray& x, const NDArray& lengths, int time_axis);

/// scatter_add on zeros of `shape`. `values` has the shape that `take` would give.
NDArray scatter_onto_zeros(const Shape& shape, const NDArray& indices, const NDArray& values, int axis,
                           IndexMode mode);

}  // namespace ndrt::detail
