// What the runtime and the tests compile with nvcc, for the stand-in's GPUs.

#include "runtime/cuda/check_reduction.h"
#include "runtime/internal/copy.h"
#include "tests/stand_ins/cuda_library.h"
#include "tests/support/gpu_tools.h"

namespace ndrt::detail::cuda {

void probe(int device) { const DeviceCall call(Context::gpu(device)); }

void copy_elements(StreamHandle, const ArrayView& destination, const ArrayView& source) {
  detail::copy_elements(cpu(), nullptr, destination, source);
}

void launch_check_reduction(StreamHandle, const CheckReduction& reduction) {
  bool any = reduction.has_failed_already();
  for (int slot = 0; slot < CheckPage::kSlots; ++slot) any |= reduction.has_failed(slot);
  reduction.conclude(any);
}

}  // namespace ndrt::detail::cuda

namespace ndrt::test {

std::shared_ptr<CUstream_st> make_stream() {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return {stream, [](cudaStream_t) {}};
}

void report_from_kernel(StreamHandle, const Reporter& reporter, int whole, double real) { reporter(whole, real); }

}  // namespace ndrt::test
