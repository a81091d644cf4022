#include "ops/rnn/panels.h"

#include <ndrt/runtime/detail/bits.h>
#include <ndrt/runtime/detail/cpu.h>

#include <cstring>

namespace ndrt::detail::rnn {
namespace {

/// A panel is the columns whose sums, for six rows, fill the registers.
template <int VectorBytes, int Vectors>
struct Registers {
  static constexpr int kPanelBytes = VectorBytes * Vectors;

  template <int Rows, class Real>
  static void multiply_tile(const Real* in, const Real* panel, std::int64_t depth, Real* out, std::int64_t pitch) {
    constexpr int kLanes = VectorBytes / sizeof(Real);
    using Vector [[gnu::vector_size(VectorBytes)]] = Real;
    Vector sums[Rows][Vectors] = {};
    for (std::int64_t k = 0; k < depth; ++k) {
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
                       std::int64_t pitch) {
    for (std::int64_t column = 0; column < pitch; column += kPanelBytes / sizeof(Real)) {
      std::int64_t row = 0;
      const auto tiles_of = [&]<int Rows>(std::int64_t spared) {
        for (; rows - row >= Rows && rows - row != spared; row += Rows) {
          multiply_tile<Rows>(in + row * depth, panels + column * depth, depth, out + row * pitch + column, pitch);
        }
      };
      // Eight rows go faster as two fours.
      tiles_of.template operator()<6>(8);
      tiles_of.template operator()<4>(0);
      tiles_of.template operator()<2>(0);
      tiles_of.template operator()<1>(0);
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
    Real* next = memory + begin * width * depth;
    for (std::int64_t first = begin * width; first < end * width; first += width) {
      for (std::int64_t k = 0; k < depth; ++k) {
        for (std::int64_t column = first; column < first + width; ++column) {
          *next++ = column < columns ? matrix[k * depth_stride + column * column_stride] : 0;
        }
      }
    }
  });
}

template <class Real>
void Panels<Real>::multiply(const Real* in, std::int64_t rows, Real* out) const {
#ifdef __x86_64__
  if (cpu_target() == CpuTarget::avx512) {
    return run_with_avx512([&] { Avx512::multiply(in, rows, memory_, depth_, out, columns_); });
  }
  if (cpu_target() == CpuTarget::avx2) {
    return run_with_avx2([&] { Avx2::multiply(in, rows, memory_, depth_, out, columns_); });
  }
#endif
  Baseline::multiply(in, rows, memory_, depth_, out, columns_);
}

template class Panels<float>;
template class Panels<double>;

}  // namespace ndrt::detail::rnn
