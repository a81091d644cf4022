// A convolution as a product whose left factor is never made: a tile has the address of each pixel's window, and a
// table says where in a window each term lies. Only the windows that reach the padding are copied.

#include "ops/convolution/cpu/shares.h"
#include "ops/convolution/cpu/tiles.h"

namespace ndrt::detail::direct {
namespace {

/// Pixels are taken in blocks, whose windows stay in the cache while the strips pass by.
constexpr int kBlockPixels = 120;
/// Fewer copied windows would make short tiles, so they wait for the next block.
constexpr int kLeastBorder = 2 * kTileRows;
constexpr int kMostWindows = kBlockPixels + kLeastBorder;
constexpr int kRun = 4;

/// Where the lists of the pixels' offsets start: in the source, in the residual and in the result.
enum List { kIn = 0, kResidual = kMostWindows, kOut = 2 * kMostWindows };

/// Pixels whose windows are laid out alike.
struct Windows {
  const float* source;
  const std::int64_t* terms;
  std::int64_t group_stride;
  bool has_runs;  ///< Whether each kRun terms are neighbours in memory.
  int count = 0;
  std::int64_t offsets[3 * kMostWindows];
};

/// The weights that come next. They are fetched bit by bit, since they may have to come from memory.
struct Lookahead {
  const char* next;
  std::int64_t step;
};

/// Where vector `v` of some neighbouring strips is, from the first.
template <class Lanes>
constexpr std::int64_t vector_offset(int v, std::int64_t strip_stride) {
  return v / 2 * strip_stride + std::int64_t{v % 2} * Lanes::kCount;
}

/// What a row of tiles reads between its loops over the terms.
struct Places {
  const float* source;
  const float* strips;
  const float* residual;  ///< Or null.
  float* out;
  const std::int64_t* terms;
  const std::int64_t* terms_end;
  const std::int64_t* offsets;  ///< The tile's place in Windows::offsets.
  std::int64_t tiles;
  bool has_runs;
  TileEnd end;
};

/// Has the compiler read `places` anew. It would keep them in the registers that the inner loop needs.
void forget(Places& places) { asm volatile("" : "+m"(places)); }

template <class Lanes, int Rows, int Vectors>
struct Tiles {
  static void run(const Job& job, const Windows& windows, const Panel<Lanes>& panel, int first, int tiles,
                  Lookahead& lookahead) {
    Lanes::run([&] {
      const Layer& layer = job.layer;
      const std::int64_t strip_stride = layer.terms() * kStripWidth<Lanes>;
      Places at{windows.source + panel.group * windows.group_stride,
                layer.weights + panel.strip * strip_stride,
                job.residual.data != nullptr ? job.residual.data + panel.filter : nullptr,
                job.out.data + panel.filter,
                windows.terms,
                windows.terms + layer.terms(),
                windows.offsets + first,
                tiles,
                windows.has_runs,
                {layer, panel.lane(), panel.last}};
      const auto residual = [&](int i) { return at.residual + at.offsets[kResidual + i]; };
      const auto out = [&](int i) { return at.out + at.offsets[kOut + i]; };
      const char* next = lookahead.next;
      const std::int64_t step = lookahead.step;
      for (; at.tiles > 0; --at.tiles, at.offsets += Rows) {
        forget(at);
        // The lines of the result arrive while the sums are made.
        const auto fetch = [](const auto& row) {
#pragma GCC unroll 6
          for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
            for (int lane = 0; lane < Vectors * Lanes::kCount; lane += 16) __builtin_prefetch(row(i) + lane);
          }
        };
        fetch(out);
        if (at.residual != nullptr) fetch(residual);
        const float* pixels[Rows];
#pragma GCC unroll 6
        for (int i = 0; i < Rows; ++i) {
          pixels[i] = at.source + at.offsets[kIn + i];
          asm("" : "+r"(pixels[i]));  // Or its two parts are added at each term.
        }
        Lanes sums[Rows][Vectors];
        for_each_sum(sums, [](Lanes& sum, int, int) { sum.clear(); });
        const auto add_runs = [&]<int Length>() {
          const float* weights = at.strips;
          const std::int64_t* term = at.terms;
          do {
#pragma GCC unroll 4
            for (int k = 0; k < Length; ++k, weights += kStripWidth<Lanes>) {
              if (Vectors > 1) __builtin_prefetch(std::exchange(next, next + step), 0, 2);
              add_term(
                  sums, [&](int v) { return weights + vector_offset<Lanes>(v, strip_stride); },
                  [&](int i) { return pixels[i] + k + *term; });
            }
            term += Length;
          } while (term != at.terms_end);
        };
        // A narrow tile has little work for each look at the table, and registers to spare.
        Vectors <= kTileVectors<Lanes> / 2 && at.has_runs ? add_runs.template operator()<kRun>()
                                                          : add_runs.template operator()<1>();
        forget(at);
        at.end.write(sums, at.residual != nullptr, residual, out);
      }
      lookahead.next = next;
    });
  }
};

/// One thread's part of a job.
template <class Lanes>
class Share {
 public:
  static std::int64_t bytes_for(const Layer& layer, std::int64_t pixels) {
    const bool is_padded = layer.pad != Pair{0, 0};
    return table_bytes(layer) + (is_padded ? pixels * copy_stride(layer) * std::int64_t{sizeof(float)} : 0);
  }

