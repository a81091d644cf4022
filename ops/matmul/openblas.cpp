#include <pthread.h>
#include <semaphore.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "ops/matmul/gemm.h"
#include "runtime/src/settings.h"
#include "runtime/src/shared_library.h"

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
  bool usable = false;
  std::atomic<int> threads = 0;

  OpenBlas() {
    if (!settings().use_blas) return;
    const SharedLibrary library{"libopenblas.so.0", "libopenblas.so"};
    usable = library.find(sgemm, "cblas_sgemm") && library.find(dgemm, "cblas_dgemm") &&
             library.find(set_threads, "openblas_set_num_threads");
    Visit::open(count_safe_callers(library));
  }
};

template <class Real>
void multiply(GemmFunction<Real>* function, const Gemm& gemm, BlasLayout a, BlasLayout b) {
  for (std::int64_t i = 0; i < gemm.batch; ++i) {
    function(kRowMajor, a.transposed ? kTransposed : kAsItIs, b.transposed ? kTransposed : kAsItIs,
             static_cast<int>(gemm.c.rows), static_cast<int>(gemm.c.columns), static_cast<int>(gemm.a.columns), 1,
             &gemm.a.at<Real>(i, 0, 0), static_cast<int>(a.leading), &gemm.b.at<Real>(i, 0, 0),
             static_cast<int>(b.leading), 0, &gemm.c.at<Real>(i, 0, 0), static_cast<int>(gemm.c.columns));
  }
}

}  // namespace

bool gemm_with_openblas(const Gemm& gemm) {
  const std::optional<BlasLayout> a = blas_layout(gemm.a);
  const std::optional<BlasLayout> b = blas_layout(gemm.b);
  if (!is_floating(gemm.dtype) || !a || !b) return false;
  if (std::max({gemm.c.rows, gemm.c.columns, gemm.a.columns, a->leading, b->leading}) > INT_MAX) return false;
  static OpenBlas blas;
  if (!blas.usable) return false;
  const Visit visit;
  if (!Visit::is_admitted()) return false;
  if (const int threads = num_threads(); blas.threads.exchange(threads) != threads) blas.set_threads(threads);
  if (gemm.dtype == DType::float32) {
    multiply<float>(blas.sgemm, gemm, *a, *b);
  } else {
    multiply<double>(blas.dgemm, gemm, *a, *b);
  }
  return true;
}

}  // namespace ndrt::inline v1::detail
