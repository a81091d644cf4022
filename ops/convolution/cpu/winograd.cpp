// A 3x3 convolution in *patches* of 4x4 results, each made from 36 products per channel and filter in place of 144.
// Transformed weights are four times as large, so none are kept: they are made from the packed ones, a few at a
// time, in the first-level cache. That takes less time than reading them from memory would.

#include "ops/convolution/cpu/shares.h"
#include "ops/convolution/cpu/tiles.h"
#include "ops/convolution/winograd_transforms.h"

namespace ndrt::detail::direct {
namespace {

using namespace winograd;

/// All but the last, which is infinity.
constexpr float kPoints[5] = {0, kNear, -kNear, kFar, -kFar};
constexpr std::int64_t kChunk = Layer::kChunk;  ///< The channels that are multiplied at a time.
constexpr std::int64_t kLine = 16;
/// More would share the making of the weights better, and leave the second-level cache.
constexpr std::int64_t kBlockPatches = 36;

/// One plane of a chunk: products (+)= inputs times weights.
struct Product {
  float* products;
  const float* inputs;
  const float* weights;
  std::int64_t channels;
  bool adds;
  /// A part of the next chunk's weights, which may have to come from memory. Each two channels of each tile fetch a
  /// further `step` bytes.
  const char* next;
  std::int64_t step;
};

template <class Lanes, int Rows, int Vectors>
struct Tiles {
  static void run(const Product& given, int first, int tiles) {
    Lanes::run([&] {
      constexpr std::int64_t kWidth = std::int64_t{Vectors} * Lanes::kCount;
      const Product product = given;
      // The tiles before `first` are a row taller.
      const char* next = product.next + first / (Rows + 1) * (kChunk / 2) * product.step;
      for (std::int64_t top = first; top < first + tiles * Rows; top += Rows) {
        const auto place = [&](int i, std::int64_t v) {
          return product.products + (top + i) * kWidth + v * Lanes::kCount;
        };
        Lanes sums[Rows][Vectors];
        if (product.adds) {
          for_each_sum(sums, [&](Lanes& sum, int i, int v) { sum.load(place(i, v)); });
        } else {
          for_each_sum(sums, [](Lanes& sum, int, int) { sum.clear(); });
        }
        const float* weights = product.weights;
        const float* inputs = product.inputs + top * kChunk;
        const float* ahead = inputs + kTileRows * kChunk;
        const auto add_channels = [&]<int Count>() {
#pragma GCC unroll 4
          for (int k = 0; k < Count; ++k, ++inputs, weights += kWidth) {
            add_term(
                sums, [&](std::int64_t v) { return weights + v * Lanes::kCount; },
                [&](int i) { return inputs + i * kChunk; });
          }
        };
        std::int64_t left = product.channels;
        for (; left >= 4; left -= 4, ahead += std::int64_t{4} * kTileRows) {
          __builtin_prefetch(ahead);
          __builtin_prefetch(ahead + std::int64_t{2} * kTileRows);
          __builtin_prefetch(next, 0, 2);
          __builtin_prefetch(next + product.step, 0, 2);
          next += 2 * product.step;
          add_channels.template operator()<4>();
        }
        for (; left > 0; --left) add_channels.template operator()<1>();
        for_each_sum(sums, [&](const Lanes& sum, int i, int v) { sum.store(place(i, v)); });
      }
    });
  }
};

Images patch_grid(const Images& out) {
  return {.height = ceil_div(out.height, 4), .width = ceil_div(out.width, 4)};
}

/// One thread's part of a job.
template <class Lanes>
class Share {
 public:
  static std::int64_t bytes_for(const Layer& layer, std::int64_t patches) {
    const std::int64_t floats =
        kWeightsSize + round_up(layer.channels, kLine) +
        kPlanes * (plane_size(patches, kWidest) + ceil_div(layer.channels, kChunk) * plane_size(patches, kChunk));
    return floats * std::int64_t{sizeof(float)};
  }

