#include "gluon/optimizer/update_kernel.h"
#include "ops/internal/array_table.cuh"

namespace ndrt::detail {

void update_on_gpu(const KernelCall& call) {
  for_each_launch(call, [&](const auto& table, const auto& body) { for_each_chunk_on_gpu(call, table, body); });
}

}  // namespace ndrt::detail
