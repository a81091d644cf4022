#pragma once

#include <memory>
#include <span>

#include "runtime/internal/gpu.h"

namespace ndrt::detail::cuda {

/// Uploads through the process's one pinned buffer, double-buffered: the host fills one half while the other is
/// copied. Other threads wait for the buffer until this object is destroyed.
class Staging {
 public:
  static constexpr std::int64_t kMostBatchBytes = 32 << 20;

  virtual ~Staging() = default;

  /// The half to fill next. Waits until the copies that last used that half are done.
  virtual std::span<std::byte> next_batch() = 0;
  /// Queues a copy of some of the latest batch, on the call's stream.
  virtual void send(void* device, const std::byte* staged, std::int64_t bytes) = 0;
  /// Waits for every copy.
  virtual void finish() = 0;
};

/// Each batch has room for `bytes`, or for kMostBatchBytes if that is less. `call` must outlast the result.
std::unique_ptr<Staging> begin_staging(const DeviceCall& call, std::int64_t bytes);

}  // namespace ndrt::detail::cuda
