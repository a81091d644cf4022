#include "ops/engine/gemm/openblas_visit.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <span>
#include <utility>

#include "runtime/internal/spare_threads.h"

namespace ndrt::detail {
namespace {

constinit std::array<OwnedLock, OpenBlas::kMostCallers> all_places;
constinit std::atomic<int> place_count = 0;  ///< OpenBLAS has mapped a buffer for each.
constinit OwnedLock door;                    ///< Its holder keeps new visitors out.
/// A lock may then belong to the code that a signal handler has interrupted, so every wait ends.
constinit std::atomic<bool> is_exiting = false;
constinit int exit_status = 0;
constinit thread_local const OpenBlas* visited = nullptr;  ///< By this thread, now.
constinit std::atomic<bool> has_lost_its_threads = false;

// The host may use OpenBLAS too, so its count of threads comes back when the last visitor leaves.
constinit OwnedLock count_lock;
constinit int visitors = 0;
constinit int hosts_threads = 1;

std::span<OwnedLock> places() { return std::span(all_places).first(place_count); }

bool is_left_by_others(const OwnedLock& lock) { return lock.is_free() || lock.is_mine(); }
bool has_no_other_visitor() { return std::ranges::all_of(places(), is_left_by_others); }

bool lock_unless_exiting(OwnedLock& lock) {
  wait_until([&] { return is_exiting || lock.try_lock(); });
  return lock.is_mine();
}

/// Takes the door and waits for the visitors to leave. Returns false, without the door, if exit has begun.
bool shut_door() {
  if (!lock_unless_exiting(door)) return false;
  wait_until([] { return is_exiting || has_no_other_visitor(); });
  if (!is_exiting) return true;
  door.unlock();
  return false;
}

void stop_visits(int status, void* /*unused*/) {
  exit_status = status;
  is_exiting = true;
  wait_until([] { return is_left_by_others(door) && has_no_other_visitor(); });
}

/// OpenBLAS's own destructor comes later, and would wait for a lock that the exiting thread holds inside it. By now
/// the program, and every library that uses ours, has been destroyed.
[[gnu::destructor]] void end_before_openblas_hangs() {
  if (visited == nullptr || !visited->is_stuck()) return;
  std::cout.flush();
  std::fflush(nullptr);
  _exit(exit_status);
}

void resume_after_fork() {
  has_lost_its_threads = true;
  if (door.is_mine()) door.unlock();
}

void resume_in_child() {
  // A thread that was about to turn back at the door does not exist here.
  for (OwnedLock& place : places()) place.unlock();
  resume_after_fork();
}

/// After a fork it would start them when their count is next set, and end the process if it could not.
bool restart_threads(const OpenBlas& blas) {
  if (!shut_door()) return false;
  const SignalsHeld held;
  const std::lock_guard shut(door, std::adopt_lock);
  if (!has_lost_its_threads) return true;
  const int lost = blas.get_threads() - 1;
  if (count_spare_threads(lost) < lost) return false;
  blas.await_threads();
  has_lost_its_threads = false;
  return true;
}

OwnedLock* try_to_enter() {
  if (!door.is_free()) return nullptr;
  for (OwnedLock& place : places()) {
    if (!place.try_lock()) continue;
    if (door.is_free() && !is_exiting) return &place;
    place.unlock();
    break;
  }
  return nullptr;
}

}  // namespace

void BlasVisit::guard_process() {
  on_exit(stop_visits, nullptr);
  pthread_atfork([] { shut_door(); }, resume_after_fork, resume_in_child);
}

int BlasVisit::prepare(const OpenBlas& blas, int threads) {
  if (has_lost_its_threads && blas.build == OpenBlas::Build::pthreads && !restart_threads(blas)) return 0;
  const auto taken = static_cast<int>(std::ranges::count(places(), false, &OwnedLock::is_free));
  const int wanted = std::min(taken + threads, blas.most_callers);
  if (wanted > place_count && shut_door()) {
    const SignalsHeld held;
    const std::lock_guard shut(door, std::adopt_lock);
    if (wanted > place_count) place_count = blas.map_buffers(place_count, wanted);
  }
  return std::min<int>(threads, place_count);
}

BlasVisit::BlasVisit(const OpenBlas& blas) : blas_(blas) {
  wait_until([&] { return is_exiting || (place_ = try_to_enter()) != nullptr; });
  if (!is_admitted()) return;
  visited = &blas;
  if (blas.build == OpenBlas::Build::openmp) {
    own_threads_ = blas.get_threads();
    blas.set_threads(1);
  } else if (lock_unless_exiting(count_lock)) {
    if (visitors++ == 0) {
      hosts_threads = blas.get_threads();
      if (hosts_threads != 1) blas.set_threads(1);
    }
    count_lock.unlock();
  } else {
    std::exchange(place_, nullptr)->unlock();
  }
}

BlasVisit::~BlasVisit() {
  visited = nullptr;
  if (!is_admitted()) return;
  if (blas_.build == OpenBlas::Build::openmp) {
    blas_.set_threads(own_threads_);
  } else if (lock_unless_exiting(count_lock)) {
    if (--visitors == 0 && hosts_threads != 1) blas_.set_threads(hosts_threads);
    count_lock.unlock();
  }
  place_->unlock();
}

}  // namespace ndrt::detail
