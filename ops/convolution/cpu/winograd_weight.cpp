// The weight's gradient by Winograd's method. For each of the 36 planes, the transformed patches of x and of y's
// gradient give a sum for each channel and filter, and the planes of sums give the nine taps.
// A *task* has a square of the channels and filters, and a part of the images. All that it works on stays in one
// core's cache. The tasks depend on the shape alone, and so do the result's bits.

#include "ops/convolution/cpu/shares.h"
#include "ops/convolution/cpu/tiles.h"
#include "ops/convolution/winograd_passes.h"
#include "ops/convolution/winograd_transforms.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail::direct {
namespace {

using namespace winograd;

constexpr std::int64_t kSquare = 64;   ///< The channels of a task, and its filters.
constexpr std::int64_t kPatches = 32;  ///< Those that are multiplied at a time.
// A further cache line spreads the planes over the cache. It also ends what a last tile reads past the channels.
constexpr std::int64_t kPatchesPlane = kPatches * kSquare + 16;
constexpr std::int64_t kSumsPlane = round_up(kSquare, kTileRows) * kSquare + 16;

struct Plan {
  explicit Plan(const ConvolutionShape& shape)
      : sizes(ConvolutionPass::weight, shape),
        band_rows(std::min(sizes.grid[0], ceil_div(2 * kPatches, sizes.grid[1]))),
        bands_of_image(ceil_div(sizes.grid[0], band_rows)),
        bands(shape.batch * bands_of_image),
        squares(ceil_div(shape.channels, kSquare) * ceil_div(shape.filters, kSquare)) {
    constexpr std::int64_t kTasks = 64;
    const std::int64_t patches = shape.batch * sizes.patches_of_image();
    parts = std::max<std::int64_t>(1, std::min({kTasks / squares, patches / (4 * kPatches), bands}));
  }

  /// Of a band of x, with the channels last. One of y has fewer.
  std::int64_t band_floats() const { return (4 * band_rows + 2) * (sizes.result[1] + 2) * kSquare; }
  std::int64_t thread_floats() const {
    return kPlanes * (2 * kPatchesPlane + kSumsPlane) + 2 * band_floats() + kSquare;
  }

  Correlation sizes;
  std::int64_t band_rows;  ///< A *band* is this many rows of an image's patches.
  std::int64_t bands_of_image;
  std::int64_t bands;
  std::int64_t squares;
  std::int64_t parts;
};

/// Some rows of some channels of an image, copied with the channels last.
struct Band {
  void copy(const ArrayView& images, std::int64_t image, Range channels, Range wanted_rows) {
    const Shape& strides = images.strides();
    rows = clamped({0, images.shape()[2]}, wanted_rows);
    width = images.shape()[3];
    float* const first =
        floats_of(images) + image * strides[0] + channels.begin * strides[1] + rows.begin * strides[2];
    const std::int64_t pixel_step = width > 1 ? strides[3] : strides[2];
    copy_tile({reinterpret_cast<std::byte*>(pixels), DType::float32, 1, kSquare},
              {reinterpret_cast<std::byte*>(first), DType::float32, strides[1], pixel_step}, channels.size(),
              rows.size() * width);
  }

  const float* at(std::int64_t row, std::int64_t column) const {
    const bool is_inside = row >= rows.begin && row < rows.end && column >= 0 && column < width;
    return is_inside ? pixels + ((row - rows.begin) * width + column) * kSquare : zeros;
  }

  float* pixels;
  const float* zeros;
  Range rows = {};
  std::int64_t width = 0;
};

/// One thread's memory. Lanes past a task's channels and filters hold leftovers, whose sums nobody reads.
template <class Lanes>
class Worker {
 public:
  Worker(const Plan& plan, const ConvolutionOperands& operands, float* memory)
      : plan_(plan),
        operands_(operands),
        inputs_(memory),
        gradients_(inputs_ + kPlanes * kPatchesPlane),
        sums_(gradients_ + kPlanes * kPatchesPlane),
        x_{sums_ + kPlanes * kSumsPlane + kSquare, sums_ + kPlanes * kSumsPlane},
        y_{x_.pixels + plan.band_floats(), x_.zeros} {
    std::fill_n(memory, plan.thread_floats(), 0.0F);
  }

