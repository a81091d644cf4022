// OpenBLAS computes tiles of a product on our threads. With threads of its own, each pool would spin while the
// other works, which halves the speed of a training step.

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <numeric>

#include "ops/engine/gemm/gemm.h"
#include "ops/engine/gemm/openblas_guard.h"
#include "runtime/internal/settings.h"

namespace ndrt::detail {
namespace {

// CBLAS's constants.
constexpr int kRowMajor = 101;
constexpr int kAsItIs = 111;
constexpr int kTransposed = 112;

/// A destructor that finds this flag set has interrupted a product, and gets our own GEMM.
constinit thread_local std::atomic<bool> is_multiplying = false;

/// Null if OpenBLAS is missing, or for as long as memory is too short to open it.
const OpenBlas* openblas() {
  static constinit std::atomic<bool> had_room = false;
  if (!had_room) {
    if (!settings().use_blas || !OpenBlas::has_room_to_open()) return nullptr;
    had_room = true;
  }
  const OpenBlas& blas = made_once([] {
    const OpenBlas opened;
    BlasGuard::guard_process();
    return opened;
  });
  return blas.usable ? &blas : nullptr;
}

/// Cuts the products into equal tiles: the same number for each thread, on as many threads as the work is worth.
struct Tiling {
  Tiling(const Gemm& gemm, int most_threads) : rows(gemm.c.rows), columns(gemm.c.columns) {
    constexpr double kLeastTermsPerThread = 1 << 18;
    constexpr std::int64_t kRegisterEdge = 16;
    const double terms = static_cast<double>(gemm.batch * rows * columns) * static_cast<double>(gemm.a.columns);
    threads = static_cast<std::int64_t>(std::clamp<double>(terms / kLeastTermsPerThread, 1, most_threads));
    const std::int64_t pieces = gemm.batch >= 4 * threads ? 1 : threads / std::gcd(threads, gemm.batch);
    // Each tile packs its own rows of a and columns of b, so the squarest is cheapest.
    for (std::int64_t cuts = 1; cuts <= pieces; ++cuts) {
      const std::int64_t height = std::min(gemm.c.rows, round_up(ceil_div(gemm.c.rows, cuts), kRegisterEdge));
      const std::int64_t width =
          std::min(gemm.c.columns, round_up(ceil_div(gemm.c.columns, pieces / cuts), kRegisterEdge));
      if (pieces % cuts != 0 || height + width >= rows + columns) continue;
      rows = height;
      columns = width;
    }
    across = ceil_div(gemm.c.columns, columns);
    per_matrix = ceil_div(gemm.c.rows, rows) * across;
  }

  std::int64_t rows;
  std::int64_t columns;
  std::int64_t threads;
  std::int64_t across;
  std::int64_t per_matrix;
};

template <class Real>
void multiply_tile(GemmFunction<Real>* function, const Gemm& gemm, BlasLayout a, BlasLayout b, const Tiling& tiling,
                   std::int64_t tile) {
  const std::int64_t matrix = tile / tiling.per_matrix;
  const std::int64_t row = tile % tiling.per_matrix / tiling.across * tiling.rows;
  const std::int64_t column = tile % tiling.across * tiling.columns;
  const std::int64_t rows = std::min(tiling.rows, gemm.c.rows - row);
  const std::int64_t columns = std::min(tiling.columns, gemm.c.columns - column);
  function(kRowMajor, a.transposed ? kTransposed : kAsItIs, b.transposed ? kTransposed : kAsItIs,
           static_cast<int>(rows), static_cast<int>(columns), static_cast<int>(gemm.a.columns), 1,
           &gemm.a.at<Real>(matrix, row, 0), static_cast<int>(a.leading), &gemm.b.at<Real>(matrix, 0, column),
           static_cast<int>(b.leading), 0, &gemm.c.at<Real>(matrix, row, column), static_cast<int>(gemm.c.columns));
  if (gemm.bias == nullptr) return;
  vectorized([&] {
    const Real* bias = static_cast<const Real*>(gemm.bias) + column;
    for (std::int64_t i = 0; i < rows; ++i) {
      Real* sums = &gemm.c.at<Real>(matrix, row + i, column);
      for (std::int64_t j = 0; j < columns; ++j) sums[j] += bias[j];
    }
  });
}

}  // namespace

bool gemm_with_openblas(const Gemm& gemm) {
  const std::optional<BlasLayout> a = blas_layout(gemm.a);
  const std::optional<BlasLayout> b = blas_layout(gemm.b);
  if ((gemm.dtype != DType::float32 && gemm.dtype != DType::float64) || !a || !b) return false;
  if (std::max({gemm.c.rows, gemm.c.columns, gemm.a.columns, a->leading, b->leading}) > INT_MAX) return false;
  const OpenBlas* const blas = is_multiplying ? nullptr : openblas();
  // Our kernels, with vectors twice as wide, take two thirds of the time.
  if (blas == nullptr || (blas->is_limited_to_avx2 && cpu_target() == CpuTarget::avx512)) return false;
  const Inside product(is_multiplying);
  const Tiling tiling(gemm, std::min(num_threads(), blas->most_callers));
  const int threads = BlasGuard::prepare(*blas, static_cast<int>(tiling.threads));
  if (threads == 0) return false;
  const std::int64_t tiles = gemm.batch * tiling.per_matrix;
  std::atomic<bool> is_whole = true;
  parallel_for(tiles, std::max<std::int64_t>(tiles / threads, 1), [&](std::int64_t begin, std::int64_t end) {
    const Inside share(is_multiplying);
    const BlasGuard guard(*blas);
    if (!guard.is_admitted()) return is_whole.store(false);
    for (std::int64_t tile = begin; tile < end; ++tile) {
      gemm.dtype == DType::float32 ? multiply_tile<float>(blas->sgemm, gemm, *a, *b, tiling, tile)
                                   : multiply_tile<double>(blas->dgemm, gemm, *a, *b, tiling, tile);
    }
  });
  return is_whole;
}

}  // namespace ndrt::detail
