#include "runtime/internal/lifecycle.h"

#include <cstdlib>

namespace ndrt::detail {
namespace {

constexpr int kForkSteps = static_cast<int>(ForkStep::count);

constinit ForkHandlers fork_handlers[kForkSteps];
constinit std::atomic<unsigned> fork_steps = 0;  ///< A bit for each step that has handlers.
constinit thread_local unsigned steps_of_this_fork = 0;
/// The handlers below are registered again with each step, and only the outermost pair acts.
constinit thread_local int fork_depth = 0;

void run_fork_step(int step, void (*ForkHandlers::*which)()) {
  if ((steps_of_this_fork >> step & 1) != 0 && fork_handlers[step].*which != nullptr)
    (fork_handlers[step].*which)();
}

void before_fork() {
  if (fork_depth++ > 0) return;
  steps_of_this_fork = fork_steps;
  for (int step = 0; step < kForkSteps; ++step) run_fork_step(step, &ForkHandlers::before);
}

template <void (*ForkHandlers::*Which)()>
void after_fork() {
  if (--fork_depth > 0) return;
  for (int step = kForkSteps - 1; step >= 0; --step) run_fork_step(step, Which);
}

using ExitHandler = std::atomic<void (*)(int)>;

constinit ExitHandler exit_handlers[static_cast<int>(ExitStep::count)] = {};
constinit int exit_status = 0;

void run_exit_steps(int status, void* last) {
  exit_status = status;
  for (ExitHandler* handler = exit_handlers; handler <= last; ++handler) {
    if (auto* const pending = handler->exchange(nullptr)) pending(status);
  }
}

[[gnu::destructor]] void run_unload_step() {
  if (auto* const pending = exit_handlers[static_cast<int>(ExitStep::unload)].load()) pending(exit_status);
}

}  // namespace

void on_fork(ForkStep step, const ForkHandlers& handlers) {
  fork_handlers[static_cast<int>(step)] = handlers;
  fork_steps |= 1U << static_cast<int>(step);
  pthread_atfork(before_fork, after_fork<&ForkHandlers::in_parent>, after_fork<&ForkHandlers::in_child>);
}

void on_exit(ExitStep step, void (*handler)(int)) {
  exit_handlers[static_cast<int>(step)] = handler;
  if (step != ExitStep::unload) run_earlier_at_exit(step);
}

// The C library runs the latest handler first.
void run_earlier_at_exit(ExitStep step) { ::on_exit(run_exit_steps, &exit_handlers[static_cast<int>(step)]); }

}  // namespace ndrt::detail
