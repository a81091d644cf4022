#pragma once

// Where the rows of an array lie, and how each device cuts them into tiles.

#include <ndrt/ops/op.h>
#include <ndrt/runtime/detail/gpu_plan.h>

#include <optional>

#include "ops/engine/rows/row_op.h"
#include "ops/engine/workspace.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {

/// A dense array as (repeats, outer, length, inner), whose rows run along `length`. A *line* is one such run. A row
/// is one line, unless it goes on in each repeat, as a channel's does in each image, or takes in `span` neighbours.
struct RowShape {
  std::int64_t repeats = 1;
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t inner = 1;
  std::int64_t span = 1;

  NDRT_INLINE std::int64_t size() const { return repeats * outer * length * inner; }
  std::int64_t rows() const { return outer * inner / span; }
  std::int64_t row_size() const { return repeats * length * span; }

  /// The offset of a row's first element.
  NDRT_INLINE std::int64_t start_of(std::int64_t row) const {
    if (inner == 1) return row * length;
    return outer == 1 ? row * span : row / inner * (length - 1) * inner + row;
  }
};

/// The rows that run over the axes from `first` up to `end`.
RowShape rows_between(const Shape& shape, int first, int end);
/// The rows that run over any axes, if a RowShape can describe them.
std::optional<RowShape> rows_over(const Shape& shape, AxisSet axes);

/// The order of the axes in memory, outermost first. A transposed array is dense in that order.
Axes memory_order(const ArrayView& view);
Axes inverse_order(const Axes& order);
Shape permuted(const Shape& entries, const Axes& order);
/// Whether all positions share one element, as in the gradient of a sum.
bool is_one_value(const ArrayView& view);

/// Cuts an extent into steps. The last takes what is left.
struct Cut {
  /// The last step is at least `least` long, if the extent is.
  Cut(std::int64_t whole, std::int64_t wanted_step, std::int64_t least = 1)
      : extent(whole),
        step(smaller(wanted_step, whole)),
        count(static_cast<std::uint32_t>(larger<std::int64_t>(whole - least, 0) / step + 1)) {}

  NDRT_INLINE int length_of(std::uint32_t index) const {
    return static_cast<int>(index + 1 < count.value() ? step : extent - index * step);
  }

  std::int64_t extent;
  std::int64_t step;
  Divisor count;
};

/// `count` positions of `slabs` times `width` lines, whose numbers follow each other.
struct RowTile {
  std::int64_t offset;
  std::int64_t first_line;
  std::int64_t first_position;  ///< Counted through the repeats.
  std::int64_t part;
  int slabs;
  int count;
  int width;
};

/// The row that a line of a tile belongs to, and which of the row's parts the tile holds.
struct RowPlace {
  std::int64_t row;
  std::int64_t part;
};

/// A tile has several slabs only if they are whole.
struct RowTiling {
  NDRT_INLINE std::int64_t parts() const { return shape.repeats * positions.count.value() * shape.span; }
  std::int64_t tiles() const {
    return shape.repeats * slabs.count.value() * positions.count.value() * columns.count.value();
  }

  NDRT_INLINE RowTile operator[](std::uint32_t index) const {
    const std::uint32_t column = columns.count.peel(index);
    const std::uint32_t position = positions.count.peel(index);
    const std::uint32_t slab = slabs.count.peel(index);
    const std::int64_t first_slab = slab * slabs.step;
    const std::int64_t first = position * positions.step;
    return {
        .offset = ((index * shape.outer + first_slab) * shape.length + first) * shape.inner + column * columns.step,
        .first_line = first_slab * shape.inner + column * columns.step,
        .first_position = index * shape.length + first,
        .part = std::int64_t{index} * positions.count.value() + position,
        .slabs = slabs.length_of(slab),
        .count = positions.length_of(position),
        .width = columns.length_of(column)};
  }

  NDRT_INLINE RowPlace place_of(const RowTile& tile, int line) const {
    if (shape.span == 1) return {tile.first_line + line, tile.part};
    auto row = static_cast<std::uint32_t>(tile.first_line + line);
    const std::uint32_t within = span.peel(row);
    return {row, tile.part * shape.span + within};
  }

  RowShape shape;
  Cut slabs;
  Cut positions;
  Cut columns;
  Divisor span{static_cast<std::uint32_t>(shape.span)};
};

/// A row in one part is done in one go. Otherwise its parts are summed, then merged, then written.
enum class RowPhase { whole, sum, write };

/// The CPU's loops take this many elements at a time.
inline constexpr int kCpuLanes = 16;
/// The most lines in a tile on the CPU.
inline constexpr int kCpuTileLines = 256 + kCpuLanes;
/// Whether the CPU's vectors run along the lines, and not across them.
bool is_vectorised_along(const RowShape& shape);
RowTiling tile_for_cpu(const RowShape& shape);

