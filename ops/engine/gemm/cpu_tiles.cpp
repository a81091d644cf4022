#include "ops/engine/gemm/cpu_tiles.h"

#include <algorithm>
#include <utility>

#include "ops/engine/gemm/cpu_lanes.h"

namespace ndrt::detail {
namespace {

template <class Lanes, int Rows, int Vectors, bool Ragged, class T = typename Lanes::Real>
void add_up_rows(const TileProduct<T>& given, int last) {
  Lanes::run([&] {
    const TileProduct<T> tile = given;
    const int count = last;
    const auto load = [&](Lanes& lanes, const T* row, int v) {
      const T* from = row + std::int64_t{v} * Lanes::kCount;
      Ragged&& v == Vectors - 1 ? lanes.load_first(from, count) : lanes.load(from);
    };
    for (std::int64_t top = 0; top < tile.repeats * Rows; top += Rows) {
      Lanes sums[Rows][Vectors];
#pragma GCC unroll 24
      for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors].clear();
      // The lines of c arrive while the sums are made.
      if (Vectors > 1 && tile.terms >= 32) {
#pragma GCC unroll 6
        for (int i = 0; i < Rows; ++i)
          prefetch(tile.c + (top + i) * tile.c_stride, std::int64_t{Vectors} * sizeof(Lanes) + 1);
      }
      const T* a = tile.a + top * tile.a_stride;
      for (std::int64_t term = 0; term < tile.terms; ++term) {
        Lanes row[Vectors];
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) load(row[v], tile.b + term * tile.b_stride, v);
#pragma GCC unroll 6
        for (int i = 0; i < Rows; ++i) {
          Lanes factor;
          factor.fill(a + term * tile.a_term_stride + i * tile.a_stride);
#pragma GCC unroll 4
          for (int v = 0; v < Vectors; ++v) sums[i][v].add_product(factor, row[v]);
        }
      }
      // All loads come first: one that overlaps a masked store waits until that has reached the cache.
      if (tile.addend != nullptr) {
#pragma GCC unroll 24
        for (int i = 0; i < Rows * Vectors; ++i) {
          Lanes addend;
          load(addend, tile.addend + (top + i / Vectors) * tile.addend_stride, i % Vectors);
          sums[i / Vectors][i % Vectors].add(addend);
        }
      }
#pragma GCC unroll 24
      for (int i = 0; i < Rows * Vectors; ++i) {
        const Lanes& sum = sums[i / Vectors][i % Vectors];
        T* to = tile.c + (top + i / Vectors) * tile.c_stride + std::int64_t{i % Vectors} * Lanes::kCount;
        Ragged&& i % Vectors == Vectors - 1 ? sum.store_first(to, count) : sum.store(to);
      }
    }
  });
}

/// The sums stay in the first-level cache, and b is read along its rows, a few at a time.
template <class Lanes, class T = typename Lanes::Real>
void add_up_to_one_row(const TileProduct<T>& given, int columns) {
  Lanes::run([&] {
    const TileProduct<T> tile = given;
    const int whole = (columns - 1) / Lanes::kCount * Lanes::kCount;
    const int last = columns - whole;
    alignas(64) T totals[TileKernels<T>::kLongestRow];
    std::fill_n(totals, whole + Lanes::kCount, 0);
    const auto add_rows = [&]<int Count>(std::int64_t first) {
      Lanes factors[Count];
#pragma GCC unroll 8
      for (int i = 0; i < Count; ++i) factors[i].fill(tile.a + (first + i) * tile.a_term_stride);
      const auto step = [&](std::int64_t column, const auto& load) {
        Lanes sum;
        sum.load(totals + column);
#pragma GCC unroll 8
        for (int i = 0; i < Count; ++i) {
          Lanes row;
          load(row, tile.b + (first + i) * tile.b_stride + column);
          sum.add_product(factors[i], row);
        }
        sum.store(totals + column);
      };
      for (std::int64_t column = 0; column < whole; column += Lanes::kCount)
        step(column, [](Lanes& lanes, const T* from) { lanes.load(from); });
      step(whole, [&](Lanes& lanes, const T* from) { lanes.load_first(from, last); });
    };
    constexpr int kAtOnce = 8;
    std::int64_t term = 0;
    for (; term + kAtOnce <= tile.terms; term += kAtOnce) add_rows.template operator()<kAtOnce>(term);
    for (; term < tile.terms; ++term) add_rows.template operator()<1>(term);
    for (int j = 0; j < columns; ++j) tile.c[j] = tile.addend == nullptr ? totals[j] : totals[j] + tile.addend[j];
  });
}

