#include "add.h"

namespace {

__global__ void add_kernel(Input a, Input b, Output out) {
  const std::int64_t i = blockIdx.x;
  for (std::int64_t j = threadIdx.x; j < out.extent(1); j += blockDim.x) out(i, j) = a(i, j) + b(i, j);
}

}  // namespace

int add_on_gpu(const Input& a, const Input& b, const Output& out, void* stream) {
  if (out.size() > 0) add_kernel<<<out.extent(0), 128, 0, static_cast<cudaStream_t>(stream)>>>(a, b, out);
  return cudaGetLastError();
}
