// Counts GPUs through NVML, because cudaGetDeviceCount would start CUDA and spoil a later fork.

#include <cuda_runtime_api.h>
#include <unistd.h>

#include <cstdlib>

#include "runtime/cuda/lifetime.h"
#include "runtime/internal/cuda/faults.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/shared_library.h"
#include "runtime/process/visible_devices.h"

namespace ndrt::detail::cuda {
namespace {

/// The UUIDs of the machine's GPUs, or nothing if NVML cannot tell.
std::optional<std::vector<std::string>> ask_nvml() {
  int (*init)() = nullptr;
  int (*shutdown)() = nullptr;
  int (*get_count)(unsigned*) = nullptr;
  int (*get_handle)(unsigned, void**) = nullptr;
  int (*get_uuid)(void*, char*, unsigned) = nullptr;
  const SharedLibrary nvml{"libnvidia-ml.so.1"};
  if (!nvml.find(init, "nvmlInit_v2") || !nvml.find(shutdown, "nvmlShutdown") ||
      !nvml.find(get_count, "nvmlDeviceGetCount_v2") || !nvml.find(get_handle, "nvmlDeviceGetHandleByIndex_v2") ||
      !nvml.find(get_uuid, "nvmlDeviceGetUUID") || init() != 0) {
    return std::nullopt;
  }
  std::optional<std::vector<std::string>> uuids;
  if (unsigned count = 0; get_count(&count) == 0) {
    uuids.emplace();
    for (unsigned index = 0; index < count; ++index) {
      void* device = nullptr;
      char uuid[96] = {};
      // A GPU that this process may not open has no handle.
      if (get_handle(index, &device) == 0 && get_uuid(device, uuid, sizeof(uuid)) == 0) uuids->emplace_back(uuid);
    }
  }
  shutdown();
  return uuids;
}

GpuCount ask_cuda() {
  const bool has_device_file = access("/dev/nvidia0", F_OK) == 0;
  if (!SharedLibrary{"libcuda.so.1"}.is_open()) {
    return {.unusable = has_device_file, .reason = "no NVIDIA driver is installed (libcuda.so.1 was not found)"};
  }
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess) {
    note_cuda_started();
    return {.count = count, .reason = "CUDA finds no GPU"};
  }
  return {.unusable = has_device_file && status != cudaErrorNoDevice, .reason = cudaGetErrorString(status)};
}

GpuCount count_gpus() {
  const auto uuids = ask_nvml();
  if (!uuids) return ask_cuda();
  const char* setting = std::getenv("CUDA_VISIBLE_DEVICES");
  if (setting == nullptr || uuids->empty()) {
    return {.count = static_cast<int>(uuids->size()), .reason = "the NVIDIA driver finds no GPU"};
  }
  const std::optional<int> count = count_visible_devices(setting, *uuids);
  if (!count) return ask_cuda();
  return {.count = *count, .reason = fmt::format("CUDA_VISIBLE_DEVICES='{}' leaves no GPU visible", setting)};
}

}  // namespace

const GpuCount& gpu_count() {
  static const GpuCount* const once = [] {
    auto* taken = new GpuCount(count_gpus());
    taken->count = std::min(taken->count, kMaxDevices);
    return taken;
  }();
  return *once;
}

GpuInfo describe(const DeviceCall& call) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, call.context().device_id()), "describing the GPU");
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  return {properties.name, 10 * properties.major + properties.minor, static_cast<std::int64_t>(free),
          static_cast<std::int64_t>(total)};
}

}  // namespace ndrt::detail::cuda
