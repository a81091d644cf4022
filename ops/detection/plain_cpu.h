#pragma once

#include <ndrt/ops/op.h>
#include <ndrt/runtime/detail/cpu.h>

namespace ndrt::detail {

/// As OnCpu, for bodies that do not vectorise, and so are compiled once.
struct OnPlainCpu {
  template <class Body>
  static void for_each(const KernelCall&, std::int64_t count, const Body& body) {
    parallel_for(count, grain_for(16), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) body(i);
    });
  }
};

}  // namespace ndrt::detail
