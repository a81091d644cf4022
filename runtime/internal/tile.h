#pragma once

#include <ndrt/runtime/dtype.h>

#include <cstddef>
#include <cstdint>

namespace ndrt::detail {

/// A rectangle of elements in host memory. Strides count elements.
struct Tile {
  std::byte* data;
  DType dtype;
  std::int64_t column_stride;
  std::int64_t row_stride;
};

/// The most elements that copy_tile converts at once.
inline constexpr std::int64_t kTileElements = 16384;

/// Copies `rows` rows of `columns` elements. The dtypes are equal, or one is a half type and the other a
/// dense float32 tile.
void copy_tile(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows);

/// copy_tile from a tile with dense columns to one with dense rows, in whole squares of 16 bytes a side.
void transpose_squares(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows);

/// copy_tile between dense rows of one dtype, which neither reads the destination nor keeps it in the cache.
void copy_past_cache(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows);

/// Calls `visitor(Word{})` with the unsigned type as wide as `dtype`, which is all that a copy needs to know.
template <class Visitor>
void visit_word(DType dtype, const Visitor& visitor) {
  switch (itemsize(dtype)) {
    case 1: return visitor(std::uint8_t{});
    case 2: return visitor(std::uint16_t{});
    case 4: return visitor(std::uint32_t{});
    default: return visitor(std::uint64_t{});
  }
}

}  // namespace ndrt::detail
