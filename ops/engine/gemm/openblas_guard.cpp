#include "ops/engine/gemm/openblas_guard.h"

#include <ndrt/runtime/detail/cpu.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <iostream>
#include <mutex>
#include <span>
#include <utility>

#include "runtime/internal/lifecycle.h"

namespace ndrt::detail {
namespace {

constinit std::array<OwnedLock, OpenBlas::kMostCallers> all_slots;
constinit std::atomic<int> slot_count = 0;  ///< OpenBLAS has mapped a buffer for each.
constinit OwnedLock exclusive_lock;         ///< While it is held, no new call starts.
/// A lock may then belong to the code that a signal handler has interrupted, so every wait ends.
constinit std::atomic<bool> is_exiting = false;
constinit thread_local const OpenBlas* in_use = nullptr;  ///< Set while this thread is in OpenBLAS.
constinit std::atomic<bool> has_lost_its_threads = false;

// The embedder may use OpenBLAS too, so its count of threads comes back when the last call ends.
constinit OwnedLock count_lock;
constinit int callers = 0;
constinit int embedders_threads = 1;

std::span<OwnedLock> slots() { return std::span(all_slots).first(slot_count); }

bool is_free_of_others(const OwnedLock& lock) { return lock.is_free() || lock.is_mine(); }
bool has_no_other_caller() { return std::ranges::all_of(slots(), is_free_of_others); }

bool lock_unless_exiting(OwnedLock& lock) {
  wait_until([&] { return is_exiting || lock.try_lock(); });
  return lock.is_mine();
}

/// Takes the exclusive lock and waits for the calls in progress. Returns false, without the lock, if exit has
/// begun.
bool lock_exclusively() {
  if (!lock_unless_exiting(exclusive_lock)) return false;
  wait_until([] { return is_exiting || has_no_other_caller(); });
  if (!is_exiting) return true;
  exclusive_lock.unlock();
  return false;
}

void stop_calls(int /*status*/) {
  is_exiting = true;
  wait_until([] { return is_free_of_others(exclusive_lock) && has_no_other_caller(); });
}

/// OpenBLAS's own destructor comes later, and would wait for a lock that the exiting thread holds inside it. By now
/// the program, and every library that uses ours, has been destroyed.
void end_before_openblas_hangs(int status) {
  if (in_use == nullptr || !in_use->is_stuck()) return;
  std::cout.flush();
  std::fflush(nullptr);
  _exit(status);
}

void resume_after_fork() {
  has_lost_its_threads = true;
  if (exclusive_lock.is_mine()) exclusive_lock.unlock();
}

void resume_in_child() {
  // A thread that was about to give its slot back does not exist here.
  for (OwnedLock& slot : slots()) slot.unlock();
  resume_after_fork();
}

/// After a fork OpenBLAS would restart its threads when their count is next set, and end the process if it could
/// not.
bool restart_threads(const OpenBlas& blas) {
  if (!lock_exclusively()) return false;
  const SignalsHeld held;
  const std::lock_guard exclusive(exclusive_lock, std::adopt_lock);
  if (!has_lost_its_threads) return true;
  const int lost = blas.get_threads() - 1;
  if (count_spare_threads(lost) < lost) return false;
  blas.await_threads();
  has_lost_its_threads = false;
  return true;
}

OwnedLock* try_to_enter() {
  if (!exclusive_lock.is_free()) return nullptr;
  for (OwnedLock& slot : slots()) {
    if (!slot.try_lock()) continue;
    if (exclusive_lock.is_free() && !is_exiting) return &slot;
    slot.unlock();
    break;
  }
  return nullptr;
}

}  // namespace

void BlasGuard::guard_process() {
  on_exit(ExitStep::openblas, stop_calls);
  on_exit(ExitStep::unload, end_before_openblas_hangs);
  on_fork(ForkStep::openblas, {[] { lock_exclusively(); }, resume_after_fork, resume_in_child});
}

int BlasGuard::prepare(const OpenBlas& blas, int threads) {
  if (has_lost_its_threads && blas.build == OpenBlas::Build::pthreads && !restart_threads(blas)) return 0;
  const auto taken = static_cast<int>(std::ranges::count(slots(), false, &OwnedLock::is_free));
  const int wanted = std::min(taken + threads, blas.most_callers);
  if (wanted > slot_count && lock_exclusively()) {
    const SignalsHeld held;
    const std::lock_guard exclusive(exclusive_lock, std::adopt_lock);
    if (wanted > slot_count) slot_count = blas.map_buffers(slot_count, wanted);
  }
  return std::min<int>(threads, slot_count);
}

BlasGuard::BlasGuard(const OpenBlas& blas) : blas_(blas) {
  wait_until([&] { return is_exiting || (slot_ = try_to_enter()) != nullptr; });
  if (!is_admitted()) return;
  in_use = &blas;
  if (blas.build == OpenBlas::Build::openmp) {
    own_threads_ = blas.get_threads();
    blas.set_threads(1);
  } else if (lock_unless_exiting(count_lock)) {
    if (callers++ == 0) {
      embedders_threads = blas.get_threads();
      if (embedders_threads != 1) blas.set_threads(1);
    }
    count_lock.unlock();
  } else {
    std::exchange(slot_, nullptr)->unlock();
  }
}

BlasGuard::~BlasGuard() {
  in_use = nullptr;
  if (!is_admitted()) return;
  if (blas_.build == OpenBlas::Build::openmp) {
    blas_.set_threads(own_threads_);
  } else if (lock_unless_exiting(count_lock)) {
    if (--callers == 0 && embedders_threads != 1) blas_.set_threads(embedders_threads);
    count_lock.unlock();
  }
  slot_->unlock();
}

}  // namespace ndrt::detail
