#include <ndrt/runtime/context.h>

#include <atomic>
#include <ostream>
#include <utility>

#include "runtime/internal/fail.h"
#include "runtime/process/visible_gpus.h"

namespace ndrt {
namespace {

constinit thread_local Context current_context;

Context fall_back_to_cpu(const std::string& problem) {
  static constinit std::atomic_flag has_warned;
  if (!has_warned.test_and_set())
    detail::warn(fmt::format("a GPU is present but unusable, so the CPU is used: {}", problem));
  return Context::cpu();
}

/// A GPU that is counted can still fail to start, as when another process has it to itself.
Context first_that_starts() {
  const std::vector<std::string>& problems = detail::cuda::visible_gpus().problems;
  std::string first_failure;
  for (int id = 0; id < std::ssize(problems); ++id) {
    if (!problems[id].empty()) continue;
    try {
      detail::cuda::probe(id);
      return Context::gpu(id);
    } catch (const Error& error) {
      if (first_failure.empty()) first_failure = error.what();
    }
  }
  return fall_back_to_cpu(first_failure);
}

}  // namespace

void detail::throw_no_such_cpu(int device_id) {
  fail(ErrorKind::value, "cpu({}) is no context: its number must not be negative", device_id);
}

Context Context::gpu(int device_id) {
  const detail::cuda::VisibleGpus& gpus = detail::cuda::visible_gpus();
  const auto refuse = [&](const std::string& reason) {
    detail::fail(ErrorKind::device, "gpu({}) is not available: {}", device_id, reason);
  };
  if (device_id < 0 || device_id >= std::ssize(gpus.problems))
    refuse(gpus.count == 0 ? gpus.reason : fmt::format("the visible GPUs are 0 to {}", gpus.problems.size() - 1));
  if (!gpus.problems[device_id].empty()) refuse(gpus.problems[device_id]);
  return with_code(device_id);
}

Context Context::best() {
  const detail::cuda::GpuCount& gpus = detail::cuda::gpu_count();
  if (gpus.count == 0) return gpus.unusable ? fall_back_to_cpu(gpus.reason) : cpu();
  static const Context best = first_that_starts();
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
