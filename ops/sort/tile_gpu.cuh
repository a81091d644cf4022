#pragma once

// A tile is the part of a line that a block holds in registers. Each warp has a run of it, and each of a thread's
// items is 32 positions after the one before.

#include "ops/engine/prefix_sums.cuh"
#include "ops/sort/ordering.h"

namespace ndrt::detail {

template <class Word>
inline constexpr int kMostItems = 64 / sizeof(Word);
inline constexpr int kMostTileThreads = 512;
template <class Word>
inline constexpr int kLongestTile = kMostTileThreads * kMostItems<Word>;

/// The threads and items with which a block holds `length` elements.
struct TileShape {
  /// With few blocks, a tile is spread over more threads, so that it is done sooner.
  TileShape(std::int64_t length, int most_items, std::int64_t blocks) {
    const std::int64_t wanted = round_up(ceil_div(length, blocks < 256 ? 4 : most_items), kWarpSize);
    threads = static_cast<unsigned>(smaller<std::int64_t>(wanted, kMostTileThreads));
    items = static_cast<int>(ceil_div(length, threads));
  }

  unsigned threads;
  int items;
};

template <class Word>
struct KeyTile {
  /// Calls `body(item)`, unrolled so that the items stay in registers.
  template <class Body>
  __device__ __forceinline__ void for_each_item(const Body& body) const {
#pragma unroll
    for (int item = 0; item < kMostItems<Word>; ++item) {
      if (item < items) body(item);
    }
  }

  __device__ int position(int item) const {
    return static_cast<int>(threadIdx.x / kWarpSize * kWarpSize * items + threadIdx.x % kWarpSize) +
           item * kWarpSize;
  }

  /// Positions from `count` on get the highest key. They are last already, so a stable sort leaves them there.
  template <class Stored>
  __device__ __forceinline__ void read(const Stored* from, int count) {
    const int left = smaller(count - position(0), items * kWarpSize);
    from += position(0);
#pragma unroll
    for (int item = 0; item < kMostItems<Word>; ++item)
      keys[item] = item * kWarpSize < left ? from[item * kWarpSize] : ~Word{0};
  }

  /// As `read`, for the keys of the elements from offset `first` on.
  __device__ __forceinline__ void encode(const Ordering<Word>& job, std::int64_t first, int count) {
    job.visit_width([&](auto stored) { read(static_cast<const decltype(stored)*>(job.elements) + first, count); });
    const int left = count - position(0);
    const auto turn = [&](const auto& to_key) {
      for_each_item([&](int item) { keys[item] = item * kWarpSize < left ? to_key(keys[item]) : ~Word{0}; });
    };
    if (job.code.is_float()) return turn([&](Word bits) { return job.code.encode_float(bits); });
    turn([&](Word bits) { return job.code.encode_integer(bits); });
  }

  int items;
  Word keys[kMostItems<Word>];
};

/// Cuts each long line into chunks of whole tiles, with a block for each.
template <class Word>
struct Chunks {
  static constexpr int kThreads = kDigits;
  static constexpr int kTile = kThreads * kMostItems<Word>;

  explicit Chunks(const Ordering<Word>& job)
      : length(round_up(ceil_div(job.length, smaller<std::int64_t>(ceil_div(2048, job.lines), 1024)), kTile)),
        per_line(static_cast<unsigned>(ceil_div(job.length, length))) {}

  LaunchShape launch_shape(const Ordering<Word>& job) const {
    return {static_cast<unsigned>(job.lines * per_line), kThreads};
  }

  __device__ std::int64_t line() const { return blockIdx.x / per_line; }
  __device__ unsigned chunk() const { return blockIdx.x % per_line; }

  /// Calls `body(tile, start, count)` for each tile of this block's chunk. `start` is a position in the line.
  template <class Body>
  __device__ __forceinline__ void for_each_tile(const Ordering<Word>& job, const Body& body) const {
    const std::int64_t first = line() * job.length;
    const std::int64_t end = smaller(job.length, (chunk() + 1) * length);
    for (std::int64_t start = chunk() * length; start < end; start += kTile) {
      const auto count = static_cast<int>(smaller<std::int64_t>(kTile, end - start));
      KeyTile<Word> tile{kMostItems<Word>};
      tile.encode(job, first + start, count);
      body(tile, start, count);
    }
  }

  std::int64_t length;
  unsigned per_line;
};

}  // namespace ndrt::detail
