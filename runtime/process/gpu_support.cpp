#include "runtime/process/gpu_support.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

namespace ndrt::detail {
namespace {

/// The first driver for each release of CUDA.
constexpr std::pair<int, int> kDrivers[] = {{12000, 525}, {12040, 550}, {12050, 555}, {12060, 560},
                                            {12080, 570}, {12090, 575}, {13000, 580}, {13010, 590}};

std::string name_release(int release) { return fmt::format("CUDA {}.{}", release / 1000, release % 1000 / 10); }

std::string ask_for_driver(int needed, int present) {
  const auto* known = std::ranges::find(kDrivers, needed, &std::pair<int, int>::first);
  const std::string name =
      known == std::end(kDrivers) ? "for " + name_release(needed) : fmt::to_string(known->second);
  return fmt::format("NVIDIA driver {} or later, and the installed one is for {}", name, name_release(present));
}

}  // namespace

std::string CudaBuild::problem_with_driver(int driver) const {
  // From 12.8 on, kernels are compressed in a way that drivers know since 12.4.
  const int needed = std::max(toolkit / 1000 * 1000, toolkit >= 12080 ? 12040 : 0);
  if (driver >= needed) return {};
  return fmt::format("this ndrt was built with {}, which needs {}", name_release(toolkit),
                     ask_for_driver(needed, driver));
}

std::string CudaBuild::problem_with_gpu(int architecture, int driver) const {
  bool has_ptx = false;
  for (std::string_view rest = architectures; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    int built = 0;
    const auto [end, error] = std::from_chars(entry.begin(), entry.end(), built);
    if (error != std::errc()) return {};  // Only nvcc knows what `all` and `native` stand for.
    const std::string_view suffix(end, entry.end());
    const bool is_same_family = built / 10 == architecture / 10;
    if (built > architecture || (suffix.starts_with('a') && built != architecture) ||
        (suffix.starts_with('f') && !is_same_family)) {
      continue;
    }
    if (is_same_family && !suffix.ends_with("-virtual")) return {};
    has_ptx |= !suffix.ends_with("-real");
  }
  if (has_ptx && driver >= toolkit) return {};
  if (has_ptx) {
    return fmt::format("this ndrt has only PTX for the GPU's sm_{}, which needs {}", architecture,
                       ask_for_driver(toolkit, driver));
  }
  if (architecture < 75) return fmt::format("the GPU is an sm_{}, and ndrt needs sm_75 or later", architecture);
  return fmt::format("this ndrt has kernels for {}, and none for the GPU's sm_{}; rebuild it with CUDAARCHS={}",
                     architectures, architecture, architecture);
}

}  // namespace ndrt::detail
