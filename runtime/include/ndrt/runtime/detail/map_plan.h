#pragma once

// How the GPU's elementwise kernels walk their operands. A packet is the elements that one thread computes at once.

#include <ndrt/runtime/detail/gpu_plan.h>

namespace ndrt::detail {

inline constexpr int kMapThreads = 256;

/// How a thread gets its packet of an input.
enum class Access {
  number,    ///< It is the kernel's argument.
  packet,    ///< In one aligned load.
  gathered,  ///< An element at a time.
  staged,    ///< From a tile in shared memory.
};

/// Tiles of axes 0 and 1, which are the columns and the rows of the output. Each row of a tile is moved back to
/// start at an aligned address, since a write to part of a 32-byte sector costs more than to all of it.
struct MapTiling {
  /// Element (column, row) of a staged input is at `column * pitch + row`, with `gap` more after each packet of
  /// columns. The pitch keeps the alignment that the columns have in the array. The gap spreads them over the
  /// banks.
  struct Stage {
    std::int32_t start;  ///< In shared memory. All of these count the input's elements.
    std::int32_t pitch;
    std::int32_t gap;
    std::int32_t step;  ///< From a column to the one `columns_at_once` after it.
    /// A whole packet may be read at this many offsets, from the lowest of the array.
    std::uint32_t packet_starts;
    std::int32_t lowest;
  };

  std::int32_t columns;
  std::int32_t rows;
  std::int32_t lane_bits;  ///< 2 to the power of this many threads share a row. Their other rows have its skew.
  std::int32_t most_skew;  ///< How many columns a row may be moved back. One less than a power of 2.
  Divisor packets_in_column;
  std::int32_t columns_at_once;  ///< While staging.
  /// Blocks count through a band's tiles along a row, then down the rows, then through the bands.
  Divisor band_width;
  Divisor band_height;
  Divisor bands;
  std::uint32_t shared_bytes;
  Stage stages[kMaxOperands];
};

struct MapPlan : GpuPlan {
  Access access[kMaxOperands];
  std::uint32_t row_starts;  ///< Bit i is set if i is a multiple of the length of a row.
  MapTiling tiling;
};

enum class MapKernel {
  general,  ///< An element at a time.
  packets,  ///< The output is written in aligned packets.
  tiles,    ///< Some input is transposed. `size` counts tiles.
};

using MapLauncher = void (*)(const void* closure, MapKernel kernel, const MapPlan& piece);

/// Cuts `plan` into pieces, and picks a kernel for each. A `packet_length` of 1 allows only the general kernel.
NDRT_API void split_map_for_gpu(const Plan& plan, int packet_length, MapLauncher launcher, const void* closure);

}  // namespace ndrt::detail
