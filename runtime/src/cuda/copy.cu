#include <ndrt/runtime/detail/map_gpu.cuh>

#include "runtime/src/copy.h"
#include "runtime/src/cuda/faults.h"

namespace ndrt::inline v1::detail::cuda {
namespace {

__global__ void do_nothing() {}

}  // namespace

void probe(int device) {
  const DeviceCall call(Context::gpu(device));
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, do_nothing), "loading ndrt's kernels");
}

void set_bytes(const DeviceCall& call, void* device, int value, std::int64_t bytes) {
  check(cudaMemsetAsync(device, value, bytes, call.stream_handle()), "filling GPU memory");
}

void upload(const DeviceCall& call, void* device, const void* source, std::int64_t bytes) {
  if (bytes == 0) return;
  check(cudaMemcpyAsync(device, source, bytes, cudaMemcpyDefault, call.stream_handle()), "copying to the GPU");
}

void download(const DeviceCall& call, void* host, const void* device, std::int64_t bytes) {
  if (bytes > 0) {
    check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, call.stream_handle()),
          "copying from the GPU");
  }
  synchronize(call);
}

void copy_elements(StreamHandle stream, const ArrayView& destination, const ArrayView& source) {
  visit_as_words(destination, source, [&]<class Word>(Word, const ArrayView& to, const ArrayView& from) {
    map_on_gpu<Word, Word>(stream, Identity{}, to, from);
  });
}

}  // namespace ndrt::inline v1::detail::cuda
