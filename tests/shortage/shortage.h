#pragma once

// Makes the requests for a resource fail on demand. To do so, this program replaces operator new and the C
// library's writes.

#include <ndrt/runtime/context.h>

#include <cstdint>

namespace ndrt::test {

enum class Resource { heap, arrays, disk };

/// While it lives, requests in all threads are counted, and the one after `granted` of them is refused.
class Shortage {
 public:
  /// With `lasts`, so is every later one.
  Shortage(Resource resource, std::int64_t granted, bool lasts);
  ~Shortage();
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;

  /// Whether the latest one refused anything.
  static bool was_felt();
};

/// While it lives, arrays on the host and on `context` get their memory from a pool that a Shortage reaches.
class LimitedPool {
 public:
  explicit LimitedPool(Context context);
  ~LimitedPool();
  LimitedPool(const LimitedPool&) = delete;
  LimitedPool& operator=(const LimitedPool&) = delete;

 private:
  Context context_;
};

/// Blocks of the heap and of a LimitedPool that have not been freed.
std::int64_t live_blocks();

}  // namespace ndrt::test
