#pragma once

#include <ndrt/ops/op.h>

namespace ndrt::detail {

/// Lists the places where a mask is set, from the running count of them.
struct ListPlace {
  const std::int64_t* counts;
  std::int64_t* places;

  NDRT_INLINE void operator()(std::int64_t i) const {
    if (counts[i] != (i == 0 ? 0 : counts[i - 1])) places[counts[i] - 1] = i;
  }
};

template <class Device>
void run_list_places(const KernelCall& call) {
  Device::for_each(call, call.input(0).size(),
                   ListPlace{call.input(0).data<std::int64_t>(), call.output().data<std::int64_t>()});
}

void run_list_places_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
