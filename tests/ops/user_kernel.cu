#undef NDEBUG

#include "tests/ops/user_kernel.h"

namespace ndrt::test {
namespace {

__global__ void copy_matrix(StridedView<const float, 2> in, StridedView<float, 2> out) {
  out(blockIdx.x, threadIdx.x) = in(blockIdx.x, threadIdx.x);
}

__global__ void read_past_the_end(StridedView<const std::int16_t, 1> in) { in(in.extent(0)); }

}  // namespace

void read_past_the_end_on_gpu(const KernelCall& call) {
  launch(read_past_the_end, {1, 1}, call.stream(), call.input<std::int16_t, 1>(0));
}

void copy_matrix_on_gpu(const KernelCall& call) {
  const auto in = call.input<float, 2>(0);
  launch(copy_matrix, {static_cast<unsigned>(in.extent(0)), static_cast<unsigned>(in.extent(1))}, call.stream(), in,
         call.output<float, 2>());
}

}  // namespace ndrt::test
