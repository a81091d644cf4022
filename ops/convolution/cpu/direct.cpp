// A convolution as a product whose left factor is never made: a tile has the address of each pixel's window, and a
// table says where in a window each term lies. Only the windows that reach the padding are copied.

#include "ops/convolution/cpu/shares.h"
#include "ops/convolution/cpu/tiles.h"

namespace ndrt::detail::direct {
namespace {

/// Pixels are taken in blocks, whose windows stay in the cache while the strips pass by.
constexpr int kBlockPixels = 60;

/// Pixels whose windows are laid out alike. The lists hold offsets from `source`, the residual and the result.
struct Windows {
  const float* source;
  const std::int64_t* terms;
  std::int64_t group_stride;
  int count = 0;
  std::int64_t in[kBlockPixels];
  std::int64_t residual[kBlockPixels];
  std::int64_t out[kBlockPixels];
};

/// The weights that come next. They are fetched bit by bit, since they may have to come from memory.
struct Lookahead {
  const char* next;
  std::int64_t step;
};

template <class Lanes, int Rows, int Vectors>
struct Tiles {
  static void run(const Job& job, const Windows& windows, const Panel<Lanes>& panel, int first, int tiles,
                  Lookahead& lookahead) {
    Lanes::run([&] {
      const Layer& layer = job.layer;
      const std::int64_t terms = layer.terms();
      const std::int64_t strip_stride = terms * kStripWidth<Lanes>;
      const float* const source = windows.source + panel.group * windows.group_stride;
      const float* const strips = layer.weights + panel.strip * strip_stride;
      const bool has_residual = job.residual.data != nullptr;
      const float* const residual = has_residual ? job.residual.data + panel.filter : nullptr;
      float* const out = job.out.data + panel.filter;
      const TileEnd end(layer, panel.lane(), panel.last);
      const char* next = lookahead.next;
      const std::int64_t step = lookahead.step;
      for (int top = first; top < first + tiles * Rows; top += Rows) {
        const float* pixels[Rows];
#pragma GCC unroll 6
        for (int i = 0; i < Rows; ++i) {
          pixels[i] = source + windows.in[top + i];
          // The lines of the result arrive while the sums are made.
#pragma GCC unroll 4
          for (int lane = 0; lane < Vectors * Lanes::kCount; lane += 16) {
            __builtin_prefetch(out + windows.out[top + i] + lane);
            if (has_residual) __builtin_prefetch(residual + windows.residual[top + i] + lane);
          }
        }
        Lanes sums[Rows][Vectors];
        for_each_sum(sums, [](Lanes& sum, int, int) { sum.clear(); });
        const float* weights = strips;
        const std::int64_t* term = windows.terms;
        const std::int64_t* const last = term + terms;
        do {
          const std::int64_t offset = *term;
          __builtin_prefetch(next, 0, 2);
          next += step;
          add_term(
              sums, [&](int v) { return weights + vector_offset<Lanes>(v, strip_stride); },
              [&](int i) { return pixels[i] + offset; });
          weights += kStripWidth<Lanes>;
        } while (++term != last);
        end.write(
            sums, has_residual, [&](int i) { return residual + windows.residual[top + i]; },
            [&](int i) { return out + windows.out[top + i]; });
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
    border_.source = copies_;
    border_.terms = in_copy;
    border_.group_stride = channels;
  }

  void run_block(Range pixels, Range strips) {
    inner_.count = border_.count = 0;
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
    const RowTiles border_tiles(border_.count);
    const std::int64_t strip_stride = layer_.terms() * kStripWidth<Lanes>;
    const std::int64_t step = std::min(64, ceil_div(kTileVectors<Lanes> * static_cast<int>(sizeof(Lanes)),
                                                    inner_tiles.count() + border_tiles.count()));
    for (std::int64_t strip = strips.begin; strip < strips.end;) {
      const Panel<Lanes> panel(layer_, strip, strips.end);
      strip += panel.strips();
      const float* const next = layer_.weights + (strip < strips.end ? strip : strips.begin) * strip_stride;
      Lookahead lookahead{reinterpret_cast<const char*>(next), step};
      const auto multiply = [&](const Windows& windows, const RowTiles& tiles) {
        tiles.for_each_height([&](int first, int rows, int count) {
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
    list(inner_.in, job_.x.offset(image, top_of(row), left_of(columns.begin)),
         layer_.stride[1] * job_.x.column_stride);
    list(inner_.out, job_.out.offset(image, row, columns.begin), job_.out.column_stride);
    if (job_.residual.data != nullptr)
      list(inner_.residual, job_.residual.offset(image, row, columns.begin), job_.residual.column_stride);
    inner_.count += static_cast<int>(columns.size());
  }

  void add_border(std::int64_t image, std::int64_t row, std::int64_t column) {
    const Images x = job_.x;
    const std::int64_t channels = layer_.groups * layer_.channels;
    const int at = border_.count++;
    border_.in[at] = at * copy_stride(layer_);
    border_.residual[at] = job_.residual.offset(image, row, column);
    border_.out[at] = job_.out.offset(image, row, column);
    float* to = copies_ + border_.in[at];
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
        Share<Lanes>::bytes_for(layer, std::min<std::int64_t>(kBlockPixels, shares.most_pixels()));
    shares.run(bytes, [&](Range pixels, Range strips, std::byte* memory) {
      Share<Lanes> share(job, memory);
      // Blocks of whole tiles.
      const Range tiles{0, ceil_div(pixels.size(), kTileRows)};
      const std::int64_t blocks = ceil_div(tiles.end, kBlockPixels / kTileRows);
      for (std::int64_t block = 0; block < blocks; ++block) {
        const Range part = tiles.part(block, blocks);
        share.run_block(
            {pixels.begin + part.begin * kTileRows, std::min(pixels.end, pixels.begin + part.end * kTileRows)},
            strips);
      }
    });
  });
}

}  // namespace ndrt::detail::direct
