#include "runtime/internal/tile.h"

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>

#include "runtime/internal/host_copy.h"
#include "runtime/strided/tile_simd.h"

namespace ndrt::detail {
namespace {

template <class Word>
void copy_words(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows,
                decltype(&transpose_squares) transpose = transpose_squares) {
  if (to.column_stride != 1 && to.row_stride == 1) {
    const auto turned = [](const Tile& tile) {
      return Tile{tile.data, tile.dtype, tile.row_stride, tile.column_stride};
    };
    return copy_words<Word>(turned(to), turned(from), rows, columns, transpose_squares_out);
  }
  auto* out = reinterpret_cast<Word*>(to.data);
  const auto* in = reinterpret_cast<const Word*>(from.data);
  const auto copy_singly = [&, to, from](std::int64_t first_column, std::int64_t first_row, std::int64_t end_row) {
    for (std::int64_t row = first_row; row < end_row; ++row) {
      for (std::int64_t column = first_column; column < columns; ++column) {
        out[row * to.row_stride + column * to.column_stride] =
            in[row * from.row_stride + column * from.column_stride];
      }
    }
  };
  if (to.column_stride == 1 && from.column_stride == 1 && columns >= 8) {
    for (std::int64_t row = 0; row < rows; ++row) {
      copy_bytes(out + row * to.row_stride, in + row * from.row_stride, columns * std::int64_t{sizeof(Word)});
    }
    return;
  }
  if (to.column_stride == 1 && from.column_stride == 0) {
    return vectorized([=] {
      for (std::int64_t row = 0; row < rows; ++row)
        std::fill_n(out + row * to.row_stride, columns, Word{in[row * from.row_stride]});
    });
  }
  if (to.column_stride == 1 && from.column_stride == -1) {
    // The CPU cannot foresee a walk that goes back along each row, unless the rows are very short or long.
    const std::int64_t bytes = columns * std::int64_t{sizeof(Word)};
    const std::int64_t ahead = bytes >= 128 && bytes <= 4096 ? ceil_div(4096, bytes) : rows;
    return vectorized([=] {
      for (std::int64_t row = 0; row < rows; ++row) {
        const Word* end = in + row * from.row_stride + 1;
        if (row + ahead < rows) prefetch(end - columns + ahead * from.row_stride, bytes);
        std::reverse_copy(end - columns, end, out + row * to.row_stride);
      }
    });
  }
  if (to.column_stride != 1 || from.row_stride != 1) return copy_singly(0, 0, rows);
  constexpr std::int64_t kEdge = 16 / sizeof(Word);
  const std::int64_t square_columns = columns / kEdge * kEdge;
  const std::int64_t square_rows = rows / kEdge * kEdge;
  transpose(to, from, square_columns, square_rows);
  copy_singly(square_columns, 0, square_rows);
  copy_singly(0, square_rows, rows);
}

template <class To, class From>
void convert_elements(const Tile& to, const Tile& from, std::int64_t count) {
  const bool has_float16 = to.dtype == DType::float16 || from.dtype == DType::float16;
  const std::int64_t done = has_float16 ? convert_float16_vectors(to, from, count) : 0;
  vectorized([out = reinterpret_cast<To*>(to.data), in = reinterpret_cast<const From*>(from.data), done, count] {
    for (std::int64_t i = done; i < count; ++i) out[i] = To(in[i]);
  });
}

template <class Half>
void convert_tile(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows) {
  alignas(64) std::byte buffer[kTileElements * sizeof(Half)];
  const bool widening = to.dtype == DType::float32;
  const Tile& halves = widening ? from : to;
  const bool dense = halves.column_stride == 1 && (rows == 1 || halves.row_stride == columns);
  const Tile staged = dense ? halves : Tile{buffer, halves.dtype, 1, columns};
  if (widening) {
    if (!dense) copy_words<std::uint16_t>(staged, from, columns, rows);
    convert_elements<float, Half>(to, staged, columns * rows);
  } else {
    convert_elements<Half, float>(staged, from, columns * rows);
    if (!dense) copy_words<std::uint16_t>(to, staged, columns, rows);
  }
}

}  // namespace

void copy_tile(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows) {
  if (to.dtype != from.dtype) {
    const bool ieee = to.dtype == DType::float16 || from.dtype == DType::float16;
    return ieee ? convert_tile<float16>(to, from, columns, rows) : convert_tile<bfloat16>(to, from, columns, rows);
  }
  visit_word(to.dtype, [&]<class Word>(Word) { copy_words<Word>(to, from, columns, rows); });
}

}  // namespace ndrt::detail