  Share(const Job& job, std::byte* memory)
      : job_(job),
        layer_(job.layer),
        inner_rows_(inner_results(layer_, 0, job.x.height)),
        inner_columns_(inner_results(layer_, 1, job.x.width)),
        copies_(reinterpret_cast<float*>(memory + table_bytes(layer_))) {
    auto* const in_place = reinterpret_cast<std::int64_t*>(memory);
    std::int64_t* const in_copy = in_place + layer_.terms();
    const std::int64_t channels = layer_.channels;
    const std::int64_t channel_stride = job.x.channel_stride;
    for (std::int64_t chunk = 0, term = 0; chunk < channels; chunk += Layer::kChunk) {
      const std::int64_t end = chunk + layer_.chunk_size(chunk);
      for (std::int64_t i = 0; i < layer_.kernel[0]; ++i) {
        for (std::int64_t j = 0; j < layer_.kernel[1]; ++j) {
          const std::int64_t start = job.x.offset(0, i * layer_.dilate[0], j * layer_.dilate[1]);
          const std::int64_t copied_start = (i * layer_.kernel[1] + j) * layer_.groups * channels;
          for (std::int64_t c = chunk; c < end; ++c, ++term) {
            in_place[term] = start + c * channel_stride;
            in_copy[term] = copied_start + c;
          }
        }
      }
    }
    inner_.source = job.x.data;
    inner_.terms = in_place;
    inner_.group_stride = channels * channel_stride;
    inner_.has_runs = channels % kRun == 0 && channel_stride == 1;
    border_.has_runs = channels % kRun == 0;
    border_.source = copies_;
    border_.terms = in_copy;
    border_.group_stride = channels;
  }

  void run_block(Range pixels, Range strips, bool is_last) {
    inner_.count = 0;
    Lanes::run([&] {
      for_each_row(job_.out, pixels, [&](std::int64_t image, std::int64_t row, Range columns) {
        const bool is_inner = row >= inner_rows_.begin && row < inner_rows_.end;
        const Range inner = clamped(is_inner ? inner_columns_ : Range{0, 0}, columns);
        add_inner(image, row, inner);
        for (const Range side : {Range{columns.begin, inner.begin}, Range{inner.end, columns.end}}) {
          for (std::int64_t column = side.begin; column < side.end; ++column) add_border(image, row, column);
        }
      });
    });
    const RowTiles inner_tiles(inner_.count);
    const RowTiles border_tiles(is_last || border_.count >= kLeastBorder ? std::exchange(border_.count, 0) : 0);
    const int tiles = std::max(1, inner_tiles.count() + border_tiles.count());
    const std::int64_t strip_stride = layer_.terms() * kStripWidth<Lanes>;
    const std::int64_t step = std::min(64, ceil_div(kTileVectors<Lanes> * static_cast<int>(sizeof(Lanes)), tiles));
    for (std::int64_t strip = strips.begin; strip < strips.end;) {
      const Panel<Lanes> panel(layer_, strip, strips.end);
      strip += panel.strips();
      const float* const next = layer_.weights + (strip < strips.end ? strip : strips.begin) * strip_stride;
      Lookahead lookahead{reinterpret_cast<const char*>(next), step};
      const auto multiply = [&](const Windows& windows, const RowTiles& cut) {
        cut.for_each_height([&](int first, int rows, int count) {
          kKernelTable<Tiles, Lanes>[rows - 1][panel.vectors - 1](job_, windows, panel, first, count, lookahead);
        });
      };
      multiply(inner_, inner_tiles);
      multiply(border_, border_tiles);
    }
  }