  Share(const Job& job, std::int64_t most_patches, std::byte* memory)
      : job_(job),
        layer_(job.layer),
        weights_(reinterpret_cast<float*>(memory)),
        zeros_(weights_ + kWeightsSize),
        products_(zeros_ + round_up(layer_.channels, kLine)),
        inputs_(products_ + kPlanes * plane_size(most_patches, kWidest)) {
    std::fill_n(zeros_, layer_.channels, 0.0F);
  }

  void run_block(Range patches, Range strips) {
    patches_ = patches;
    input_plane_ = plane_size(patches.size(), kChunk);
    for_each_patch([&](const Patch& patch) { transform_input(patch); });
    for (std::int64_t strip = strips.begin; strip < strips.end; ++strip) {
      // The weights of two strips would not fit the first-level cache.
      const Panel<Lanes> panel(layer_, strip, strip + 1);
      product_plane_ = plane_size(patches.size(), width_of(panel));
      for (std::int64_t channel = 0; channel < layer_.channels; channel += kChunk) {
        const float* const next = channel + kChunk < layer_.channels
                                      ? weights_of(panel.strip, channel + kChunk)
                                      : weights_of(strip + 1 < strips.end ? strip + 1 : strips.begin, 0);
        multiply_chunk(panel, channel, next);
      }
      for_each_patch([&](const Patch& patch) { write_results(panel, patch); });
    }
  }

 private:
  static constexpr std::int64_t kWidest = kStripWidth<Lanes>;
  static constexpr std::int64_t kWeightsPlane = kChunk * kWidest + kLine;
  static constexpr std::int64_t kWeightsSize = kSide * kWeightsPlane;

  struct Patch {
    std::int64_t index;  ///< In the block.
    std::int64_t image;
    std::int64_t top;  ///< Of its results, as is `left`.
    std::int64_t left;
  };

  /// An odd number of lines, so that the planes spread over the cache.
  static std::int64_t plane_size(std::int64_t patches, std::int64_t width) {
    return (ceil_div(patches * width, kLine) | 1) * kLine;
  }
  static std::int64_t width_of(const Panel<Lanes>& panel) { return std::int64_t{panel.vectors} * Lanes::kCount; }

  const float* weights_of(std::int64_t strip, std::int64_t channel) const {
    return layer_.weights + (strip * layer_.terms() + 9 * channel) * kStripWidth<Lanes>;
  }

  template <class Body>
  void for_each_patch(const Body& body) const {
    Lanes::run([&] {
      std::int64_t index = 0;
      for_each_row(patch_grid(job_.out), patches_, [&](std::int64_t image, std::int64_t row, Range columns) {
        for (std::int64_t column = columns.begin; column < columns.end; ++column)
          body(Patch{index++, image, 4 * row, 4 * column});
      });
    });
  }

  void transform_input(const Patch& patch) const {
    const Images x = job_.x;
    const float* pixels[kSide][kSide];
    for (int i = 0; i < kSide; ++i) {
      const std::int64_t h = patch.top - layer_.pad[0] + i;
      for (int j = 0; j < kSide; ++j) {
        const std::int64_t w = patch.left - layer_.pad[1] + j;
        const bool is_inside = h >= 0 && h < x.height && w >= 0 && w < x.width;
        pixels[i][j] = is_inside ? x.data + x.offset(patch.image, h, w) : zeros_;
      }
    }
    const std::int64_t plane = input_plane_;
    const std::int64_t channels = layer_.channels;
    float* const first = inputs_ + patch.index * kChunk;
    const auto transform = [&](std::int64_t channel, const auto& load) {
      Lanes halfway[kSide][kSide];
#pragma GCC unroll 6
      for (int i = 0; i < kSide; ++i) {
        Lanes row[kSide];
#pragma GCC unroll 6
        for (int j = 0; j < kSide; ++j) load(row[j], pixels[i][j] + channel);
        transform_inputs(row, halfway[i]);
      }
      float* const to = first + channel / kChunk * kPlanes * plane + channel % kChunk;
#pragma GCC unroll 1
      for (int j = 0; j < kSide; ++j) {
        Lanes column[kSide];
        Lanes done[kSide];
#pragma GCC unroll 6
        for (int i = 0; i < kSide; ++i) column[i].values = halfway[i][j].values;
        transform_inputs(column, done);
#pragma GCC unroll 6
        for (int i = 0; i < kSide; ++i) done[i].store(to + (i * kSide + j) * plane);
      }
    };
    std::int64_t channel = 0;
    for (; channel + Lanes::kCount <= channels; channel += Lanes::kCount)
      transform(channel, [](Lanes& lanes, const float* from) { lanes.load(from); });
    const auto rest = static_cast<int>(channels - channel);
    if (rest > 0) transform(channel, [rest](Lanes& lanes, const float* from) { lanes.load_first(from, rest); });
  }

