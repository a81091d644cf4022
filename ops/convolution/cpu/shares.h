#pragma once

// How an inference kernel shares a call among threads, in one parallel region. A thread takes a range of the pixels
// and a range of the strips. No sum is shared, so a result's bits do not depend on the threads.

#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/execution.h>

#include <algorithm>

#include "ops/convolution/cpu/layer.h"
#include "ops/convolution/cpu/scratch.h"

namespace ndrt::detail::direct {

struct Range {
  std::int64_t size() const { return end - begin; }
  /// One of `parts` pieces of nearly one size.
  Range part(std::int64_t index, std::int64_t parts) const {
    const auto start = [&](std::int64_t i) { return begin + size() / parts * i + std::min(i, size() % parts); };
    return {start(index), start(index + 1)};
  }

  std::int64_t begin;
  std::int64_t end;
};

/// Estimates of a thread's time, in cycles.
struct Costs {
  double product;  ///< For each pixel and strip.
  double pixel;    ///< For each of its pixels, if other threads have other strips of them.
  double strip;    ///< For each of its strips.
};

class Shares {
 public:
  Shares(std::int64_t pixels, std::int64_t strips, const Costs& costs) : pixels_{0, pixels}, strips_{0, strips} {
    const std::int64_t threads = num_threads();
    // The whole team is woken, however few have work, and the results end up in other caches.
    const auto region_cycles = static_cast<double>(10000 + 500 * threads);
    const auto cycles = [&](std::int64_t down, std::int64_t across) {
      const auto rows = static_cast<double>(ceil_div(pixels, down));
      const auto columns = static_cast<double>(ceil_div(strips, across));
      return rows * columns * costs.product + (across > 1 ? rows * costs.pixel : 0) + columns * costs.strip +
             (down * across > 1 ? region_cycles : 0);
    };
    double least = cycles(1, 1);
    for (std::int64_t across = 1; across <= std::min(threads, strips); ++across) {
      const std::int64_t down = std::min(threads / across, pixels);
      if (cycles(down, across) >= least) continue;
      least = cycles(down, across);
      down_ = down;
      across_ = across;
    }
  }

  std::int64_t most_pixels() const { return ceil_div(pixels_.end, down_); }

  /// Calls `body(pixels, strips, memory)` for each share, with `bytes` of memory of its own.
  template <class Body>
  void run(std::int64_t bytes, const Body& body) const {
    // With few sizes, a thread gets the lines that it had in the last call, which are still in its cache.
    const std::int64_t slot = round_up(bytes, 256 << 10);
    const Scratch scratch(down_ * across_ * slot);
    parallel_for(down_ * across_, 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i)
        body(pixels_.part(i / across_, down_), strips_.part(i % across_, across_), scratch.at<std::byte>(i * slot));
    });
  }

 private:
  Range pixels_;
  Range strips_;
  std::int64_t down_ = 1;
  std::int64_t across_ = 1;
};

/// Calls `body(image, row, columns)` for each row that a range of the pixels of `images` meets.
template <class Body>
void for_each_row(const Images& images, Range pixels, const Body& body) {
  std::int64_t column = pixels.begin % images.width;
  std::int64_t row = pixels.begin / images.width % images.height;
  std::int64_t image = pixels.begin / images.width / images.height;
  for (std::int64_t left = pixels.size(); left > 0; column = 0) {
    const std::int64_t count = std::min(left, images.width - column);
    body(image, row, Range{column, column + count});
    left -= count;
    if (++row < images.height) continue;
    row = 0;
    ++image;
  }
}

/// The results along an axis whose windows reach no padding.
inline Range inner_results(const Layer& layer, int axis, std::int64_t extent) {
  const std::int64_t last = extent - 1 + layer.pad[axis] - (layer.kernel[axis] - 1) * layer.dilate[axis];
  const std::int64_t begin = ceil_div(layer.pad[axis], layer.stride[axis]);
  return {begin, std::max(begin, last < 0 ? 0 : last / layer.stride[axis] + 1)};
}

/// The part of `range` that is in `bounds`. An empty one still lies within `range`.
inline Range clamped(Range bounds, Range range) {
  return {std::clamp(bounds.begin, range.begin, range.end), std::clamp(bounds.end, range.begin, range.end)};
}

}  // namespace ndrt::detail::direct
