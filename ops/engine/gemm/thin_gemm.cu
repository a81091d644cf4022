// Products with two short sides, whose time is that of moving their one long operand or result.

#include <ndrt/runtime/detail/early_launch.cuh>
#include <ndrt/runtime/detail/gpu_plan.h>

#include <algorithm>

#include "ops/engine/gemm/gpu_kernels.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 256;
constexpr int kWarp = 32;
constexpr int kEdge = 4;  // Results along a side of a thread.

/// A thread has one column, in kEdge rows that lie `bands` apart. Neighbouring threads then write neighbouring
/// elements.
template <class T>
__global__ void __launch_bounds__(kThreads)
    short_sums_kernel(Gemm gemm, Divisor columns, Divisor bands, std::uint32_t threads) {
  using Sum = ProductSum<T>;
  wait_for_earlier_kernels();
  std::uint32_t matrix = blockIdx.x * kThreads + threadIdx.x;
  if (matrix >= threads) return;
  const std::uint32_t column = columns.peel(matrix);
  const std::uint32_t top = bands.peel(matrix);
  const T* b = &gemm.b.at<T>(matrix, 0, column);
  const T* a[kEdge];
  bool exists[kEdge];
#pragma unroll
  for (int i = 0; i < kEdge; ++i) {
    exists[i] = top + i * bands.value() < static_cast<std::uint32_t>(gemm.c.rows);
    a[i] = i == 0 ? &gemm.a.at<T>(matrix, top, 0) : a[i - 1] + (exists[i] ? bands.value() * gemm.a.row_stride : 0);
  }
  Sum sums[kEdge] = {};
  const auto terms = static_cast<int>(gemm.a.columns);
  const auto add_up = [&](auto a_step) {
#pragma unroll 4
    for (int term = 0; term < terms; ++term, b += gemm.b.row_stride) {
      const auto factor = static_cast<Sum>(*b);
#pragma unroll
      for (int i = 0; i < kEdge; ++i) sums[i] += static_cast<Sum>(a[i][term * a_step]) * factor;
    }
  };
  // Offsets that are constants spare half of the instructions.
  gemm.a.column_stride == 1 ? add_up(std::integral_constant<int, 1>{}) : add_up(gemm.a.column_stride);
  const Sum bias = gemm.bias_at<T>(column);
  T* c = &gemm.c.at<T>(matrix, top, 0) + column;
#pragma unroll
  for (int i = 0; i < kEdge; ++i, c += bands.value() * gemm.c.row_stride) {
    if (exists[i]) *c = convert<T>(sums[i] + bias);
  }
}

/// The result is cut into 2^tile_bits tiles of kEdge by kEdge, `across` to a row. A thread has one tile, and an
/// even share of its block's terms. Block x of matrix y writes part x of that matrix's elements.
template <class T>
__global__ void __launch_bounds__(kThreads)
    long_sums_kernel(Gemm gemm, int tile_bits, int across, std::int64_t depth, ProductSum<T>* parts) {
  using Sum = ProductSum<T>;
  constexpr int kMostTiles = kShortSide * kShortSide / (kEdge * kEdge);
  __shared__ Sum of_warps[kThreads / kWarp][kMostTiles][kEdge * kEdge + 1];
  const auto rows = static_cast<int>(gemm.c.rows);
  const auto columns = static_cast<int>(gemm.c.columns);
  const int tiles = 1 << tile_bits;
  const int tile = threadIdx.x & (tiles - 1);
  const int step = kThreads >> tile_bits;
  const std::int64_t first = blockIdx.x * depth + (threadIdx.x >> tile_bits);
  const std::int64_t end = smaller((blockIdx.x + 1) * depth, gemm.a.columns);
  // Past an edge, a thread repeats the last row or column.
  const T* a[kEdge];
  const T* b[kEdge];
#pragma unroll
  for (int i = 0; i < kEdge; ++i) {
    a[i] = &gemm.a.at<T>(blockIdx.y, smaller(tile / across * kEdge + i, rows - 1), 0);
    b[i] = &gemm.b.at<T>(blockIdx.y, 0, smaller(tile % across * kEdge + i, columns - 1));
  }
  Sum sums[kEdge][kEdge] = {};
  const auto add_terms = [&]<int Count>(std::int64_t term) {
    T left[Count][kEdge];
    T right[Count][kEdge];
#pragma unroll
    for (int k = 0; k < Count; ++k) {
#pragma unroll
      for (int i = 0; i < kEdge; ++i) {
        left[k][i] = a[i][(term + k * step) * gemm.a.column_stride];
        right[k][i] = b[i][(term + k * step) * gemm.b.row_stride];
      }
    }
#pragma unroll
    for (int k = 0; k < Count; ++k) {
#pragma unroll
      for (int i = 0; i < kEdge * kEdge; ++i)
        sums[i / kEdge][i % kEdge] += static_cast<Sum>(left[k][i / kEdge]) * static_cast<Sum>(right[k][i % kEdge]);
    }
  };
  constexpr int kAtOnce = 4;
  std::int64_t term = first;
  for (; term + (kAtOnce - 1) * step < end; term += kAtOnce * step) add_terms.template operator()<kAtOnce>(term);
#pragma unroll 1
  for (; term < end; term += step) add_terms.template operator()<1>(term);

#pragma unroll 1
  for (int distance = kWarp / 2; distance >= tiles; distance /= 2) {
#pragma unroll
    for (int i = 0; i < kEdge * kEdge; ++i)
      sums[i / kEdge][i % kEdge] += __shfl_xor_sync(~0U, sums[i / kEdge][i % kEdge], distance);
  }
  if (threadIdx.x % kWarp < tiles) {
#pragma unroll
    for (int i = 0; i < kEdge * kEdge; ++i) of_warps[threadIdx.x / kWarp][tile][i] = sums[i / kEdge][i % kEdge];
  }
  __syncthreads();
  if (threadIdx.x >= rows * columns) return;
  const int row = threadIdx.x / columns;
  const int column = threadIdx.x % columns;
  Sum total = 0;
  for (const auto& of_warp : of_warps)
    total += of_warp[row / kEdge * across + column / kEdge][row % kEdge * kEdge + column % kEdge];
  parts[(blockIdx.y * rows * columns + threadIdx.x) * gridDim.x + blockIdx.x] = total;
}

