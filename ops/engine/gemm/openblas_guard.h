#pragma once

// Limits the threads that are inside OpenBLAS, which has buffers for a limited number of callers. OpenBLAS also
// stops its threads at exit and before a fork, and hangs or crashes if a caller is inside it then.

#include "ops/engine/gemm/openblas_library.h"
#include "runtime/internal/reentry.h"

namespace ndrt::detail {

/// Waits for a free slot, and keeps OpenBLAS from using threads of its own while the guard lives.
class BlasGuard {
 public:
  /// Guards exit and fork. Call it once, after OpenBLAS has loaded, so that these handlers run before its own.
  static void guard_process();
  /// Makes slots for a product on `threads` threads, as far as memory allows, and returns how many it may use.
  static int prepare(const OpenBlas& blas, int threads);

  explicit BlasGuard(const OpenBlas& blas);
  ~BlasGuard();
  BlasGuard(const BlasGuard&) = delete;
  BlasGuard& operator=(const BlasGuard&) = delete;

  /// False once exit has begun.
  bool is_admitted() const { return slot_ != nullptr; }

 private:
  const OpenBlas& blas_;
  OwnedLock* slot_ = nullptr;
  int own_threads_ = 1;
};

}  // namespace ndrt::detail