inline constexpr int kTileThreads = 256;
/// For the GPU kernel that keeps a tile of each input in shared memory.
RowTiling tile_for_shared_memory(const RowShape& shape, int element_bytes, int inputs);

/// For the GPU kernel that only sums, down many long lines that lie side by side.
std::optional<RowTiling> tile_for_streaming(const RowShape& shape, int element_bytes);

inline constexpr int kMostHeldLanes = 512;
inline constexpr int kMostClusterBlocks = 8;
/// For the GPU kernel that keeps lines in registers. `inner` is 1. Up to `cluster` blocks may share a line. The
/// caller cuts the slabs, once it knows how many threads a line has.
RowTiling tile_for_registers(const RowShape& shape, int per_thread, bool writes, int cluster);
/// The threads that hold `count` elements: a power of two, or whole warps.
int lanes_to_hold(std::int64_t count, int per_thread);

/// The arrays of one call, which are dense and of one dtype. The output may be the first input.
struct RowJob {
  /// Takes the call's first `inputs` inputs, and its first output if `writes`.
  RowJob(const KernelCall& call, const RowShape& rows, int inputs, bool writes);

  RowShape shape;
  DType dtype;
  std::byte* in[2] = {};
  std::byte* out = nullptr;
  std::span<std::byte> workspace;
  StreamHandle stream;
};

/// What the phases hand on for rows in several parts.
template <class Op>
class RowPartials {
 public:
  using Row = typename Op::Row;
  using Sums = typename Op::Sums;

  RowPartials(Workspace& workspace, std::int64_t rows, std::int64_t parts) : count_(rows) {
    if (parts == 1 || !Op::kSums) return;
    rows_ = workspace.take<Row>(rows);
    surveyed_ = workspace.take<Row>(rows, Op::kSurveys ? parts : 0);
    sums_ = workspace.take<Sums>(rows, parts);
  }

  NDRT_INLINE void put(RowPlace place, const Row& row, const Sums& sums) const {
    sums_[place.part * count_ + place.row] = sums;
    if constexpr (Op::kSurveys) {
      surveyed_[place.part * count_ + place.row] = row;
    } else if constexpr (std::tuple_size_v<Row> > 0) {
      if (place.part == 0) rows_[place.row] = row;
    }
  }

  NDRT_INLINE SummaryOf<Op> get(RowPlace place) const {
    SummaryOf<Op> summary{{}, sums_[place.part * count_ + place.row]};
    if constexpr (Op::kSurveys) {
      summary.row = surveyed_[place.part * count_ + place.row];
    } else if constexpr (std::tuple_size_v<Row> > 0) {
      summary.row = rows_[place.row];
    }
    return summary;
  }

  NDRT_INLINE static SummaryOf<Op> merge([[maybe_unused]] const Op& op, const SummaryOf<Op>& a,
                                         const SummaryOf<Op>& b) {
    if constexpr (Op::kSurveys) {
      return op.merge(a, b);
    } else {
      return {a.row, AddEach{}(a.sums, b.sums)};
    }
  }

  NDRT_INLINE void finish(const Op& op, std::int64_t index, const SummaryOf<Op>& whole) const {
    const Row row = op.finish(whole.row, whole.sums);
    op.save(index, row, whole.sums);
    if constexpr (Op::kWrites) rows_[index] = row;
  }

  NDRT_INLINE const Row& finished(std::int64_t index) const { return rows_[index]; }

 private:
  std::int64_t count_;
  Row* rows_ = nullptr;
  Row* surveyed_ = nullptr;
  Sums* sums_ = nullptr;
};

/// What decides how an op's rows are cut.
struct RowOpTraits {
  int inputs;
  int held_bytes;
  bool writes;
};

/// The most parts that a row may be cut into, whatever the alignment of the arrays.
std::int64_t most_row_parts(Context context, const RowShape& shape, DType dtype, const RowOpTraits& op);

/// The workspace for `Op<Real>` on rows of `dtype`.
template <template <class> class Op>
std::int64_t row_workspace(Context context, const RowShape& shape, DType dtype) {
  if (shape.size() == 0) return 0;
  const std::int64_t parts =
      most_row_parts(context, shape, dtype, {Op<float>::kInputs, Op<float>::kHeldBytes, Op<float>::kWrites});
  return dtype == DType::float64 ? Workspace::bytes_for<RowPartials<Op<double>>>(shape.rows(), parts)
                                 : Workspace::bytes_for<RowPartials<Op<float>>>(shape.rows(), parts);
}

}  // namespace ndrt::detail
