#include <ndrt/runtime/context.h>

#include <ostream>
#include <utility>

#include "runtime/internal/fail.h"
#include "runtime/internal/gpu.h"

namespace ndrt {
namespace {

constinit thread_local Context current_context;

Context find_best() {
  const detail::cuda::GpuCount& gpus = detail::cuda::gpu_count();
  std::string problem = gpus.reason;
  if (gpus.count > 0) {
    try {
      detail::cuda::probe(0);
      return Context::gpu(0);
    } catch (const Error& error) {
      problem = error.what();
    }
  }
  if (gpus.count > 0 || gpus.unusable) {
    detail::warn(fmt::format("a GPU is present but unusable, so the CPU is used: {}", problem));
  }
  return Context::cpu();
}

}  // namespace

void detail::throw_no_such_cpu(int device_id) {
  fail(ErrorKind::value, "cpu({}) is no context: its number must not be negative", device_id);
}

Context Context::gpu(int device_id) {
  const detail::cuda::GpuCount& gpus = detail::cuda::gpu_count();
  if (gpus.count == 0) detail::fail(ErrorKind::device, "gpu({}) is not available: {}", device_id, gpus.reason);
  if (device_id < 0 || device_id >= gpus.count) {
    detail::fail(ErrorKind::device, "gpu({}) is not available: the visible GPUs are 0 to {}", device_id,
                 gpus.count - 1);
  }
  return with_code(device_id);
}

Context Context::best() {
  static const Context best = find_best();
  return detail::cuda::lost_to_fork() ? cpu() : best;
}

Context Context::current() { return current_context; }

int num_gpus() { return detail::cuda::gpu_count().count; }

std::string to_string(Context context) {
  return fmt::format("{}({})", context.is_gpu() ? "gpu" : "cpu", context.device_id());
}

std::ostream& operator<<(std::ostream& out, Context context) { return out << to_string(context); }

ContextScope::ContextScope(Context context) : previous_(std::exchange(current_context, context)) {}

ContextScope::~ContextScope() { current_context = previous_; }

}  // namespace ndrt