  /// `out` is laid out as the weight is.
  void run(Range channels, Range filters, Range bands, float* out) {
    const Correlation& sizes = plan_.sizes;
    channels_ = channels;
    filters_ = filters;
    adds_ = false;
    for (std::int64_t band = bands.begin; band < bands.end; ++band) {
      const std::int64_t image = band / plan_.bands_of_image;
      const std::int64_t top = band % plan_.bands_of_image * plan_.band_rows * 4;
      const std::int64_t bottom = std::min(top + 4 * plan_.band_rows, sizes.result[0]);
      x_.copy(*operands_.x, image, channels, {top - sizes.pad[0], bottom + 2 - sizes.pad[0]});
      y_.copy(*operands_.y, image, filters, {top, bottom});
      for (std::int64_t row = top; row < bottom; row += 4) {
        for (std::int64_t column = 0; column < sizes.result[1]; column += 4) {
          transform<kSide, transform_inputs<Lanes>>(x_, row - sizes.pad[0], column - sizes.pad[1], channels.size(),
                                                    inputs_);
          transform<4, spread_to_products<Lanes>>(y_, row, column, filters.size(), gradients_);
          if (++patches_ == kPatches) multiply();
        }
      }
    }
    if (patches_ > 0) multiply();
    write(out);
  }

 private:
  static constexpr int kVectors = kTileVectors<Lanes>;

  template <int Side, auto Transform>
  void transform(const Band& band, std::int64_t top, std::int64_t left, std::int64_t channels,
                 float* planes) const {
    const float* pixels[Side][Side];
    for (int i = 0; i < Side; ++i) {
      for (int j = 0; j < Side; ++j) pixels[i][j] = band.at(top + i, left + j);
    }
    Lanes::run([&pixels, channels, first = planes + patches_ * kSquare] {
      for (std::int64_t c = 0; c < channels; c += Lanes::kCount) {
        transform_square<Lanes, Side, kSide, Transform>(
            [&](Lanes& lanes, int i, int j) { lanes.load(pixels[i][j] + c); },
            [&](int i, const Lanes(&row)[kSide]) {
#pragma GCC unroll 6
              for (int j = 0; j < kSide; ++j) row[j].store(first + (i * kSide + j) * kPatchesPlane + c);
            });
      }
    });
  }

  void multiply() {
    Lanes::run([*this] {
      for (std::int64_t plane = 0; plane < kPlanes; ++plane) {
        for (std::int64_t f = 0; f < filters_.size(); f += std::int64_t{kVectors} * Lanes::kCount) {
          for (std::int64_t c = 0; c < channels_.size(); c += kTileRows) multiply_tile(plane, c, f);
        }
      }
    });
    adds_ = true;
    patches_ = 0;
  }

  void multiply_tile(std::int64_t plane, std::int64_t channel, std::int64_t filter) const {
    float* const totals = sums_ + plane * kSumsPlane + channel * kSquare + filter;
    const float* input = inputs_ + plane * kPatchesPlane + channel;
    const float* gradient = gradients_ + plane * kPatchesPlane + filter;
    Lanes sums[kTileRows][kVectors];
    for_each_sum(sums, [](Lanes& sum, int, int) { sum.clear(); });
#pragma GCC unroll 2
    for (std::int64_t left = patches_; left > 0; --left, input += kSquare, gradient += kSquare) {
      add_term(
          sums, [&](std::int64_t v) { return gradient + v * Lanes::kCount; }, [&](int i) { return input + i; });
    }
    const auto place = [&](std::int64_t i, std::int64_t v) { return totals + i * kSquare + v * Lanes::kCount; };
    if (adds_) {
      for_each_sum(sums, [&](Lanes& sum, int i, int v) {
        Lanes earlier;
        earlier.load(place(i, v));
        sum.add(earlier);
      });
    }
    for_each_sum(sums, [&](const Lanes& sum, int i, int v) { sum.store(place(i, v)); });
  }

