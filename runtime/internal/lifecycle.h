#pragma once

// All that ndrt does at a fork and at exit, and in which order. Nothing else calls pthread_atfork or atexit.

#include "runtime/internal/reentry.h"

namespace ndrt::detail {

/// Steps run in this order before a fork, and in reverse after it. Threads are stopped before any lock is taken,
/// since a thread may need one to end, and the allocator's lock is last, since the holders of the others allocate.
enum class ForkStep {
  onednn,    ///< Waits for the convolutions in progress.
  openblas,  ///< Waits for the products in progress: OpenBLAS stops its threads next.
  openmp,    ///< Stops the idle threads, for which libgomp would wait in the child.
  registry,  ///< These hold a lock over the fork, so that the child finds it free.
  parameters,
  models,
  host_pool,
  cuda,    ///< The child may not use a GPU.
  random,  ///< The child gets a seed of its own.
  count,
};

struct ForkHandlers {
  void (*before)() = nullptr;
  void (*in_parent)() = nullptr;
  void (*in_child)() = nullptr;
};

/// Call it once for a step. All steps then run before the handlers of the libraries that are loaded by now.
void on_fork(ForkStep step, const ForkHandlers& handlers);

template <OwnedLock& Lock>
void hold_over_fork(ForkStep step) {
  static constinit thread_local bool taken = false;
  const auto release = [] {
    if (taken) Lock.unlock();
  };
  on_fork(step, {[] { taken = Lock.lock_unless_mine(); }, release, release});
}

/// Steps run in this order. Each must come before the exit handlers of the library that it guards, and otherwise
/// runs as late as it can, so that the program's destructors can still compute.
enum class ExitStep {
  onednn,         ///< Waits for the convolutions in progress. Later ones use our own GEMM.
  openblas,       ///< Waits for the products in progress. Later ones use our own GEMM.
  cuda,           ///< Closes the gate, and copies the GPU's arrays to the host.
  process_group,  ///< Waits for the other ranks, and finalises MPI.
  unload,         ///< After every destructor of the program: ends the process if OpenBLAS would hang it.
  count,
};

/// Call it once for a step, after its library has started. The handler is given the exit status.
void on_exit(ExitStep step, void (*handler)(int));

/// Moves a step, and so those before it, ahead of the exit handlers that a library has just registered.
void run_earlier_at_exit(ExitStep step);

}  // namespace ndrt::detail
