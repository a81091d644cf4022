// Bytes to and from the GPU.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <vector>

#include "runtime/internal/cuda/event.h"
#include "runtime/internal/cuda/faults.h"
#include "runtime/internal/shared_library.h"

namespace ndrt::detail::cuda {
namespace {

// Enough for the labels and lengths of a batch.
constexpr std::int64_t kMostRestagedBytes = 1 << 20;

}  // namespace

Context context_of_address(const void* memory) {
  // The driver's own call fails harmlessly until someone has started CUDA, and no memory is a GPU's before that.
  static const auto get_attribute = [] {
    decltype(&cuPointerGetAttribute) function = nullptr;
    SharedLibrary{"libcuda.so.1"}.find(function, "cuPointerGetAttribute");
    return function;
  }();
  const auto ask = [&](CUpointer_attribute attribute) {
    int answer = -1;
    const auto address = reinterpret_cast<CUdeviceptr>(memory);
    return get_attribute != nullptr && get_attribute(&answer, attribute, address) == CUDA_SUCCESS ? answer : -1;
  };
  return ask(CU_POINTER_ATTRIBUTE_MEMORY_TYPE) == CU_MEMORYTYPE_DEVICE
             ? gpu(ask(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL))
             : cpu();
}

void set_bytes(const DeviceCall& call, void* device, int value, std::int64_t bytes) {
  check(cudaMemsetAsync(device, value, bytes, call.stream_handle()), "filling GPU memory");
}

void upload(const DeviceCall& call, void* device, const void* source, std::int64_t bytes) {
  if (bytes == 0) return;
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, source), "looking up an address");
  if (attributes.type != cudaMemoryTypeDevice)
    call.refuse_in_capture("copy from the host, labels and lengths too,");
  // CUDA reads ordinary memory at once, but an embedder's pinned or managed memory only when the stream gets there.
  bool is_read_late = attributes.type == cudaMemoryTypeHost || attributes.type == cudaMemoryTypeManaged;
  std::vector<std::byte> ordinary;
  if (attributes.type == cudaMemoryTypeHost && bytes <= kMostRestagedBytes) {
    ordinary.assign(static_cast<const std::byte*>(source), static_cast<const std::byte*>(source) + bytes);
    source = ordinary.data();
    is_read_late = false;
  }
  check(cudaMemcpyAsync(device, source, bytes, cudaMemcpyDefault, call.stream_handle()), "copying to the GPU");
  if (is_read_late) synchronize(call);
}

void download(const DeviceCall& call, void* host, const void* device, std::int64_t bytes) {
  if (bytes > 0) {
    const RelaxedCaptureMode relaxed;  // A copy to ordinary memory waits.
    check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, call.stream_handle()),
          "copying from the GPU");
  }
  synchronize(call);
}

}  // namespace ndrt::detail::cuda
