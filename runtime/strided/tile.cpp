#include "runtime/internal/tile.h"

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <cstring>

namespace ndrt::detail {
namespace {

template <class Word>
void copy_words(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows) {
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
      std::memcpy(out + row * to.row_stride, in + row * from.row_stride, columns * sizeof(Word));
    }
    return;
  }
  if (to.column_stride == 1 && from.column_stride == 0) {
    for (std::int64_t row = 0; row < rows; ++row) {
      std::fill_n(out + row * to.row_stride, columns, Word{in[row * from.row_stride]});
    }
    return;
  }
  if (to.column_stride != 1 || from.row_stride != 1) return copy_singly(0, 0, rows);
  constexpr std::int64_t kEdge = 16 / sizeof(Word);
  const std::int64_t square_columns = columns / kEdge * kEdge;
  const std::int64_t square_rows = rows / kEdge * kEdge;
  transpose_squares(to, from, square_columns, square_rows);
  copy_singly(square_columns, 0, square_rows);
  copy_singly(0, square_rows, rows);
}

template <class To, class From>
void convert_elements(void* to, const void* from, std::int64_t count) {
  vectorized([=] {
    for (std::int64_t i = 0; i < count; ++i) static_cast<To*>(to)[i] = To(static_cast<const From*>(from)[i]);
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
    convert_elements<float, Half>(to.data, staged.data, columns * rows);
  } else {
    convert_elements<Half, float>(staged.data, from.data, columns * rows);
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