  /// Makes the weights of one row of the planes.
  void transform_weights(const Panel<Lanes>& panel, std::int64_t channel, std::int64_t channels, int row) const {
    Lanes::run([&] {
      const std::int64_t tap_stride = channels * kStripWidth<Lanes>;
      const int vectors = panel.vectors;
      const auto transform = [&](const auto& evaluate) {
        const float* from = weights_of(panel.strip, channel);
        float* to = weights_;
        for (std::int64_t c = channels; c > 0; --c, from += kStripWidth<Lanes>) {
#pragma GCC unroll 2
          for (std::int64_t v = 0; v < 2; ++v, to += Lanes::kCount) {
            if (v == vectors) break;
            Lanes taps[3];
            Lanes done[kSide];
#pragma GCC unroll 3
            for (int j = 0; j < 3; ++j) evaluate(taps[j], from + v * Lanes::kCount + j * tap_stride);
            transform_taps(taps, done);
#pragma GCC unroll 6
            for (int j = 0; j < kSide; ++j) done[j].store(to + j * kWeightsPlane);
          }
        }
      };
      if (row == 0 || row == kSide - 1) {
        const std::int64_t skipped = row == 0 ? 0 : 6 * tap_stride;
        return transform([&](Lanes& value, const float* from) { value.load(from + skipped); });
      }
      Lanes point;
      point.fill(&kPoints[row]);
      transform([&](Lanes& value, const float* from) {
        Lanes middle;
        Lanes bottom;
        value.load(from);
        middle.load(from + 3 * tap_stride);
        bottom.load(from + 6 * tap_stride);
        middle.add_product(point, bottom);
        value.add_product(point, middle);
      });
    });
  }

  void multiply_chunk(const Panel<Lanes>& panel, std::int64_t channel, const float* next) const {
    const std::int64_t channels = layer_.chunk_size(channel);
    const bool is_large = layer_.channels * layer_.filters > 4096;
    const RowTiles tiles(static_cast<int>(patches_.size()));
    const std::int64_t step = is_large ? ceil_div(int{sizeof(Lanes)}, tiles.count()) : 0;
    const float* const inputs = inputs_ + channel / kChunk * kPlanes * input_plane_;
    for (std::int64_t plane = 0; plane < kPlanes; ++plane) {
      if (plane % kSide == 0) transform_weights(panel, channel, channels, static_cast<int>(plane / kSide));
      constexpr std::int64_t kPiece = 9 * kChunk * 2 * sizeof(Lanes) / kPlanes;
      const Product product{products_ + plane * product_plane_,
                            inputs + plane * input_plane_,
                            weights_ + plane % kSide * kWeightsPlane,
                            channels,
                            channel > 0,
                            reinterpret_cast<const char*>(next) + plane * kPiece,
                            step};
      tiles.for_each_height([&](int first, int rows, int count) {
        kKernelTable<Tiles, Lanes, 2>[rows - 1][panel.vectors - 1](product, first, count);
      });
    }
  }

