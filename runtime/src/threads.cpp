#include <dlfcn.h>
#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/execution.h>
#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>

#include "runtime/src/fail.h"

namespace ndrt::inline v1 {
namespace {

constinit std::atomic<int> chosen_threads = 0;

const void* library_of(const void* symbol) {
  Dl_info info{};
  return dladdr(symbol, &info) != 0 ? info.dli_fbase : nullptr;
}

// libgomp hangs in a forked child unless the parent's threads were stopped first.
[[gnu::constructor]] void stop_threads_before_fork() {
  // Looked up, since the libgomp that an older PyTorch has already loaded may lack it.
  static void* const stop = dlsym(RTLD_DEFAULT, "omp_pause_resource_all");
  // LLVM's runtime, which conda installs as libgomp, sees to forks itself, and holds its lock meanwhile.
  if (stop == nullptr || library_of(stop) == library_of(dlsym(RTLD_DEFAULT, "__kmpc_fork_call"))) return;
  pthread_atfork([] { reinterpret_cast<decltype(&omp_pause_resource_all)>(stop)(omp_pause_hard); }, nullptr,
                 nullptr);
}

}  // namespace

void set_num_threads(int count) {
  if (count < 1) detail::fail(ErrorKind::value, "set_num_threads: expected 1 or more, got {}", count);
  // OpenMP ends the process if it cannot start a thread.
  chosen_threads = std::min(count, 16 * omp_get_num_procs());
}

int num_threads() {
  const int chosen = chosen_threads.load(std::memory_order_relaxed);
  return chosen > 0 ? chosen : omp_get_max_threads();
}

namespace detail {

void split_among_threads(std::int64_t count, std::int64_t grain, RangeFunction function, const void* body) {
  if (count <= 0) return;
  const int threads =
      count < 2 * grain ? 1 : static_cast<int>(std::min<std::int64_t>(num_threads(), count / grain));
  if (threads == 1 || omp_in_parallel() != 0) return function(body, 0, count);
  std::exception_ptr failure;
#pragma omp parallel num_threads(threads)
  {
    const std::int64_t share = ceil_div(count, omp_get_num_threads());
    const std::int64_t begin = std::min(count, share * omp_get_thread_num());
    try {
      if (begin < count) function(body, begin, std::min(count, begin + share));
    } catch (...) {
#pragma omp critical(ndrt_failure)
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace detail
}  // namespace ndrt::inline v1
