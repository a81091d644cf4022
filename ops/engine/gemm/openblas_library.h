#pragma once

#include "runtime/internal/shared_library.h"

namespace ndrt::detail {

template <class Real>
using GemmFunction = void(int, int, int, int, int, int, Real, const Real*, int, const Real*, int, Real, Real*, int);

/// The functions of an OpenBLAS. Declaring them here keeps its headers out of the build.
struct OpenBlas {
  /// As openblas_get_parallel numbers them.
  enum class Build { serial, pthreads, openmp };

  static constexpr int kMostCallers = 256;

  /// Opens the library with kernels that suit this CPU, unless the user or the embedder has chosen already.
  OpenBlas();

  /// Whether there is memory to open OpenBLAS, which retries a refused allocation for ever.
  static bool has_room_to_open();
  /// Returns once its own threads are running and have taken their buffers, which could otherwise be a caller's.
  void await_threads() const;
  /// Makes OpenBLAS map a buffer for each of `callers`, of which `mapped` have theirs already. No product may be
  /// running. Returns the number of callers that memory sufficed for.
  int map_buffers(int mapped, int callers) const;
  /// Whether the lock on its buffers is held for good, by code that a signal handler has interrupted.
  bool is_stuck() const;

  bool usable = false;
  bool is_limited_to_avx2 = false;
  Build build = Build::serial;
  int most_callers = 1;  ///< How many threads may be inside OpenBLAS at once.
  GemmFunction<float>* sgemm = nullptr;
  GemmFunction<double>* dgemm = nullptr;
  // The count of its threads: the process's or, in the OpenMP build, the calling thread's.
  void (*set_threads)(int) = nullptr;
  int (*get_threads)() = nullptr;

 private:
  int (*run_on_threads_)(int count, void (*function)(void*), void* argument, int stride) = nullptr;
  void* (*take_buffer_)(int) = nullptr;
  void (*return_buffer_)(void*) = nullptr;
};

}  // namespace ndrt::detail