  void write_results(const Panel<Lanes>& panel, const Patch& patch) const {
    const Images out = job_.out;
    const Images residual = job_.residual;
    const std::int64_t plane = product_plane_;
    const std::int64_t rows = std::min<std::int64_t>(4, out.height - patch.top);
    const std::int64_t columns = std::min<std::int64_t>(4, out.width - patch.left);
    for (int v = 0; v < panel.vectors; ++v) {
      const std::int64_t lane = std::int64_t{v} * Lanes::kCount;
      const float* const from = products_ + patch.index * width_of(panel) + lane;
      Lanes halfway[kSide][4];
#pragma GCC unroll 6
      for (int j = 0; j < kSide; ++j) {
        Lanes column[kSide];
#pragma GCC unroll 6
        for (int i = 0; i < kSide; ++i) column[i].load(from + (i * kSide + j) * plane);
        transform_products(column, halfway[j]);
      }
      const TileEnd end(layer_, panel.lane() + lane, v == panel.vectors - 1 ? panel.last : Lanes::kCount);
#pragma GCC unroll 1
      for (std::int64_t i = 0; i < rows; ++i) {
        Lanes row[kSide];
        Lanes done[4];
        Lanes sums[4][1];
#pragma GCC unroll 6
        for (int j = 0; j < kSide; ++j) row[j].values = halfway[j][i].values;
        transform_products(row, done);
        // A column past the edge takes the place of the first, which is written last.
        for_each_sum(sums, [&](Lanes& sum, int j, int) { sum.values = done[3 - j].values; });
        const auto place = [&](const Images& images, int j) {
          return images.data + images.offset(patch.image, patch.top + i, patch.left) + panel.filter + lane +
                 (3 - j < columns ? (3 - j) * images.column_stride : 0);
        };
        end.write(
            sums, residual.data != nullptr, [&](int j) { return place(residual, j); },
            [&](int j) { return place(out, j); });
      }
    }
  }

  const Job& job_;
  const Layer& layer_;
  float* weights_;   ///< Planes of one row, by channel and filter.
  float* zeros_;     ///< A pixel of the padding.
  float* products_;  ///< Planes, by patch and filter.
  float* inputs_;    ///< For each chunk, planes by patch and channel.
  Range patches_ = {};
  std::int64_t input_plane_ = 0;
  std::int64_t product_plane_ = 0;
};

std::int64_t count_patches(const Job& job) {
  const Images grid = patch_grid(job.out);
  return job.batch * grid.height * grid.width;
}

Costs costs_of(const Layer& layer) {
  const auto channels = static_cast<double>(layer.channels);
  return {.product = kPlanes * channels + 200,
          .pixel = 300 * channels / static_cast<double>(layer.strip_width) + 16 * channels,
          .strip = 200 * channels};
}

}  // namespace

bool suits_winograd(const Job& job) {
  const Layer& layer = job.layer;
  if (layer.kernel != Pair{3, 3} || layer.stride != Pair{1, 1} || layer.dilate != Pair{1, 1} || layer.groups != 1 ||
      layer.channels < 8) {
    return false;
  }
  const Costs costs = costs_of(layer);
  const auto patches = static_cast<double>(count_patches(job));
  const auto strips = static_cast<double>(layer.strips());
  return patches * (strips * costs.product + costs.pixel) + strips * costs.strip <
         0.8 * static_cast<double>(job.pixels()) * strips * static_cast<double>(layer.terms());
}

void convolve_by_winograd(const Job& job) {
  const Layer& layer = job.layer;
  const Shares shares(count_patches(job), layer.strips(), costs_of(layer));
  const std::int64_t most = std::min(kBlockPatches, shares.most_pixels());
  with_lanes([&]<class Lanes>() {
    shares.run(Share<Lanes>::bytes_for(layer, most), [&](Range patches, Range strips, std::byte* memory) {
      Share<Lanes> share(job, most, memory);
      const std::int64_t blocks = ceil_div(patches.size(), most);
      for (std::int64_t block = 0; block < blocks; ++block) share.run_block(patches.part(block, blocks), strips);
    });
  });
}

}  // namespace ndrt::detail::direct
