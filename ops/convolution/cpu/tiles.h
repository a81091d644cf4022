#pragma once

// What the inference kernels share. Each keeps a tile of sums in registers: a row for each of a few pixels, and in
// each row a few vectors of filters.

#include <algorithm>
#include <utility>

#include "ops/convolution/cpu/layer.h"
#include "ops/engine/gemm/cpu_lanes.h"

namespace ndrt::detail::direct {

inline constexpr int kTileRows = 6;
/// As many sums as leave registers for the operands.
template <class Lanes>
inline constexpr int kTileVectors = Lanes::kRegisters / 8;
template <class Lanes>
inline constexpr std::int64_t kStripWidth = 2 * Lanes::kCount;

/// Calls `visitor.template operator()<Lanes>()` for this CPU.
template <class Visitor>
auto with_lanes(const Visitor& visitor) {
#ifdef NDRT_AVX2_FEATURES
  const CpuTarget target = cpu_target();
  if (target == CpuTarget::avx512) return visitor.template operator()<Avx512Lanes<float>>();
  if (target == CpuTarget::avx2) return visitor.template operator()<Avx2Lanes<float>>();
#endif
  return visitor.template operator()<BaselineLanes<float>>();
}

/// The functions that `Kernel<Lanes, Rows, Vectors>::run` names, by rows - 1 and vectors - 1.
template <template <class, int, int> class Kernel, class Lanes, int MostVectors = kTileVectors<Lanes>>
inline constexpr auto kKernelTable = []<int... At>(std::integer_sequence<int, At...>) {
  std::array<std::array<decltype(&Kernel<Lanes, 1, 1>::run), MostVectors>, kTileRows> table{};
  ((table[At / MostVectors][At % MostVectors] = Kernel<Lanes, At / MostVectors + 1, At % MostVectors + 1>::run),
   ...);
  return table;
}(std::make_integer_sequence<int, kTileRows * MostVectors>{});

/// Cuts rows into the fewest tiles, of nearly one height: a tile with few sums would wait for each of them.
class RowTiles {
 public:
  explicit RowTiles(int rows) : count_(ceil_div(rows, kTileRows)) {
    if (rows == 0) return;
    height_ = rows / count_;
    taller_ = rows % count_;
  }

  int count() const { return count_; }

  /// Calls `body(first_row, height, tiles)` for each of the heights.
  template <class Body>
  void for_each_height(const Body& body) const {
    if (taller_ > 0) body(0, height_ + 1, taller_);
    if (count_ > 0) body(taller_ * (height_ + 1), height_, count_ - taller_);
  }

 private:
  int count_;
  int height_ = 0;
  int taller_ = 0;
};

/// Adds one term to each sum. `weights(v)` and `factor(row)` give addresses.
template <class Lanes, int Rows, int Vectors, class Weights, class Factor>
void add_term(Lanes (&sums)[Rows][Vectors], const Weights& weights, const Factor& factor) {
  Lanes row[Vectors];
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) row[v].load(weights(v));
#pragma GCC unroll 6
  for (int i = 0; i < Rows; ++i) {
    Lanes value;
    value.fill(factor(i));
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) sums[i][v].add_product(value, row[v]);
  }
}

/// Calls `body(sum, row, vector)` on each sum of a tile, with no loop left.
template <class Lanes, int Rows, int Vectors, class Body>
void for_each_sum(Lanes (&sums)[Rows][Vectors], const Body& body) {
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i) body(sums[i / Vectors][i % Vectors], i / Vectors, i % Vectors);
}

/// What becomes of a tile's sums.
struct TileEnd {
  /// `lane` counts the lanes of the strips.
  TileEnd(const Layer& layer, std::int64_t lane, int last_lanes)
      : scales(layer.scales + lane),
        bias(layer.bias + lane),
        slopes(layer.slopes == nullptr ? nullptr : layer.slopes + lane),
        lowest(layer.lowest),
        highest(layer.highest),
        last(last_lanes) {}

  /// Scales, adds the bias and the residual, applies the activation and stores. `residual(row)` and `out(row)` give
  /// addresses.
  template <class Lanes, int Rows, int Vectors, class Residual, class Out>
  void write(Lanes (&sums)[Rows][Vectors], bool has_residual, const Residual& residual, const Out& out) const {
    const bool is_whole = last == Lanes::kCount;
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      Lanes scale;
      Lanes shift;
      scale.load(scales + std::int64_t{v} * Lanes::kCount);
      shift.load(bias + std::int64_t{v} * Lanes::kCount);
#pragma GCC unroll 6
      for (int i = 0; i < Rows; ++i) {
        Lanes result = shift;
        result.add_product(sums[i][v], scale);
        sums[i][v] = result;
      }
    }
    if (has_residual) {
      for_each_sum(sums, [&](Lanes& sum, int i, std::int64_t v) {
        Lanes added;
        const float* const from = residual(i) + v * Lanes::kCount;
        v < Vectors - 1 || is_whole ? added.load(from) : added.load_first(from, last);
        sum.add(added);
      });
    }
    if (slopes != nullptr) {
      for_each_sum(sums, [&](Lanes& sum, int, std::int64_t v) {
        Lanes factors;
        factors.load(slopes + v * Lanes::kCount);
        sum.scale_negative(factors);
      });
    }
    Lanes low;
    Lanes high;
    low.fill(&lowest);
    high.fill(&highest);
    for_each_sum(sums, [&](Lanes& sum, int i, std::int64_t v) {
      sum.clip(low, high);
      if (v < Vectors - 1) sum.store(out(i) + v * Lanes::kCount);
    });
    constexpr std::int64_t kLast = std::int64_t{Vectors - 1} * Lanes::kCount;
    if (is_whole) {
#pragma GCC unroll 6
      for (int i = 0; i < Rows; ++i) sums[i][Vectors - 1].store(out(i) + kLast);
    } else {
#pragma GCC unroll 6
      for (int i = 0; i < Rows; ++i) sums[i][Vectors - 1].store_first(out(i) + kLast, last);
    }
  }

  const float* scales;
  const float* bias;
  const float* slopes;
  float lowest;
  float highest;
  int last;  ///< The lanes of the last vector that are used.
};

/// Some neighbouring strips of one group, which a tile spans.
template <class Lanes>
struct Panel {
  /// The widest that starts at `first`, and ends by `end`. Both count the strips of all groups.
  Panel(const Layer& layer, std::int64_t first, std::int64_t end) : strip(first) {
    const auto per_group = ceil_div(layer.filters, kStripWidth<Lanes>);
    group = layer.groups == 1 ? 0 : first / per_group;
    const std::int64_t skipped = (first - group * per_group) * kStripWidth<Lanes>;
    const std::int64_t width = std::min({layer.filters - skipped, (end - first) * kStripWidth<Lanes>,
                                         std::int64_t{kTileVectors<Lanes>} * Lanes::kCount});
    filter = group * layer.filters + skipped;
    vectors = static_cast<int>(ceil_div(width, Lanes::kCount));
    last = static_cast<int>(width) - (vectors - 1) * Lanes::kCount;
  }

  std::int64_t strips() const { return ceil_div(vectors, 2); }
  std::int64_t lane() const { return strip * kStripWidth<Lanes>; }

  std::int64_t strip;
  std::int64_t group;
  std::int64_t filter;  ///< The first, among those of all groups.
  int vectors;
  int last;
};

}  // namespace ndrt::detail::direct