  void write(float* out) const {
    const Shape& strides = operands_.weight->strides();
    for (std::int64_t c = 0; c < channels_.size(); ++c) {
      float taps[9][kSquare];
      Lanes::run([&taps, sums = sums_ + c * kSquare, filters = filters_.size()] {
        for (std::int64_t f = 0; f < filters; f += Lanes::kCount) {
          transform_square<Lanes, kSide, 3, collect_taps<Lanes>>(
              [&](Lanes& lanes, int i, int j) { lanes.load(sums + (i * kSide + j) * kSumsPlane + f); },
              [&](int i, const Lanes(&row)[3]) {
                for (int j = 0; j < 3; ++j) row[j].store(&taps[3 * i + j][f]);
              });
        }
      });
      const std::int64_t tap_step = strides[3];
      for (std::int64_t f = 0; f < filters_.size(); ++f) {
        float* const to = out + (filters_.begin + f) * strides[0] + (channels_.begin + c) * strides[1];
        for (std::int64_t tap = 0; tap < 9; ++tap) to[tap * tap_step] = taps[tap][f];
      }
    }
  }

  const Plan& plan_;
  const ConvolutionOperands& operands_;
  float* inputs_;     ///< Planes, by patch and channel.
  float* gradients_;  ///< Planes, by patch and filter.
  float* sums_;       ///< Planes, by channel and filter.
  Band x_;
  Band y_;
  Range channels_ = {};
  Range filters_ = {};
  std::int64_t patches_ = 0;  ///< That wait to be multiplied.
  bool adds_ = false;
};

std::optional<std::int64_t> workspace(ConvolutionPass pass, const ConvolutionShape& shape, DType dtype, Context) {
  if (!pays(pass, shape, dtype, 2 * kPatches)) return std::nullopt;
  // The first part's sums go to the result.
  return (Plan(shape).parts - 1) * shape.filters * shape.channels * 9 * std::int64_t{sizeof(float)};
}

bool run(const KernelCall& call, ConvolutionPass, const ConvolutionShape& shape,
         const ConvolutionOperands& operands) {
  const Plan plan(shape);
  const std::int64_t size = operands.weight->size();
  auto* const result = floats_of(*operands.weight);
  auto* const later_parts = reinterpret_cast<float*>(call.workspace().data());
  const Range tasks{0, plan.parts * plan.squares};
  const std::int64_t threads = std::min<std::int64_t>(num_threads(), tasks.size());
  const std::int64_t bytes = plan.thread_floats() * std::int64_t{sizeof(float)};
  const Scratch scratch(threads * bytes);
  const auto side = [](std::int64_t index, std::int64_t extent) {
    return Range{index * kSquare, std::min((index + 1) * kSquare, extent)};
  };
  with_lanes([&]<class Lanes>() {
    parallel_for(threads, 1, [&](std::int64_t begin, std::int64_t end) {
      Worker<Lanes> worker(plan, operands, scratch.at<float>(begin * bytes));
      const std::int64_t across = ceil_div(shape.channels, kSquare);
      for (std::int64_t task = tasks.part(begin, threads).begin; task < tasks.part(end - 1, threads).end; ++task) {
        const std::int64_t part = task / plan.squares;
        const std::int64_t square = task % plan.squares;
        worker.run(side(square % across, shape.channels), side(square / across, shape.filters),
                   Range{0, plan.bands}.part(part, plan.parts),
                   part == 0 ? result : later_parts + (part - 1) * size);
      }
    });
  });
  parallel_for(plan.parts > 1 ? size : 0, grain_for(plan.parts), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t part = 0; part < plan.parts - 1; ++part) {
      for (std::int64_t i = begin; i < end; ++i) result[i] += later_parts[part * size + i];
    }
  });
  return true;
}

}  // namespace
}  // namespace ndrt::detail::direct

const ndrt::detail::ConvolutionBackend& ndrt::detail::winograd_weight_on_cpu() {
  static constexpr ConvolutionBackend kBackend{direct::workspace, direct::run, true};
  return kBackend;
}