/// A warp for each element: blockIdx is its column, its row and its matrix.
template <class T>
__global__ void add_parts_kernel(Gemm gemm, const ProductSum<T>* parts, int count) {
  wait_for_earlier_kernels();
  parts += ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * count;
  ProductSum<T> total = 0;
#pragma unroll 8
  for (int i = threadIdx.x; i < count; i += kWarp) total += parts[i];
  for (int distance = kWarp / 2; distance > 0; distance /= 2) total += __shfl_xor_sync(~0U, total, distance);
  if (threadIdx.x == 0)
    gemm.c.at<T>(blockIdx.z, blockIdx.y, blockIdx.x) = convert<T>(total + gemm.bias_at<T>(blockIdx.x));
}

}  // namespace

void short_sums_on_gpu(StreamHandle stream, const Gemm& gemm) {
  const auto columns = static_cast<std::uint32_t>(gemm.c.columns);
  const auto bands = static_cast<std::uint32_t>(ceil_div(gemm.c.rows, kEdge));
  const std::uint32_t threads = static_cast<std::uint32_t>(gemm.batch) * bands * columns;
  visit_domain<Domain::real>(gemm.dtype, [&]<class T>(T) {
    launch_early<short_sums_kernel<T>>({ceil_div(threads, kThreads), kThreads}, stream, gemm, Divisor(columns),
                                       Divisor(bands), threads);
  });
}

void long_sums_on_gpu(StreamHandle stream, const Gemm& gemm, std::span<std::byte> workspace) {
  const auto rows = static_cast<unsigned>(gemm.c.rows);
  const auto columns = static_cast<unsigned>(gemm.c.columns);
  const auto batch = static_cast<unsigned>(gemm.batch);
  const unsigned across = ceil_div(columns, kEdge);
  const int tile_bits = std::bit_width(ceil_div(rows, kEdge) * across - 1);
  const std::int64_t depth = round_up(ceil_div(gemm.a.columns, kMostParts / batch), 4 * (kThreads >> tile_bits));
  const auto parts = static_cast<unsigned>(ceil_div(gemm.a.columns, depth));
  visit_domain<Domain::real>(gemm.dtype, [&]<class T>(T) {
    auto* const sums = reinterpret_cast<ProductSum<T>*>(workspace.data());
    launch(long_sums_kernel<T>, {{parts, batch}, kThreads}, stream, gemm, tile_bits, across, depth, sums);
    launch_early<add_parts_kernel<T>>({{columns, rows, batch}, kWarp}, stream, gemm, sums, parts);
  });
}

}  // namespace ndrt::detail
