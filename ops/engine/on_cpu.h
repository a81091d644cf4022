#pragma once

#include <ndrt/ops/op.h>
#include <ndrt/runtime/detail/map_cpu.h>

#include "ops/engine/reduce_cpu.h"

namespace ndrt::detail {

/// The CPU's engines. A kernel that is a template over OnCpu and OnGpu is written once for both devices.
struct OnCpu {
  template <class Out, class... In, class Functor, class... Views>
  static void map(const KernelCall&, const Functor& functor, const ArrayView& out, const Views&... in) {
    map_on_cpu<Out, In...>(functor, out, in...);
  }

  template <class Reducer>
  static void reduce(const KernelCall&, const Reducer& reducer, const ReductionPlan& plan,
                     std::span<std::byte> workspace) {
    reduce_on_cpu(CpuLoops<Reducer>(reducer), plan, workspace);
  }

  /// Calls `body(i)` for each i below `count`, in any order.
  template <class Body>
  static void for_each(const KernelCall&, std::int64_t count, const Body& body) {
    parallel_for(count, grain_for(4), [&](std::int64_t begin, std::int64_t end) {
      vectorized([body, begin, end] {
        for (std::int64_t i = begin; i < end; ++i) body(i);
      });
    });
  }
};

}  // namespace ndrt::detail
