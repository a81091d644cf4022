#pragma once

// Memory that is not ours, and how it goes back.

#include <cxxabi.h>
#include <unistd.h>

#include "runtime/internal/storage.h"

namespace ndrt::detail {

/// Destroying it gives some memory back to its owner.
struct Owner {
  virtual ~Owner() = default;
};

enum class Release {
  when_idle,        ///< After all our work on the memory.
  in_stream_order,  ///< Work on the storage's own stream may still be queued.
};

/// Deletes `owner` now or, without waiting here, once the GPU has finished with `storage`. If the GPU is lost to
/// exit, a fork or a crash, the owner is never deleted, since its deleter could not use the GPU either.
void release_owner(Storage& storage, Owner* owner, Release moment) noexcept;

[[noreturn]] inline void sleep_until_exit() {
  while (true) pause();
}

/// For a destructor. Python ends a thread that asks for its lock during finalisation by unwinding it, which would
/// abort the process here. Such a thread sleeps until the process ends. That unwinding has no object, which UBSan
/// would report.
template <class Deleter>
__attribute__((no_sanitize("undefined"))) void call_foreign_deleter(const Deleter& deleter) noexcept {
  try {
    deleter();
  } catch (const abi::__forced_unwind&) {
    sleep_until_exit();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the memory is lost, but the process is not.
  }
}

}  // namespace ndrt::detail
