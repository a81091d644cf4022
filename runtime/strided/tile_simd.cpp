// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/strided/tile_simd.cpp"
#include "runtime/strided/tile_simd.h"

#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace ndrt::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// How many squares of 16 bytes a side are turned at once.
constexpr int kSquares = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 ? 2 : 1;

#if HWY_TARGET == HWY_SCALAR || HWY_HAVE_SCALABLE || (HWY_TARGET & (HWY_SVE_256 | HWY_SVE2_128))
template <int Squares, class Word>
HWY_INLINE void transpose_side_by_side(Word* to, std::int64_t to_stride, const Word* from,
                                       std::int64_t from_stride) {
  constexpr std::int64_t kEdge = 16 / sizeof(Word);
  for (std::int64_t i = 0; i < kEdge; ++i) {
    for (std::int64_t j = 0; j < Squares * kEdge; ++j) to[i * to_stride + j] = from[j * from_stride + i];
  }
}
#else
/// Each 16 bytes of the vector come from `stride` elements further on.
template <class Tag, class Word>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const Word* from, [[maybe_unused]] std::int64_t stride) {
  if constexpr (hn::MaxLanes(Tag{}) * sizeof(Word) == 16) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, hn::LoadU(half, from + stride), hn::LoadU(half, from));
  }
}

/// Turns one or two squares of 16 bytes a side, each in its own half of the vectors.
template <int Squares, class Word>
HWY_INLINE void transpose_side_by_side(Word* to, std::int64_t to_stride, const Word* from,
                                       std::int64_t from_stride) {
  constexpr std::int64_t kEdge = 16 / sizeof(Word);
  const hn::FixedTag<Word, Squares * kEdge> tag;
  hn::Vec<decltype(tag)> rows[kEdge];
  hn::Vec<decltype(tag)> mixed[kEdge];
  for (std::int64_t i = 0; i < kEdge; ++i) rows[i] = load_blocks(tag, from + i * from_stride, kEdge * from_stride);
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
}
#endif

template <int Squares, class Word>
HWY_INLINE void transpose_strip(const Tile& to, const Tile& from, std::int64_t column, std::int64_t rows) {
  constexpr std::int64_t kEdge = 16 / sizeof(Word);
  constexpr std::int64_t kColumnsAhead = std::max<std::int64_t>(Squares * kEdge, 16);
  Word* out = reinterpret_cast<Word*>(to.data) + column;
  const Word* in = reinterpret_cast<const Word*>(from.data) + column * from.column_stride;
  for (std::int64_t row = 0; row < rows; row += kEdge) {
    // Columns are too short for the CPU to fetch ahead by itself.
    for (std::int64_t i = 0; row % (4 * kEdge) == 0 && i < Squares * kEdge; ++i) {
      const std::int64_t ahead =
          ((kColumnsAhead + i) * from.column_stride + row + 4 * kEdge - 1) * std::int64_t{sizeof(Word)};
      prefetch(in, 1, ahead);
    }
    transpose_side_by_side<Squares>(out + row * to.row_stride, to.row_stride, in + row, from.column_stride);
  }
}

template <class Word>
void transpose_words(Tile to, Tile from, std::int64_t columns, std::int64_t rows) {
  constexpr std::int64_t kEdge = 16 / sizeof(Word);
  std::int64_t column = 0;
  for (; column + kSquares * kEdge <= columns; column += kSquares * kEdge)
    transpose_strip<kSquares, Word>(to, from, column, rows);
  if (column < columns) transpose_strip<1, Word>(to, from, column, rows);
}

/// As transpose_words, from the cache to memory, so it finishes a few rows at a time.
template <class Word>
void transpose_words_out(Tile to, Tile from, std::int64_t columns, std::int64_t rows) {
  constexpr std::int64_t kEdge = 16 / sizeof(Word);
  constexpr std::int64_t kAhead = std::max<std::int64_t>(kEdge, 4);
  for (std::int64_t row = 0; row < rows; row += kEdge) {
    Word* out = reinterpret_cast<Word*>(to.data) + row * to.row_stride;
    const Word* in = reinterpret_cast<const Word*>(from.data) + row;
    std::int64_t column = 0;
    for (; column + kSquares * kEdge <= columns; column += kSquares * kEdge) {
      for (std::int64_t i = 0; column % (4 * kEdge) == 0 && i < kEdge; ++i) {
        prefetch_near(out, 1, ((kAhead + i) * to.row_stride + column + 4 * kEdge - 1) * std::int64_t{sizeof(Word)});
      }
      transpose_side_by_side<kSquares>(out + column, to.row_stride, in + column * from.column_stride,
                                       from.column_stride);
    }
    if (column < columns)
      transpose_side_by_side<1>(out + column, to.row_stride, in + column * from.column_stride, from.column_stride);
  }
}

void transpose_any_out(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows) {
  visit_word(to.dtype, [&]<class Word>(Word) { transpose_words_out<Word>(to, from, columns, rows); });
}

/// Only these targets have instructions for it. Highway's own conversions do not round to the nearest value.
std::int64_t convert_vectors([[maybe_unused]] const Tile& to, [[maybe_unused]] const Tile& from,
                             [[maybe_unused]] std::int64_t count) {
  std::int64_t done = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)
  const hn::ScalableTag<float> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> narrow;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(wide));
  const bool widens = to.dtype == DType::float32;
  auto* floats = reinterpret_cast<float*>((widens ? to : from).data);
  auto* halves = reinterpret_cast<hwy::float16_t*>((widens ? from : to).data);
  for (; done + lanes <= count; done += lanes) {
    if (widens) {
      hn::StoreU(hn::PromoteTo(wide, hn::LoadU(narrow, halves + done)), wide, floats + done);
    } else {
      hn::StoreU(hn::DemoteTo(narrow, hn::LoadU(wide, floats + done)), narrow, halves + done);
    }
  }
#endif
  return done;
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
HWY_EXPORT(transpose_any_out);
HWY_EXPORT(convert_vectors);
HWY_EXPORT(stream_rows);

void transpose_squares(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows) {
  HWY_DYNAMIC_DISPATCH(transpose_any)(to, from, columns, rows);
}

void transpose_squares_out(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows) {
  HWY_DYNAMIC_DISPATCH(transpose_any_out)(to, from, columns, rows);
}

std::int64_t convert_float16_vectors(const Tile& to, const Tile& from, std::int64_t count) {
  return HWY_DYNAMIC_DISPATCH(convert_vectors)(to, from, count);
}

void copy_past_cache(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows) {
  HWY_DYNAMIC_DISPATCH(stream_rows)(to, from, columns, rows);
}

}  // namespace ndrt::detail
#endif
