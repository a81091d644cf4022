#pragma once

// CUDA's life in this process: the gate that every GPU call holds, exit and fork.

#include <mutex>
#include <new>

#include "runtime/internal/gpu.h"
#include "runtime/internal/reentry.h"

namespace ndrt::detail::cuda {

/// A mutex that throws, where another would wait for good, if a signal has interrupted its holder on this thread.
class Mutex : public OwnedLock {
 public:
  void lock() {
    if (!lock_unless_mine()) throw_interrupted();
  }

 private:
  [[noreturn]] static void throw_interrupted();
};

/// Guards the lists of streams, blocks and checks, and what each storage remembers of them.
Mutex& state_mutex();

/// Call right after the first CUDA call: an exit handler registered then runs while the GPU still answers.
void note_cuda_started();

/// Returns once the exit handler, if it is running, has finished.
void wait_for_rescue() noexcept;

/// Whether this thread is running the exit handler.
bool is_rescuing();

void leave_gate() noexcept;

/// Holds the gate, which closes after a fork and when the process exits. A thread may hold it many times over.
class GatePass {
 public:
  /// Throws the reason if the gate is closed.
  GatePass();
  /// Is false if the gate is closed.
  explicit GatePass(std::nothrow_t) noexcept;
  ~GatePass() {
    if (held_) leave_gate();
  }
  GatePass(const GatePass&) = delete;
  GatePass& operator=(const GatePass&) = delete;

  explicit operator bool() const { return held_; }
  /// Leaves it to the caller to call leave_gate.
  void keep_gate() { held_ = false; }

 private:
  bool held_;
};

}  // namespace ndrt::detail::cuda
