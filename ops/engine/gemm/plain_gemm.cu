// Serves integers, and every type where cuBLAS is not installed.

#include <ndrt/runtime/launch.cuh>

#include "ops/engine/gemm/gpu_kernels.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {
namespace {

constexpr int kSide = 16;  // Threads along each side of a block, and the depth of one step.
constexpr int kItems = 4;  // Results along each side of a thread.
constexpr int kTile = kSide * kItems;

template <class T>
__global__ void __launch_bounds__(kSide* kSide) gemm_kernel(Gemm gemm) {
  using Sum = ProductSum<T>;
  __shared__ Sum a_tile[kTile][kSide + 1];
  __shared__ Sum b_tile[kSide][kTile];
  const std::int64_t tiles_across = ceil_div(gemm.c.columns, kTile);
  const std::int64_t first_row = blockIdx.x / tiles_across * kTile + threadIdx.y;
  const std::int64_t first_column = blockIdx.x % tiles_across * kTile + threadIdx.x;

  for (std::int64_t batch = blockIdx.y; batch < gemm.batch; batch += gridDim.y) {
    const auto read = [&](const Matrices& m, std::int64_t row, std::int64_t column) {
      return row < m.rows && column < m.columns ? static_cast<Sum>(m.at<T>(batch, row, column)) : Sum{0};
    };
    Sum sums[kItems][kItems] = {};
    for (std::int64_t depth = 0; depth < gemm.a.columns; depth += kSide) {
      for (int i = 0; i < kItems; ++i) {
        a_tile[threadIdx.y + i * kSide][threadIdx.x] = read(gemm.a, first_row + i * kSide, depth + threadIdx.x);
        b_tile[threadIdx.y][threadIdx.x + i * kSide] = read(gemm.b, depth + threadIdx.y, first_column + i * kSide);
      }
      __syncthreads();
#pragma unroll 2
      for (int k = 0; k < kSide; ++k) {
        for (int i = 0; i < kItems; ++i) {
          for (int j = 0; j < kItems; ++j) {
            sums[i][j] += a_tile[threadIdx.y + i * kSide][k] * b_tile[k][threadIdx.x + j * kSide];
          }
        }
      }
      __syncthreads();
    }
    for (int i = 0; i < kItems; ++i) {
      for (int j = 0; j < kItems; ++j) {
        const std::int64_t row = first_row + i * kSide;
        const std::int64_t column = first_column + j * kSide;
        if (row < gemm.c.rows && column < gemm.c.columns)
          gemm.c.at<T>(batch, row, column) = convert<T>(sums[i][j] + gemm.bias_at<T>(column));
      }
    }
  }
}

}  // namespace

void plain_gemm_on_gpu(StreamHandle stream, const Gemm& gemm) {
  const dim3 grid(static_cast<unsigned>(ceil_div(gemm.c.rows, kTile) * ceil_div(gemm.c.columns, kTile)),
                  static_cast<unsigned>(smaller<std::int64_t>(gemm.batch, 65535)));
  visit_domain<Domain::numeric>(gemm.dtype,
                                [&]<class T>(T) { launch(gemm_kernel<T>, {grid, {kSide, kSide}}, stream, gemm); });
}

}  // namespace ndrt::detail
