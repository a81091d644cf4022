#pragma once

// Random numbers beside those of the generator that all threads share.

#include <ndrt/runtime/config.h>

#include <atomic>
#include <cstdint>

namespace ndrt::detail {

struct Generator {
  std::atomic<std::uint64_t> seed = 0;
  std::atomic<std::uint64_t> draws = 0;
  std::atomic<std::uint64_t> forks = 0;
};

/// The seed that the next forked child would get, and it counts as that fork. The generator's own draws stay as
/// they are, and a checkpoint restores the count.
NDRT_API std::uint64_t take_child_seed();

/// While one lasts, this thread has a generator of its own.
class NDRT_API RandomStreamScope {
 public:
  explicit RandomStreamScope(std::uint64_t seed);
  ~RandomStreamScope();
  RandomStreamScope(const RandomStreamScope&) = delete;
  RandomStreamScope& operator=(const RandomStreamScope&) = delete;

 private:
  Generator own_;
  Generator* outer_;
};

}  // namespace ndrt::detail
