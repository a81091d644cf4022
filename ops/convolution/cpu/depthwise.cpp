// A convolution with one filter for each channel. A tile is some pixels of a row, and leaves out the taps that fall
// on the padding, so nothing is copied.

#include "ops/convolution/cpu/shares.h"
#include "ops/convolution/cpu/tiles.h"

namespace ndrt::detail::direct {
namespace {

/// Neighbouring results that have the same taps.
struct Stretch {
  const float* in;        ///< The first pixel's first tap.
  const float* residual;  ///< Or null.
  float* out;
  std::int64_t first_tap;
  Pair taps;
};

/// One tile, over the strip that starts at `lane`. Only a ragged one has fewer than all lanes in its last vector.
template <class Lanes, int Rows, int Vectors, bool Ragged>
void add_up_taps(const Job& job, const Stretch& stretch, std::int64_t lane, int last) {
  const Layer& layer = job.layer;
  const std::int64_t pixel_step = layer.stride[1] * job.x.column_stride;
  Lanes sums[Rows][Vectors];
  for_each_sum(sums, [](Lanes& sum, int, int) { sum.clear(); });
  const float* const strip = layer.weights + lane * layer.taps() + stretch.first_tap * kStripWidth<Lanes>;
  for (std::int64_t i = 0; i < stretch.taps[0]; ++i) {
    const float* weights = strip + i * layer.kernel[1] * kStripWidth<Lanes>;
    const float* in = stretch.in + lane + i * layer.dilate[0] * job.x.row_stride;
    for (std::int64_t j = 0; j < stretch.taps[1]; ++j) {
      Lanes factors[Vectors];
#pragma GCC unroll 2
      for (int v = 0; v < Vectors; ++v) factors[v].load(weights + std::int64_t{v} * Lanes::kCount);
      for_each_sum(sums, [&](Lanes& sum, int pixel, std::int64_t v) {
        Lanes values;
        const float* const from = in + pixel * pixel_step + v * Lanes::kCount;
        Ragged&& v == Vectors - 1 ? values.load_first(from, last) : values.load(from);
        sum.add_product(values, factors[v]);
      });
      weights += kStripWidth<Lanes>;
      in += layer.dilate[1] * job.x.column_stride;
    }
  }
  TileEnd(layer, lane, last)
      .write(
          sums, stretch.residual != nullptr,
          [&](int i) { return stretch.residual + i * job.residual.column_stride + lane; },
          [&](int i) { return stretch.out + i * job.out.column_stride + lane; });
}

template <class Lanes, int Rows, int>
struct Tiles {
  static void run(const Job& given, const Stretch& row, int first, int tiles) {
    Lanes::run([&] {
      const Job job = given;
      const std::int64_t channels = job.layer.filters;
      for (std::int64_t left = first; left < first + tiles * Rows; left += Rows) {
        Stretch stretch = row;
        stretch.in += left * job.layer.stride[1] * job.x.column_stride;
        stretch.residual += left * job.residual.column_stride;
        stretch.out += left * job.out.column_stride;
        std::int64_t lane = 0;
        for (; lane + kStripWidth<Lanes> <= channels; lane += kStripWidth<Lanes>)
          add_up_taps<Lanes, Rows, 2, false>(job, stretch, lane, Lanes::kCount);
        const auto rest = static_cast<int>(channels - lane);
        if (rest > Lanes::kCount) {
          add_up_taps<Lanes, Rows, 2, true>(job, stretch, lane, rest - Lanes::kCount);
        } else if (rest > 0) {
          add_up_taps<Lanes, Rows, 1, true>(job, stretch, lane, rest);
        }
      }
    });
  }
};

/// The taps of a result along an axis that fall inside the image.
Range taps_inside(const Layer& layer, int axis, std::int64_t result, std::int64_t extent) {
  const std::int64_t start = result * layer.stride[axis] - layer.pad[axis];
  Range taps{0, layer.kernel[axis]};
  while (taps.size() > 0 && start + taps.begin * layer.dilate[axis] < 0) ++taps.begin;
  while (taps.size() > 0 && start + (taps.end - 1) * layer.dilate[axis] >= extent) --taps.end;
  return taps;
}

template <class Lanes>
void convolve_row(const Job& job, std::int64_t image, std::int64_t row, Range columns, Range inner) {
  constexpr std::int64_t kLongest = 6 << 10;
  const Layer& layer = job.layer;
  const Range down = taps_inside(layer, 0, row, job.x.height);
  const std::int64_t top = row * layer.stride[0] - layer.pad[0] + down.begin * layer.dilate[0];
  for (std::int64_t column = columns.begin; column < columns.end;) {
    const Range across = taps_inside(layer, 1, column, job.x.width);
    const std::int64_t left = column * layer.stride[1] - layer.pad[1] + across.begin * layer.dilate[1];
    const Stretch stretch{job.x.data + job.x.offset(image, top, left),
                          job.residual.data + job.residual.offset(image, row, column),
                          job.out.data + job.out.offset(image, row, column),
                          down.begin * layer.kernel[1] + across.begin,
                          {down.size(), across.size()}};
    const bool is_inner = column >= inner.begin && column < inner.end;
    const std::int64_t count = is_inner ? std::min(kLongest, inner.end - column) : 1;
    RowTiles(static_cast<int>(count)).for_each_height([&](int first, int rows, int tiles) {
      kKernelTable<Tiles, Lanes, 1>[rows - 1][0](job, stretch, first, tiles);
    });
    column += count;
  }
}

}  // namespace

void convolve_depthwise(const Job& job) {
  const Layer& layer = job.layer;
  const Range inner = inner_results(layer, 1, job.x.width);
  // Threads take whole pixels, whose channels are neighbours in memory.
  const Shares shares(job.pixels(), 1, {.product = static_cast<double>(layer.strips() * (4 * layer.taps() + 8))});
  with_lanes([&]<class Lanes>() {
    shares.run(0, [&](Range pixels, Range, std::byte*) {
      for_each_row(job.out, pixels, [&](std::int64_t image, std::int64_t row, Range columns) {
        convolve_row<Lanes>(job, image, row, columns, clamped(inner, columns));
      });
    });
  });
}

}  // namespace ndrt::detail::direct
