#pragma once

#include <ndrt/runtime/detail/bits.h>

#include "runtime/internal/gpu.h"
#include "runtime/internal/storage.h"

namespace ndrt::detail {

/// Host memory from the pool that starts on a cache line. Its contents are not set.
class Scratch {
 public:
  static constexpr std::int64_t kLineBytes = 64;

  explicit Scratch(std::int64_t bytes) : storage_(allocate(DeviceCall(cpu()), bytes + kLineBytes)) {}

  template <class T>
  T* at(std::int64_t offset_bytes = 0) const {
    const std::uintptr_t skipped = -reinterpret_cast<std::uintptr_t>(storage_->data) % kLineBytes;
    return reinterpret_cast<T*>(storage_->data + skipped + offset_bytes);
  }

 private:
  std::shared_ptr<Storage> storage_;
};

}  // namespace ndrt::detail
