#include "ops/engine/on_gpu.cuh"
#include "ops/random/uniform_keys.h"

namespace ndrt::detail {

/// Moves each position to its rank in its run, which is nearly always the position alone.
struct BreakTies {
  __device__ void operator()(std::int64_t at) const {
    const std::int64_t key = keys[rough[at]];
    std::int64_t rank = at;
    for (std::int64_t other = at - 1; other >= 0 && ties(other, key); --other) rank -= keys[rough[other]] > key;
    for (std::int64_t other = at + 1; other < count && ties(other, key); ++other) rank += keys[rough[other]] < key;
    order[rank] = rough[at];
  }

  __device__ bool ties(std::int64_t other, std::int64_t key) const {
    return (keys[rough[other]] ^ key) >> kTrailingBits == 0;
  }

  const std::int64_t* keys;
  const std::int64_t* rough;
  std::int64_t* order;
  std::int64_t count;
};

void break_ties_on_gpu(const KernelCall& call) {
  const std::int64_t count = call.input(0).size();
  OnGpu::for_each(call, count,
                  BreakTies{call.input(0).data<std::int64_t>(), call.input(1).data<std::int64_t>(),
                            call.output().data<std::int64_t>(), count});
}

}  // namespace ndrt::detail
