#include "ops/rnn/panels.h"

#include <ndrt/runtime/detail/bits.h>
#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/internal/copy.h"

namespace ndrt::detail::rnn {
namespace {

/// A panel is the columns whose sums, for six rows, fill the registers.
template <int VectorBytes, int Vectors>
struct Registers {
  static constexpr int kMostRows = 6;
  static constexpr int kPanelBytes = VectorBytes * Vectors;

  template <int Rows, class Real>
  static void multiply_tile(const Real* in, const Real* panel, const Real* ahead, std::int64_t depth, Real* out,
                            std::int64_t pitch) {
    constexpr int kLanes = VectorBytes / sizeof(Real);
    using Vector [[gnu::vector_size(VectorBytes)]] = Real;
    Vector sums[Rows][Vectors] = {};
    for (std::int64_t k = 0; k < depth; ++k) {
      __builtin_prefetch(ahead + k * kLanes, 0, 2);
#pragma GCC unroll 4
      for (std::int64_t v = 0; v < Vectors; ++v) {
        Vector factors;
        std::memcpy(&factors, panel + (k * Vectors + v) * kLanes, VectorBytes);
#pragma GCC unroll 6
        for (int row = 0; row < Rows; ++row) sums[row][v] += in[row * depth + k] * factors;
      }
    }
#pragma GCC unroll 6
    for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
      for (std::int64_t v = 0; v < Vectors; ++v) {
        const Vector sum = sums[row][v];
        std::memcpy(out + row * pitch + v * kLanes, &sum, VectorBytes);
      }
    }
  }

  template <class Real>
  static void multiply(const Real* in, std::int64_t rows, const Real* panels, std::int64_t depth, Real* out,
                       std::int64_t pitch, std::int64_t begin, std::int64_t end) {
    constexpr std::int64_t kWidth = kPanelBytes / sizeof(Real);
    for (std::int64_t column = begin; column < end; column += kWidth) {
      const Real* panel = panels + column * depth;
      // A tile of few rows waits for the cache, so the tiles are of one height, or nearly.
      const std::int64_t tiles = ceil_div(rows, kMostRows);
      for (std::int64_t tile = 0, row = 0; tile < tiles; ++tile) {
        const std::int64_t height = ceil_div(rows - row, tiles - tile);
        // The first tiles each fetch a part of the next panel.
        const Real* ahead = tile < Vectors && tiles > 1 && column + kWidth < end
                                ? panel + (kWidth + tile * kWidth / Vectors) * depth
                                : panel;
        [&]<int... Less>(std::integer_sequence<int, Less...>) {
          ((height == Less + 1
                ? multiply_tile<Less + 1>(in + row * depth, panel, ahead, depth, out + row * pitch + column, pitch)
                : void()),
           ...);
        }(std::make_integer_sequence<int, kMostRows>());
        row += height;
      }
    }
  }
};

using Avx512 = Registers<64, 4>;
using Avx2 = Registers<32, 2>;
using Baseline = Registers<16, 2>;

template <class Real>
std::int64_t panel_width() {
  const CpuTarget target = cpu_target();
  const int wide = target == CpuTarget::avx512 ? Avx512::kPanelBytes : Avx2::kPanelBytes;
  return (target == CpuTarget::baseline ? Baseline::kPanelBytes : wide) / std::int64_t{sizeof(Real)};
}

}  // namespace

template <class Real>
std::int64_t Panels<Real>::padded(std::int64_t columns) {
  return round_up(columns, panel_width<Real>());
}

template <class Real>
Panels<Real>::Panels(Real* memory, const Real* matrix, std::int64_t depth, std::int64_t columns,
                     std::int64_t depth_stride, std::int64_t column_stride)
    : memory_(memory), depth_(depth), columns_(padded(columns)) {
  const std::int64_t width = panel_width<Real>();
  parallel_for(columns_ / width, grain_for(depth * width), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t first = begin * width; first < end * width; first += width) {
      const std::int64_t filled = std::min(width, columns - first);
      Real* panel = memory + first * depth;
      if (filled < width) std::fill_n(panel, depth * width, 0);
      copy_elements(cpu(), nullptr, ArrayView(panel, dtype_of<Real>, {depth, filled}, {width, 1}),
                    ArrayView(const_cast<Real*>(matrix) + first * column_stride, dtype_of<Real>, {depth, filled},
                              {depth_stride, column_stride}));
    }
  });
}

template <class Real>
void Panels<Real>::multiply_in_parallel(const Real* in, std::int64_t rows, Real* out) const {
  const std::int64_t width = panel_width<Real>();
  parallel_for(columns_ / width, grain_for(depth_ * width), [&](std::int64_t begin, std::int64_t end) {
    multiply_columns(in, rows, out, begin * width, end * width);
  });
}

template <class Real>
void Panels<Real>::multiply_columns(const Real* in, std::int64_t rows, Real* out, std::int64_t begin,
                                    std::int64_t end) const {
#ifdef __x86_64__
  if (cpu_target() == CpuTarget::avx512) {
    return run_with_avx512([&] { Avx512::multiply(in, rows, memory_, depth_, out, columns_, begin, end); });
  }
  if (cpu_target() == CpuTarget::avx2) {
    return run_with_avx2([&] { Avx2::multiply(in, rows, memory_, depth_, out, columns_, begin, end); });
  }
#endif
  Baseline::multiply(in, rows, memory_, depth_, out, columns_, begin, end);
}

template class Panels<float>;
template class Panels<double>;

}  // namespace ndrt::detail::rnn
