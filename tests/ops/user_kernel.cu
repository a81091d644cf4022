#include "tests/ops/user_kernel.h"

namespace ndrt::test {
namespace {

__global__ void copy_matrix(StridedView<const float, 2> in, StridedView<float, 2> out) {
  out(blockIdx.x, threadIdx.x) = in(blockIdx.x, threadIdx.x);
}

}  // namespace

void copy_matrix_on_gpu(const KernelCall& call) {
  const auto in = call.input<float, 2>(0);
  launch(copy_matrix, {static_cast<unsigned>(in.extent(0)), static_cast<unsigned>(in.extent(1))}, call.stream(), in,
         call.output<float, 2>());
}

}  // namespace ndrt::test
