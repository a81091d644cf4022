#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/devices.h>

#include "runtime/internal/fail.h"
#include "runtime/internal/gpu.h"

namespace ndrt {
namespace {

const char* vector_name() {
  switch (detail::cpu_target()) {
    case detail::CpuTarget::avx512: return "AVX-512";
    case detail::CpuTarget::avx2: return "AVX2";
    default: return "baseline";
  }
}

std::string describe_gpu(int device_id) try {
  const GpuInfo info = gpu_info(device_id);
  return fmt::format("{}, sm_{}, {} free of {}", info.name, info.architecture,
                     detail::describe_bytes(info.free_bytes), detail::describe_bytes(info.total_bytes));
} catch (const Error& error) {
  return fmt::format("unusable: {}", error.what());
}

}  // namespace

GpuInfo gpu_info(int device_id) {
  const detail::DeviceCall call(gpu(device_id));
  detail::cuda::probe(device_id);
  return detail::cuda::describe(call);
}

std::string describe_installation() {
  std::string text = fmt::format("ndrt {}\nbuild: {}\ncpu(0): {} threads, {} vectors\n", NDRT_VERSION,
                                 NDRT_BUILD_OPTIONS, num_threads(), vector_name());
  if (num_gpus() == 0) return text + fmt::format("no GPU: {}\n", detail::cuda::gpu_count().reason);
  for (int id = 0; id < num_gpus(); ++id) text += fmt::format("gpu({}): {}\n", id, describe_gpu(id));
  return text;
}

}  // namespace ndrt
