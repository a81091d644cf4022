// Counts GPUs through NVML, because asking CUDA would start it and spoil a later fork.

#include <unistd.h>

#include <cstdlib>

#include "runtime/cuda/driver.h"
#include "runtime/cuda/lifetime.h"
#include "runtime/internal/cuda/faults.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/shared_library.h"
#include "runtime/process/gpu_support.h"
#include "runtime/process/visible_devices.h"
#include "runtime/process/visible_gpus.h"

namespace ndrt::detail::cuda {
namespace {

constexpr CudaBuild kBuild = {.toolkit = CUDART_VERSION, .architectures = NDRT_CUDA_ARCHITECTURES};

struct Census : VisibleGpus {
  bool is_final = false;
  std::optional<std::string> setting;  ///< CUDA_VISIBLE_DEVICES as it was.
  const Census* earlier = nullptr;     ///< Another thread may still be reading it.
};

constinit std::atomic<const Census*> latest = nullptr;

/// The machine's GPUs, in the order of their buses.
struct Machine {
  std::vector<std::string> uuids;
  std::vector<int> architectures;
};

/// Null if NVML cannot tell.
const Machine* ask_nvml() {
  int (*init)() = nullptr;
  int (*shutdown)() = nullptr;
  int (*get_count)(unsigned*) = nullptr;
  int (*get_handle)(unsigned, void**) = nullptr;
  int (*get_uuid)(void*, char*, unsigned) = nullptr;
  int (*get_capability)(void*, int*, int*) = nullptr;
  const SharedLibrary nvml{"libnvidia-ml.so.1"};
  if (!nvml.find(init, "nvmlInit_v2") || !nvml.find(shutdown, "nvmlShutdown") ||
      !nvml.find(get_count, "nvmlDeviceGetCount_v2") || !nvml.find(get_handle, "nvmlDeviceGetHandleByIndex_v2") ||
      !nvml.find(get_uuid, "nvmlDeviceGetUUID") ||
      !nvml.find(get_capability, "nvmlDeviceGetCudaComputeCapability") || init() != 0) {
    return nullptr;
  }
  auto machine = std::make_unique<Machine>();
  unsigned count = 0;
  bool is_known = get_count(&count) == 0;
  for (unsigned index = 0; is_known && index < count; ++index) {
    void* device = nullptr;
    char uuid[96] = {};
    // A GPU that this process may not open has no handle.
    if (get_handle(index, &device) != 0 || get_uuid(device, uuid, sizeof(uuid)) != 0) continue;
    int major = 0;
    int minor = 0;
    is_known = get_capability(device, &major, &minor) == 0;
    machine->uuids.emplace_back(uuid);
    machine->architectures.push_back(10 * major + minor);
  }
  shutdown();
  return is_known ? machine.release() : nullptr;
}

int driver_version() {
  int version = 0;
  driver()->get_version(&version);
  return version;
}

std::string problem_with(int architecture) {
  const std::string problem = kBuild.problem_with_driver(driver_version());
  return problem.empty() ? kBuild.problem_with_gpu(architecture, driver_version()) : problem;
}

Census tally(std::vector<std::string> problems, const std::string& reason_for_none) {
  problems.resize(std::min<std::size_t>(problems.size(), kMaxDevices));
  Census census;
  census.count = static_cast<int>(std::ranges::count(problems, ""));
  census.unusable = census.count == 0 && !problems.empty();
  census.reason = census.unusable ? problems.front() : reason_for_none;
  census.problems = std::move(problems);
  return census;
}

Census final_failure(const std::string& reason, bool may_have_gpu = true) {
  Census census = tally({}, reason);
  census.unusable = may_have_gpu && access("/dev/nvidia0", F_OK) == 0;
  census.is_final = true;
  return census;
}

/// Whether we, or another library, have started CUDA. It reads CUDA_VISIBLE_DEVICES only then.
bool has_started() {
  int count = 0;
  return driver()->count_devices(&count) == CUDA_SUCCESS;
}

Census ask_cuda() {
  if (!has_started()) {
    if (const CUresult status = driver()->start(0); status != CUDA_SUCCESS)
      return final_failure(cudaGetErrorString(static_cast<cudaError_t>(status)), status != CUDA_ERROR_NO_DEVICE);
    note_cuda_started();
  }
  int count = 0;
  driver()->count_devices(&count);
  std::vector<std::string> problems;
  for (int number = 0; number < count; ++number) {
    CUdevice device = 0;
    int major = 0;
    int minor = 0;
    driver()->get_device(&device, number);
    driver()->get_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    driver()->get_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    problems.push_back(problem_with(10 * major + minor));
  }
  Census census = tally(std::move(problems), "CUDA finds no GPU");
  census.is_final = true;
  return census;
}

/// By default CUDA puts the fastest GPU first, by a rule of its own.
bool numbers_by_bus() {
  const char* order = std::getenv("CUDA_DEVICE_ORDER");
  return order != nullptr && std::string_view(order) == "PCI_BUS_ID";
}

Census take_census(const char* setting) {
  if (driver() == nullptr) return final_failure("no NVIDIA driver is installed (libcuda.so.1 was not found)");
  if (has_started()) return ask_cuda();
  const Machine* const machine = made_once([] { return ask_nvml(); });
  if (machine == nullptr) return ask_cuda();
  std::vector<std::string> all;
  std::ranges::transform(machine->architectures, std::back_inserter(all), problem_with);
  if (all.empty()) return tally({}, "the NVIDIA driver finds no GPU");

  const std::optional<std::vector<int>> visible = list_visible_devices(setting, machine->uuids);
  if (!visible) return ask_cuda();
  if (visible->empty()) return tally({}, fmt::format("CUDA_VISIBLE_DEVICES='{}' leaves no GPU visible", setting));
  const auto usable = std::ranges::count(all, "");
  const bool is_by_uuid = setting != nullptr && std::string_view(setting).starts_with("GPU-");
  if (usable != 0 && usable != std::ssize(all) && !is_by_uuid && !numbers_by_bus()) return ask_cuda();
  std::vector<std::string> problems;
  for (const int index : *visible) problems.push_back(all[index]);
  return tally(std::move(problems), "");
}

const Census& renew(const Census* known) {
  const char* text = std::getenv("CUDA_VISIBLE_DEVICES");
  const auto setting = text == nullptr ? std::nullopt : std::optional<std::string>(text);
  if (known != nullptr && known->setting == setting && !has_started()) return *known;
  auto census = std::make_unique<Census>(take_census(text));
  census->setting = setting;
  census->earlier = known;
  return latest.compare_exchange_strong(known, census.get()) ? *census.release() : *known;
}

}  // namespace

const VisibleGpus& visible_gpus() {
  const Census* const known = latest.load(std::memory_order_acquire);
  return known != nullptr && known->is_final ? *known : renew(known);
}

const GpuCount& gpu_count() { return visible_gpus(); }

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
