#include "runtime/internal/cuda/loading.h"

#include <unistd.h>

#include "runtime/cuda/lifetime.h"
#include "runtime/internal/lifecycle.h"

namespace ndrt::detail::cuda {
namespace {

/// On a busy machine, cuDNN can take many seconds to load or to compile a kernel.
constexpr std::chrono::seconds kPatience{60};
/// Each move takes memory for good. Long before this many, the libraries have loaded all that they will.
constexpr int kMostMoves = 4096;

constinit std::atomic<int> loadings = 0;
constinit std::atomic<int> moves = 0;
constinit std::atomic<bool> is_exiting = false;
constinit thread_local int own_loadings = 0;
constinit thread_local bool is_exiting_thread = false;

/// `exit` destroys its thread's objects before it runs any handler.
struct StartOfExit {
  ~StartOfExit() {
    is_exiting_thread = true;
    is_exiting = true;
    if (!lost_to_fork()) wait_at_most(kPatience, [] { return loadings <= own_loadings; });
  }
};

/// Another thread's objects are destroyed when it ends, too.
[[gnu::constructor]] void watch_main_thread() {
  if (gettid() != getpid()) return;
  static thread_local const StartOfExit start;
}

}  // namespace

Loading::Loading() {
  ++own_loadings;
  ++loadings;
  is_allowed_ = !is_exiting || is_exiting_thread;
}

Loading::~Loading() {
  if (is_allowed_ && moves < kMostMoves) {
    ++moves;
    run_earlier_at_exit(ExitStep::cuda);
  }
  --loadings;
  --own_loadings;
}

}  // namespace ndrt::detail::cuda
