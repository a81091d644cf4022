#include "runtime/internal/spare_threads.h"

#include <unistd.h>

#include <mutex>
#include <vector>

#include "runtime/internal/reentry.h"

namespace ndrt::detail {
namespace {

struct Probe {
  std::mutex* gate;
  pthread_t thread;
  pid_t id;
};

void* wait_at_gate(void* argument) {
  auto& probe = *static_cast<Probe*>(argument);
  probe.id = gettid();
  const std::lock_guard passed(*probe.gate);
  return nullptr;
}

}  // namespace

int count_spare_threads(int wanted) {
  std::mutex gate;
  std::vector<Probe> probes(wanted, {&gate});
  const SignalsHeld held;
  int started = 0;
  {
    const std::lock_guard closed(gate);
    // Not std::thread, whose first free would reserve a heap of 64 MiB for each.
    while (started < wanted &&
           pthread_create(&probes[started].thread, nullptr, wait_at_gate, &probes[started]) == 0)
      ++started;
  }
  probes.resize(started);
  for (const Probe& probe : probes) {
    pthread_join(probe.thread, nullptr);
    // It counts against the limits until the kernel has forgotten it, a little after the join.
    wait_until([&] { return tgkill(getpid(), probe.id, 0) != 0; });
  }
  return started;
}

}  // namespace ndrt::detail