template <class Lanes, int Rows, int Columns, class T = typename Lanes::Real>
void take_dots(const TileProduct<T>& given) {
  Lanes::run([&] {
    const TileProduct<T> tile = given;
    Lanes sums[Rows][Columns];
#pragma GCC unroll 16
    for (int i = 0; i < Rows * Columns; ++i) sums[i / Columns][i % Columns].clear();
    const auto step = [&](std::int64_t term, const auto& load) {
      Lanes columns[Columns];
#pragma GCC unroll 4
      for (int j = 0; j < Columns; ++j) load(columns[j], tile.b + j * tile.b_stride + term);
#pragma GCC unroll 4
      for (int i = 0; i < Rows; ++i) {
        Lanes row;
        load(row, tile.a + i * tile.a_stride + term);
#pragma GCC unroll 4
        for (int j = 0; j < Columns; ++j) sums[i][j].add_product(row, columns[j]);
      }
    };
    const auto left = static_cast<int>(tile.terms % Lanes::kCount);
    const std::int64_t whole = tile.terms - left;
    for (std::int64_t term = 0; term < whole; term += Lanes::kCount)
      step(term, [](Lanes& lanes, const T* from) { lanes.load(from); });
    if (left > 0) step(whole, [&](Lanes& lanes, const T* from) { lanes.load_first(from, left); });
#pragma GCC unroll 16
    for (int at = 0; at < Rows * Columns; ++at) {
      const int i = at / Columns;
      const int j = at % Columns;
      const T addend = tile.addend == nullptr ? 0 : tile.addend[i * tile.addend_stride + j];
      tile.c[i * tile.c_stride + j] = sums[i][j].total() + addend;
    }
  });
}

template <class Lanes, class Kernels = TileKernels<typename Lanes::Real>>
constexpr Kernels kKernels = [] {
  // As many sums as leave registers for the operands.
  constexpr int kVectors = Lanes::kRegisters / 8;
  constexpr int kDotColumns = Lanes::kRegisters == 16 ? 3 : 4;
  Kernels kernels{.lanes = Lanes::kCount,
                  .columns = kVectors * Lanes::kCount,
                  .dot_columns = kDotColumns,
                  .whole = add_up_rows<Lanes, Kernels::kRows, kVectors, false>,
                  .one_row = add_up_to_one_row<Lanes>};
  [&]<int... At>(std::integer_sequence<int, At...>) {
    ((kernels.ragged[At / kVectors][At % kVectors] =
          add_up_rows<Lanes, At / kVectors + 1, At % kVectors + 1, true>),
     ...);
  }(std::make_integer_sequence<int, Kernels::kRows * kVectors>{});
  [&]<int... At>(std::integer_sequence<int, At...>) {
    ((kernels.dots[At / kDotColumns][At % kDotColumns] =
          take_dots<Lanes, At / kDotColumns + 1, At % kDotColumns + 1>),
     ...);
  }(std::make_integer_sequence<int, Kernels::kDotRows * kDotColumns>{});
  return kernels;
}();

}  // namespace

template <class T>
const TileKernels<T>& TileKernels<T>::get() {
#ifdef NDRT_AVX2_FEATURES
  const CpuTarget target = cpu_target();
  if (target == CpuTarget::avx512) return kKernels<Avx512Lanes<T>>;
  if (target == CpuTarget::avx2) return kKernels<Avx2Lanes<T>>;
#endif
  return kKernels<BaselineLanes<T>>;
}

template struct TileKernels<float>;
template struct TileKernels<double>;

}  // namespace ndrt::detail
