#include <hwy/targets.h>
#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/devices.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/internal/fail.h"
#include "runtime/internal/gpu.h"
#include "runtime/internal/reentry.h"
#include "runtime/process/visible_gpus.h"

namespace ndrt {
namespace {

using detail::CpuTarget;

// In the order of CpuTarget.
constexpr std::string_view kTargetSettings[] = {"baseline", "avx2", "avx512"};
constexpr std::string_view kVectorNames[] = {"baseline", "AVX2", "AVX-512"};

CpuTarget find_cpu_target() {
  const char* setting = std::getenv("NDRT_CPU_TARGET");
  const std::string_view name = setting == nullptr ? "" : setting;
  const std::string_view* found = std::ranges::find(kTargetSettings, name);
  const bool is_known = found != std::end(kTargetSettings);
  if (!is_known && !name.empty())
    detail::warn(fmt::format("NDRT_CPU_TARGET should be baseline, avx2 or avx512, not '{}'", name));
  const CpuTarget limit = is_known ? static_cast<CpuTarget>(found - kTargetSettings) : CpuTarget::avx512;
  const auto supported = hwy::SupportedTargets();
  if ((supported & HWY_AVX3) != 0) return limit;
  return (supported & HWY_AVX2) != 0 ? std::min(limit, CpuTarget::avx2) : CpuTarget::baseline;
}

std::string describe_gpu(int device_id) try {
  const GpuInfo info = gpu_info(device_id);
  return fmt::format("{}, sm_{}, {} free of {}", info.name, info.architecture,
                     detail::describe_bytes(info.free_bytes), detail::describe_bytes(info.total_bytes));
} catch (const Error& error) {
  return fmt::format("unusable: {}", error.what());
}

}  // namespace

CpuTarget detail::cpu_target() {
  return made_once([] { return find_cpu_target(); });
}

GpuInfo gpu_info(int device_id) {
  const detail::DeviceCall call(gpu(device_id));
  detail::cuda::probe(device_id);
  return detail::cuda::describe(call);
}

std::string describe_installation() {
  std::string text =
      fmt::format("ndrt {}\nbuild: {}\ncpu(0): {} threads, {} vectors\n", NDRT_VERSION, NDRT_BUILD_OPTIONS,
                  num_threads(), kVectorNames[static_cast<int>(detail::cpu_target())]);
  const detail::cuda::VisibleGpus& gpus = detail::cuda::visible_gpus();
  if (gpus.count == 0) return text + fmt::format("no GPU: {}\n", gpus.reason);
  for (int id = 0; id < std::ssize(gpus.problems); ++id) text += fmt::format("gpu({}): {}\n", id, describe_gpu(id));
  return text;
}

}  // namespace ndrt
