#pragma once

// A signal handler that calls exit runs destructors on top of whatever its thread was doing, and they may call us.
// What the thread held then is never released, so nothing may wait for it.

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

namespace ndrt::detail {

/// Waits for what other threads usually finish soon. It sleeps if they do not, so that they can have the core.
template <class Condition>
void wait_until(const Condition& condition) {
  for (int spins = 100; !condition();) {
    if (spins == 0) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    } else {
      --spins;
      std::this_thread::yield();
    }
  }
}

/// Returns whether the condition was met in time.
template <class Condition>
bool wait_at_most(std::chrono::nanoseconds patience, const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  bool is_met = false;
  wait_until([&] { return (is_met = condition()) || std::chrono::steady_clock::now() > deadline; });
  return is_met;
}

/// A lock whose owner is known at every instruction. A recursive mutex learns its owner only after it is taken.
class OwnedLock {
 public:
  bool try_lock() {
    pthread_t nobody{};
    return is_free() && owner_.compare_exchange_strong(nobody, pthread_self());
  }
  void unlock() { owner_.store({}, std::memory_order_release); }

  bool is_free() const { return owner_ == pthread_t{}; }
  bool is_mine() const { return owner_ == pthread_self(); }

  /// Returns false, at once, if this thread holds it already.
  bool lock_unless_mine() {
    if (is_mine()) return false;
    wait_until([this] { return try_lock(); });
    return true;
  }

 private:
  std::atomic<pthread_t> owner_{};
};

/// Holds a lock for a few steps, each of which leaves the guarded data readable. A thread that holds the lock
/// already does not wait.
class ReentrantGuard {
 public:
  explicit ReentrantGuard(OwnedLock& lock) : taken_(lock.lock_unless_mine() ? &lock : nullptr) {}
  ~ReentrantGuard() {
    if (taken_ != nullptr) taken_->unlock();
  }
  ReentrantGuard(const ReentrantGuard&) = delete;
  ReentrantGuard& operator=(const ReentrantGuard&) = delete;

 private:
  OwnedLock* taken_;
};

/// Puts off this thread's signals, over rare work that cannot be left half done. It costs two system calls.
class SignalsHeld {
 public:
  SignalsHeld() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~SignalsHeld() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;

 private:
  sigset_t before_;
};

/// What the lambda `make` gave at the first call. A plain static would wait for itself, if it were interrupted.
template <class Make>
const auto& made_once(Make make) {
  static constinit std::atomic<const decltype(make())*> made = nullptr;
  if (made == nullptr) {
    const SignalsHeld held;
    static const auto value = make();
    made = &value;
  }
  return *made;
}

/// Sets one of this thread's flags while the object lives. A call that finds the flag set has interrupted a call of
/// the same kind.
class Inside {
 public:
  explicit Inside(std::atomic<bool>& flag) : flag_(flag), before_(flag) { set(true); }
  ~Inside() { set(before_); }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;

 private:
  void set(bool value) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    flag_.store(value, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  std::atomic<bool>& flag_;
  bool before_;
};

}  // namespace ndrt::detail
