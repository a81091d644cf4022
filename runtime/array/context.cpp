#include <ndrt/runtime/context.h>

#include <ostream>
#include <utility>

#include "runtime/internal/fail.h"
#include "runtime/internal/gpu.h"

namespace ndrt {
namespace {

constinit thread_local Context current_context;

Context find_best() {
  const detail::cuda::Census& census = detail::cuda::census();
  std::string problem = census.reason;
  if (census.count > 0) {
    try {
      detail::cuda::probe(0);
      return Context::gpu(0);
    } catch (const Error& error) {
      problem = error.what();
    }
  }
  if (census.count > 0 || census.unusable) {
    detail::warn(fmt::format("a GPU is present but unusable, so the CPU is used: {}", problem));
  }
  return Context::cpu();
}

}  // namespace

Context Context::gpu(int device_id) {
  const detail::cuda::Census& census = detail::cuda::census();
  if (census.count == 0) detail::fail(ErrorKind::device, "gpu({}) is not available: {}", device_id, census.reason);
  if (device_id < 0 || device_id >= census.count) {
    detail::fail(ErrorKind::device, "gpu({}) is not available: the visible GPUs are 0 to {}", device_id,
                 census.count - 1);
  }
  return Context(device_id);
}

Context Context::best() {
  static const Context best = find_best();
  return detail::cuda::lost_to_fork() ? cpu() : best;
}

Context Context::current() { return current_context; }

int num_gpus() { return detail::cuda::census().count; }

std::string to_string(Context context) {
  return fmt::format("{}({})", context.is_gpu() ? "gpu" : "cpu", context.device_id());
}

std::ostream& operator<<(std::ostream& out, Context context) { return out << to_string(context); }

ContextScope::ContextScope(Context context) : previous_(std::exchange(current_context, context)) {}

ContextScope::~ContextScope() { current_context = previous_; }

}  // namespace ndrt
