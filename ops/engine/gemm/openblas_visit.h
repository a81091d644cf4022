#pragma once

// Who may be inside OpenBLAS. It has buffers for a limited number of callers. It also stops its threads at exit and
// before a fork, and hangs or crashes if another thread is inside it then.

#include "ops/engine/gemm/openblas_library.h"
#include "runtime/internal/reentry.h"

namespace ndrt::detail {

/// Waits for a place in OpenBLAS, and keeps that to the calling thread meanwhile.
class BlasVisit {
 public:
  /// Guards exit and fork. Call it once, after OpenBLAS has loaded, so that these handlers run before its own.
  static void guard_process();
  /// Makes places for a product on `threads` threads, if it can, and returns how many there are for it.
  static int prepare(const OpenBlas& blas, int threads);

  explicit BlasVisit(const OpenBlas& blas);
  ~BlasVisit();
  BlasVisit(const BlasVisit&) = delete;
  BlasVisit& operator=(const BlasVisit&) = delete;

  /// False once exit has begun.
  bool is_admitted() const { return place_ != nullptr; }

 private:
  const OpenBlas& blas_;
  OwnedLock* place_ = nullptr;
  int own_threads_ = 1;
};

}  // namespace ndrt::detail
