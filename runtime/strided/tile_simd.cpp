// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/strided/tile_simd.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <cstring>

#include "runtime/internal/tile.h"

HWY_BEFORE_NAMESPACE();
namespace ndrt::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Word>
HWY_INLINE void transpose_square(Word* to, std::int64_t to_stride, const Word* from, std::int64_t from_stride) {
  constexpr std::int64_t kEdge = 16 / sizeof(Word);
#if HWY_TARGET == HWY_SCALAR || HWY_HAVE_SCALABLE || (HWY_TARGET & (HWY_SVE_256 | HWY_SVE2_128))
  for (std::int64_t i = 0; i < kEdge; ++i) {
    for (std::int64_t j = 0; j < kEdge; ++j) to[i * to_stride + j] = from[j * from_stride + i];
  }
#else
  const hn::Full128<Word> tag;
  hn::Vec128<Word> rows[kEdge];
  hn::Vec128<Word> mixed[kEdge];
  for (std::int64_t i = 0; i < kEdge; ++i) rows[i] = hn::LoadU(tag, from + i * from_stride);
  // Interleaving the upper half of the rows with the lower, log2(edge) times over, turns the square.
#pragma GCC unroll 4
  for (std::int64_t round = 1; round < kEdge; round *= 2) {
    for (std::int64_t i = 0; i < kEdge / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(tag, rows[i], rows[i + kEdge / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(tag, rows[i], rows[i + kEdge / 2]);
    }
    for (std::int64_t i = 0; i < kEdge; ++i) rows[i] = mixed[i];
  }
  for (std::int64_t i = 0; i < kEdge; ++i) hn::StoreU(rows[i], tag, to + i * to_stride);
#endif
}

template <class Word>
void transpose_words(Tile to, Tile from, std::int64_t columns, std::int64_t rows) {
  constexpr std::int64_t kEdge = 16 / sizeof(Word);
  constexpr std::int64_t kColumnsAhead = kEdge > 8 ? kEdge : 8;
  for (std::int64_t column = 0; column < columns; column += kEdge) {
    for (std::int64_t row = 0; row < rows; row += kEdge) {
      // Columns are too short for the CPU to fetch ahead by itself.
      for (std::int64_t i = 0; row % (4 * kEdge) == 0 && i < kEdge; ++i) {
        prefetch(from.data, 1,
                 ((column + kColumnsAhead + i) * from.column_stride + row) * std::int64_t{sizeof(Word)});
      }
      transpose_square(reinterpret_cast<Word*>(to.data) + row * to.row_stride + column, to.row_stride,
                       reinterpret_cast<const Word*>(from.data) + column * from.column_stride + row,
                       from.column_stride);
    }
  }
}

void transpose_any(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows) {
  visit_word(to.dtype, [&]<class Word>(Word) { transpose_words<Word>(to, from, columns, rows); });
}

constexpr std::int64_t kLineBytes = 64;
constexpr std::int64_t kRowsAhead = 8;

/// The bytes of a row that fill whole cache lines. Those at its ends share their lines with other tiles.
struct WholeLines {
  WholeLines(const std::byte* row, std::int64_t bytes)
      : begin(std::min<std::int64_t>(bytes, -reinterpret_cast<std::uintptr_t>(row) % kLineBytes)),
        end(begin + (bytes - begin) / kLineBytes * kLineBytes) {}

  std::int64_t begin;
  std::int64_t end;
};

void stream_rows(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows) {
  const hn::CappedTag<std::uint8_t, kLineBytes> tag;
  const std::int64_t width = itemsize(to.dtype);
  const std::int64_t bytes = columns * width;
  for (std::int64_t row = 0; row < rows; ++row) {
    std::byte* out = to.data + row * to.row_stride * width;
    const std::byte* in = from.data + row * from.row_stride * width;
    if (row + kRowsAhead < rows) {
      const std::byte* ahead = out + kRowsAhead * to.row_stride * width;
      const WholeLines lines(ahead, bytes);
      prefetch(ahead, lines.begin);
      prefetch(ahead + lines.end, bytes - lines.end);
    }
    const WholeLines lines(out, bytes);
    if (lines.begin != 0) std::memcpy(out, in, lines.begin);
    for (std::int64_t i = lines.begin; i < lines.end; i += static_cast<std::int64_t>(hn::Lanes(tag))) {
      hn::Stream(hn::LoadU(tag, reinterpret_cast<const std::uint8_t*>(in + i)), tag,
                 reinterpret_cast<std::uint8_t*>(out + i));
    }
    if (lines.end != bytes) std::memcpy(out + lines.end, in + lines.end, bytes - lines.end);
  }
  // Other threads may otherwise see these stores late.
  hwy::FlushStream();
}

}  // namespace
}  // namespace ndrt::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndrt::detail {

HWY_EXPORT(transpose_any);
HWY_EXPORT(stream_rows);

void transpose_squares(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows) {
  HWY_DYNAMIC_DISPATCH(transpose_any)(to, from, columns, rows);
}

void copy_past_cache(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows) {
  HWY_DYNAMIC_DISPATCH(stream_rows)(to, from, columns, rows);
}

}  // namespace ndrt::detail
#endif
