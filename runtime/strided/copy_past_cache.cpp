// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/strided/copy_past_cache.cpp"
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
  namespace hn = hwy::HWY_NAMESPACE;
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

HWY_EXPORT(stream_rows);

void copy_past_cache(const Tile& to, const Tile& from, std::int64_t columns, std::int64_t rows) {
  HWY_DYNAMIC_DISPATCH(stream_rows)(to, from, columns, rows);
}

}  // namespace ndrt::detail
#endif