 private:
  static std::int64_t table_bytes(const Layer& layer) {
    return round_up(2 * layer.terms() * std::int64_t{sizeof(std::int64_t)}, Scratch::kLineBytes);
  }
  static std::int64_t copy_stride(const Layer& layer) { return round_up(layer.groups * layer.terms(), 16); }

  std::int64_t top_of(std::int64_t row) const { return row * layer_.stride[0] - layer_.pad[0]; }
  std::int64_t left_of(std::int64_t column) const { return column * layer_.stride[1] - layer_.pad[1]; }

  void add_inner(std::int64_t image, std::int64_t row, Range columns) {
    const auto list = [&](std::int64_t* offsets, std::int64_t offset, std::int64_t step) {
      for (std::int64_t i = 0; i < columns.size(); ++i, offset += step) offsets[inner_.count + i] = offset;
    };
    list(inner_.offsets + kIn, job_.x.offset(image, top_of(row), left_of(columns.begin)),
         layer_.stride[1] * job_.x.column_stride);
    list(inner_.offsets + kOut, job_.out.offset(image, row, columns.begin), job_.out.column_stride);
    if (job_.residual.data != nullptr)
      list(inner_.offsets + kResidual, job_.residual.offset(image, row, columns.begin),
           job_.residual.column_stride);
    inner_.count += static_cast<int>(columns.size());
  }

  void add_border(std::int64_t image, std::int64_t row, std::int64_t column) {
    const Images x = job_.x;
    const std::int64_t channels = layer_.groups * layer_.channels;
    const int at = border_.count++;
    border_.offsets[kIn + at] = at * copy_stride(layer_);
    border_.offsets[kResidual + at] = job_.residual.offset(image, row, column);
    border_.offsets[kOut + at] = job_.out.offset(image, row, column);
    float* to = copies_ + border_.offsets[kIn + at];
    std::fill_n(to, layer_.taps() * channels, 0.0F);
    for (std::int64_t i = 0; i < layer_.kernel[0]; ++i) {
      const std::int64_t h = top_of(row) + i * layer_.dilate[0];
      for (std::int64_t j = 0; j < layer_.kernel[1]; ++j, to += channels) {
        const std::int64_t w = left_of(column) + j * layer_.dilate[1];
        if (h < 0 || h >= x.height || w < 0 || w >= x.width) continue;
        const float* const from = x.data + x.offset(image, h, w);
        std::int64_t c = 0;
        for (; x.channel_stride == 1 && c + Lanes::kCount <= channels; c += Lanes::kCount) {
          Lanes values;
          values.load(from + c);
          values.store(to + c);
        }
        for (; c < channels; ++c) to[c] = from[c * x.channel_stride];
      }
    }
  }

  const Job& job_;
  const Layer& layer_;
  Range inner_rows_;
  Range inner_columns_;
  float* copies_;
  Windows inner_;
  Windows border_;
};

}  // namespace

std::int64_t strip_width() {
  return with_lanes([]<class Lanes>() { return kStripWidth<Lanes>; });
}

void convolve_directly(const Job& job) {
  const Layer& layer = job.layer;
  const auto terms = static_cast<double>(layer.terms());
  const Shares shares(job.pixels(), layer.groups * layer.strips(),
                      {.product = terms + 6,
                       .pixel = static_cast<double>(layer.channels + layer.filters),
                       .strip = terms * static_cast<double>(layer.strip_width) / 4});
  with_lanes([&]<class Lanes>() {
    const std::int64_t bytes =
        Share<Lanes>::bytes_for(layer, std::min<std::int64_t>(kMostWindows, shares.most_pixels()));
    shares.run(bytes, [&](Range pixels, Range strips, std::byte* memory) {
      Share<Lanes> share(job, memory);
      // Blocks of whole tiles.
      const Range tiles{0, ceil_div(pixels.size(), kTileRows)};
      const std::int64_t blocks = ceil_div(tiles.end, kBlockPixels / kTileRows);
      for (std::int64_t block = 0; block < blocks; ++block) {
        const Range part = tiles.part(block, blocks);
        share.run_block(
            {pixels.begin + part.begin * kTileRows, std::min(pixels.end, pixels.begin + part.end * kTileRows)},
            strips, block == blocks - 1);
      }
    });
  });
}

}  // namespace ndrt::detail::direct
