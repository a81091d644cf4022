#include <dlfcn.h>
#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/execution.h>
#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>

#include "runtime/internal/fail.h"
#include "runtime/internal/lifecycle.h"
#include "runtime/internal/serial_scope.h"

namespace ndrt {
namespace {

constinit std::atomic<int> chosen_threads = 0;
constinit thread_local int serial_scopes = 0;

/// The size of this thread's last team, whose threads OpenMP keeps.
constinit thread_local int team_size = 1;
/// Held while a team grows, so that two do not count on the same spare threads.
constinit detail::OwnedLock growth_lock;

const void* library_of(const void* symbol) {
  Dl_info info{};
  return dladdr(symbol, &info) != 0 ? info.dli_fbase : nullptr;
}

[[gnu::constructor]] void stop_threads_before_fork() {
  // Looked up, since the libgomp that an older PyTorch has already loaded may lack it.
  static void* stop = dlsym(RTLD_DEFAULT, "omp_pause_resource_all");
  // LLVM's runtime, which conda installs as libgomp, sees to forks itself, and holds its lock meanwhile.
  if (library_of(stop) == library_of(dlsym(RTLD_DEFAULT, "__kmpc_fork_call"))) stop = nullptr;
  const auto stop_threads = [] {
    if (stop != nullptr) reinterpret_cast<decltype(&omp_pause_resource_all)>(stop)(omp_pause_hard);
    team_size = 1;
  };
  detail::on_fork(detail::ForkStep::openmp, {.before = stop_threads, .in_child = [] { growth_lock.unlock(); }});
}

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

/// The size of a team for `shares` shares of work: smaller only if the system refuses threads. It does not shrink
/// with the work, since libgomp would end the threads that are left out.
int gather_team(int shares) {
  if (shares <= team_size) return team_size = std::max(shares, std::min(team_size, num_threads()));
  const detail::ReentrantGuard held(growth_lock);
  const int wanted = shares - team_size;
  const int spare = detail::count_spare_threads(wanted);
  // Near the limit, half are left for whoever else shares it.
  team_size += spare == wanted ? spare : spare / 2;
#pragma omp parallel num_threads(team_size)
  std::atomic_signal_fence(std::memory_order_seq_cst);  // An empty region would be compiled away.
  return team_size;
}

/// What the threads of one parallel region share.
struct Region {
  std::atomic<int> working = 0;
  std::atomic<bool> is_abandoned = false;
  std::atomic_flag has_failed;
  std::exception_ptr failure;
};

/// The parallel region that this thread is in. The destructor finds one only if a signal handler has called exit.
/// It then runs before any global is destroyed, and stops the other threads from using the region's arrays.
struct CurrentRegion {
  ~CurrentRegion() {
    Region* const interrupted = region;
    if (interrupted == nullptr) return;
    interrupted->is_abandoned = true;
    // The other threads may be waiting for something that this thread holds.
    detail::wait_at_most(std::chrono::seconds(5), [&] { return interrupted->working <= (is_working ? 1 : 0); });
  }

  static inline constinit thread_local std::atomic<Region*> region = nullptr;
  static inline constinit thread_local std::atomic<bool> is_working = false;
};

/// Makes this thread a member of `region`, or of none, and returns the one before.
Region* join(Region* region) {
  static thread_local const CurrentRegion current;
  return CurrentRegion::region.exchange(region);
}

void run_share(Region& region, detail::RangeFunction function, const void* body, std::int64_t begin,
               std::int64_t end) {
  Region* const before = join(&region);
  {
    const detail::Inside share(CurrentRegion::is_working);
    ++region.working;
    try {
      if (!region.is_abandoned) function(body, begin, end);
    } catch (...) {
      if (!region.has_failed.test_and_set()) region.failure = std::current_exception();
    }
    --region.working;
  }
  join(before);
}

/// Set a little longer than omp_in_parallel, since OpenMP cannot be entered while it starts or ends a region.
constinit thread_local std::atomic<bool> leads_team = false;

}  // namespace

void set_num_threads(int count) {
  if (count < 1) detail::fail(ErrorKind::value, "set_num_threads: expected 1 or more, got {}", count);
  // More would only use up the threads that the system allows.
  chosen_threads = std::min(count, 16 * omp_get_num_procs());
}

int num_threads() {
  if (serial_scopes > 0) return 1;
  const int chosen = chosen_threads.load(std::memory_order_relaxed);
  return chosen > 0 ? chosen : omp_get_max_threads();
}

namespace detail {

SerialScope::SerialScope() { ++serial_scopes; }
SerialScope::~SerialScope() { --serial_scopes; }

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
    // A thread counts against the limits until the kernel has forgotten it, a little after the join.
    wait_until([&] { return tgkill(getpid(), probe.id, 0) != 0; });
  }
  return started;
}

void split_among_threads(std::int64_t count, std::int64_t grain, RangeFunction function, const void* body) {
  if (count <= 0) return;
  const int shares = count < 2 * grain ? 1 : static_cast<int>(std::min<std::int64_t>(num_threads(), count / grain));
  if (shares == 1 || leads_team || omp_in_parallel() != 0) return function(body, 0, count);
  const Inside leading(leads_team);
  const int team = gather_team(shares);
  Region region;
  join(&region);
#pragma omp parallel num_threads(team)
  {
    const std::int64_t share = ceil_div(count, std::min(shares, omp_get_num_threads()));
    const std::int64_t begin = share * omp_get_thread_num();
    if (begin < count) run_share(region, function, body, begin, std::min(count, begin + share));
  }
  join(nullptr);
  if (region.failure) std::rethrow_exception(region.failure);
}

}  // namespace detail
}  // namespace ndrt
