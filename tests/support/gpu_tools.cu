#include <ndrt/runtime/launch.cuh>

#include "tests/support/gpu_tools.h"

namespace ndrt::test {
namespace {

__global__ void slow_fill_kernel(float* data, std::int64_t count, float value, int milliseconds) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  // As cuBLAS's kernels may, it lets one that is launched early start at once. That one must wait by itself.
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  for (int i = 0; i < 10 * milliseconds; ++i) __nanosleep(100000);
  for (std::int64_t i = threadIdx.x; i < count; i += blockDim.x) data[i] = value;
}

__global__ void report_kernel(Reporter reporter, int whole, double real) { reporter(whole, real); }

__global__ void write_kernel(int* address) { *address = 1; }

}  // namespace

std::shared_ptr<CUstream_st> make_stream() {
  cudaStream_t stream = nullptr;
  if (cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) != cudaSuccess)
    throw std::runtime_error("no stream");
  return {stream, cudaStreamDestroy};
}

void slow_fill(StreamHandle stream, float* data, std::int64_t count, float value, int milliseconds) {
  launch(slow_fill_kernel, {1, 256}, stream, data, count, value, milliseconds);
}

void* allocate_on_stream(StreamHandle stream, std::size_t bytes) {
  void* memory = nullptr;
  return cudaMallocAsync(&memory, bytes, stream) == cudaSuccess ? memory : nullptr;
}

void free_on_stream(StreamHandle stream, void* memory) { cudaFreeAsync(memory, stream); }

bool is_busy(StreamHandle stream) { return cudaStreamQuery(stream) == cudaErrorNotReady; }

void report_from_kernel(StreamHandle stream, const Reporter& reporter, int whole, double real) {
  launch(report_kernel, {4, 64}, stream, reporter, whole, real);
}

void write_to_wild_address(StreamHandle stream) {
  launch(write_kernel, {1, 1}, stream, reinterpret_cast<int*>(0xdead0000));
}

void leave_a_failed_call_unchecked() {
  void* memory = nullptr;
  cudaMalloc(&memory, std::size_t{1} << 60);
}

}  // namespace ndrt::test
