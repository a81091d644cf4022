#include "ops/ctc/decode.h"
#include "ops/engine/on_gpu.cuh"

namespace ndrt::detail::ctc {

void collapse_on_gpu(const KernelCall& call, bool is_greedy) {
  OnGpu::for_each(call, call.output(1).size(), Collapse(call, is_greedy));
}

void join_words_on_gpu(const KernelCall& call) { OnGpu::for_each(call, call.output(1).size(), JoinWords(call)); }

}  // namespace ndrt::detail::ctc
