#pragma once

#include <ndrt/runtime/config.h>

namespace ndrt::detail {

/// While one lasts, this thread's ops use no other threads. It is for a thread that is one of several workers.
class NDRT_API SerialScope {
 public:
  SerialScope();
  ~SerialScope();
  SerialScope(const SerialScope&) = delete;
  SerialScope& operator=(const SerialScope&) = delete;
};

}  // namespace ndrt::detail
