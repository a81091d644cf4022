// OpenBLAS computes tiles of a product on our threads. With threads of its own, each pool would spin while the
// other works, which halves the speed of a training step.

#include <ndrt/runtime/detail/cpu.h>
#include <pthread.h>
#include <semaphore.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <numeric>
#include <thread>

#include "ops/matmul/gemm.h"
#include "ops/matmul/openblas_library.h"
#include "runtime/src/settings.h"

namespace ndrt::inline v1::detail {
namespace {

// CBLAS's constants. Declaring them here keeps OpenBLAS out of the build.
constexpr int kRowMajor = 101;
constexpr int kAsItIs = 111;
constexpr int kTransposed = 112;

template <class Real>
using GemmFunction = void(int, int, int, int, int, int, Real, const Real*, int, const Real*, int, Real, Real*, int);

/// OpenBLAS stops its threads at exit and before a fork, and hangs or crashes if another thread is inside it then.
/// So calls hold this, and handlers that run just before its own wait for them. Calls that come meanwhile, or
/// after exit has begun, are turned away to our own GEMM.
class Visit {
 public:
  /// Waits for one of the places.
  Visit() {
    while (sem_wait(&free_places) != 0) continue;  // A signal interrupted it.
    ++inside;
  }
  ~Visit() {
    --inside;
    sem_post(&free_places);
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

  static bool is_admitted() { return closers == 0; }

  /// Makes `count` places, and guards exit and fork.
  static void open(int count) {
    places = count;
    sem_init(&free_places, 0, places);
    std::atexit(close);
    pthread_atfork(
        close, [] { --closers; },
        [] {
          inside = 0;
          sem_init(&free_places, 0, places);
          --closers;
        });
  }

 private:
  static void close() {
    ++closers;
    while (inside > 0) std::this_thread::yield();
  }

  static inline constinit int places = 0;
  static inline sem_t free_places;
  static inline constinit std::atomic<int> inside = 0;
  static inline constinit std::atomic<int> closers = 0;
};

/// OpenBLAS ends the process when its table of buffers is full. That has two for each thread that it was built
/// for, and at least 50. Its own threads may take half, and each caller takes one.
int count_safe_callers(const SharedLibrary& library) {
  constexpr int kLeast = 24;
  constexpr const char* kKey = "MAX_THREADS=";
  const char* (*get_config)() = nullptr;
  const char* found = library.find(get_config, "openblas_get_config") ? std::strstr(get_config(), kKey) : nullptr;
  return found == nullptr ? kLeast
                          : std::max(kLeast, static_cast<int>(std::strtol(found + std::strlen(kKey), nullptr, 10)));
}

struct OpenBlas {
  GemmFunction<float>* sgemm = nullptr;
  GemmFunction<double>* dgemm = nullptr;
  void (*set_threads)(int) = nullptr;
  int (*get_threads)() = nullptr;
  bool usable = false;

  OpenBlas() {
    if (!settings().use_blas) return;
    const SharedLibrary library = open_openblas();
    usable = library.find(sgemm, "cblas_sgemm") && library.find(dgemm, "cblas_dgemm") &&
             library.find(set_threads, "openblas_set_num_threads") &&
             library.find(get_threads, "openblas_get_num_threads");
    Visit::open(count_safe_callers(library));
  }
};

/// Keeps OpenBLAS to the calling threads while any of these lives. The host may use it too, so its setting comes
/// back.
class WithoutBlasThreads {
 public:
  explicit WithoutBlasThreads(const OpenBlas& blas) : blas_(blas) {
    const std::lock_guard lock(mutex);
    if (holders++ > 0) return;
    hosts_threads = blas_.get_threads();
    blas_.set_threads(1);
  }
  ~WithoutBlasThreads() {
    const std::lock_guard lock(mutex);
    if (--holders == 0) blas_.set_threads(hosts_threads);
  }
  WithoutBlasThreads(const WithoutBlasThreads&) = delete;
  WithoutBlasThreads& operator=(const WithoutBlasThreads&) = delete;

 private:
  static inline constinit std::mutex mutex;
  static inline constinit int holders = 0;
  static inline constinit int hosts_threads = 1;

  const OpenBlas& blas_;
};

/// Cuts the products into equal tiles, the same number for each thread that they repay.
struct Tiling {
  explicit Tiling(const Gemm& gemm) : rows(gemm.c.rows), columns(gemm.c.columns) {
    constexpr double kLeastTermsPerThread = 1 << 18;
    constexpr std::int64_t kRegisterEdge = 16;
    const double terms = static_cast<double>(gemm.batch * rows * columns) * static_cast<double>(gemm.a.columns);
    threads = static_cast<std::int64_t>(std::clamp<double>(terms / kLeastTermsPerThread, 1, num_threads()));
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
  function(kRowMajor, a.transposed ? kTransposed : kAsItIs, b.transposed ? kTransposed : kAsItIs,
           static_cast<int>(std::min(tiling.rows, gemm.c.rows - row)),
           static_cast<int>(std::min(tiling.columns, gemm.c.columns - column)), static_cast<int>(gemm.a.columns), 1,
           &gemm.a.at<Real>(matrix, row, 0), static_cast<int>(a.leading), &gemm.b.at<Real>(matrix, 0, column),
           static_cast<int>(b.leading), 0, &gemm.c.at<Real>(matrix, row, column), static_cast<int>(gemm.c.columns));
}

}  // namespace

bool gemm_with_openblas(const Gemm& gemm) {
  const std::optional<BlasLayout> a = blas_layout(gemm.a);
  const std::optional<BlasLayout> b = blas_layout(gemm.b);
  if (!is_floating(gemm.dtype) || !a || !b) return false;
  if (std::max({gemm.c.rows, gemm.c.columns, gemm.a.columns, a->leading, b->leading}) > INT_MAX) return false;
  static OpenBlas blas;
  if (!blas.usable) return false;
  const Tiling tiling(gemm);
  const std::int64_t tiles = gemm.batch * tiling.per_matrix;
  std::atomic<bool> is_whole = true;
  parallel_for(tiles, std::max<std::int64_t>(tiles / tiling.threads, 1), [&](std::int64_t begin, std::int64_t end) {
    const Visit visit;
    if (!Visit::is_admitted()) return is_whole.store(false);
    const WithoutBlasThreads alone(blas);
    for (std::int64_t tile = begin; tile < end; ++tile) {
      gemm.dtype == DType::float32 ? multiply_tile<float>(blas.sgemm, gemm, *a, *b, tiling, tile)
                                   : multiply_tile<double>(blas.dgemm, gemm, *a, *b, tiling, tile);
    }
  });
  return is_whole;
}

}  // namespace ndrt::inline v1::detail
