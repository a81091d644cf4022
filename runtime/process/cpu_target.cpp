#include <hwy/targets.h>
#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/internal/fail.h"
#include "runtime/internal/reentry.h"

namespace ndrt::detail {
namespace {

CpuTarget find_cpu_target() {
  CpuTarget limit = CpuTarget::avx512;
  const char* setting = std::getenv("NDRT_CPU_TARGET");
  const std::string_view name = setting == nullptr ? "" : setting;
  if (name == "baseline") {
    limit = CpuTarget::baseline;
  } else if (name == "avx2") {
    limit = CpuTarget::avx2;
  } else if (!name.empty() && name != "avx512") {
    warn(fmt::format("NDRT_CPU_TARGET should be baseline, avx2 or avx512, not '{}'", name));
  }
  const auto supported = hwy::SupportedTargets();
  if ((supported & HWY_AVX3) != 0) return limit;
  return (supported & HWY_AVX2) != 0 ? std::min(limit, CpuTarget::avx2) : CpuTarget::baseline;
}

}  // namespace

CpuTarget cpu_target() {
  return made_once([] { return find_cpu_target(); });
}

}  // namespace ndrt::detail
