#include "runtime/cuda/lifetime.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "runtime/cuda/check_batch.h"
#include "runtime/cuda/pool.h"
#include "runtime/cuda/stream.h"
#include "runtime/internal/cuda/faults.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/lifecycle.h"
#include "runtime/internal/settings.h"

namespace ndrt::detail::cuda {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kExitPatience = 5s;
constexpr auto kOtherThreadDelay = 10s;

enum class Phase { running, rescuing, shut_down, forked };

// All trivially destructible, so that they outlast every destructor.
constinit std::atomic<Phase> phase = Phase::running;
constinit std::atomic<bool> started = false;
constinit std::atomic<int> gate_holders = 0;
constinit thread_local int gate_depth = 0;
constinit thread_local bool is_exiting_thread = false;
constinit std::atomic<const char*> why_no_shadow = "it did not fit NDRT_EXIT_RESCUE_MB; raise that to keep more";

/// A thread that is still running at exit seldom expects an exception, and an uncaught one aborts the process. So
/// the thread first sleeps, for the process to end. The error is for a thread that a destructor is joining.
[[noreturn]] void throw_during_exit(const std::string& message) {
  constinit static thread_local bool has_waited = false;
  if (!is_exiting_thread && !std::exchange(has_waited, true)) {
    wait_for_rescue();
    std::this_thread::sleep_for(kOtherThreadDelay);
  }
  throw Error(ErrorKind::state, message);
}

bool try_enter_gate() noexcept {
  if (gate_depth == 0) {
    ++gate_holders;
    if (phase != Phase::running) {
      --gate_holders;
      return false;
    }
  }
  ++gate_depth;
  return true;
}

/// Needs state_mutex().
void copy_to_shadows() {
  std::vector<Storage*> storages = live_storages();
  std::ranges::sort(storages, {}, [](const Storage* s) { return std::pair(!s->holds_parameter, s->bytes); });
  std::int64_t budget = exit_rescue_bytes();
  // Streams of our own, since the legacy stream would wait for whatever the embedder has queued.
  cudaStream_t streams[kMaxDevices] = {};
  for (Storage* storage : storages) {
    if (storage->bytes > budget) continue;
    const int device = storage->context.device_id();
    const DeviceSelection selection(device);
    const RelaxedCaptureMode relaxed;
    if (streams[device] == nullptr)
      check(cudaStreamCreateWithFlags(&streams[device], cudaStreamNonBlocking), "exit");
    auto shadow = std::make_unique_for_overwrite<std::byte[]>(storage->bytes);
    check(cudaMemcpyAsync(shadow.get(), storage->data, storage->bytes, cudaMemcpyDeviceToHost, streams[device]),
          "exit");
    check(cudaStreamSynchronize(streams[device]), "exit");
    storage->shadow = std::move(shadow);
    budget -= storage->bytes;
  }
}

void rescue_values() {
  const auto deadline = Clock::now() + kExitPatience;
  bool idle = wait_at_most(deadline - Clock::now(), [] { return gate_holders == 0; });
  throw_if_faulted();
  for (Stream* stream : all_streams()) {
    const std::shared_ptr<Event> mark = stream->mark();
    idle = idle && (mark == nullptr || wait_at_most(deadline - Clock::now(), [&] { return mark->has_happened(); }));
  }
  const std::lock_guard lock(state_mutex());
  collect_all_checks();
  if (idle) return copy_to_shadows();
  why_no_shadow = "the GPU was still busy five seconds into the exit";
}

void shut_down(int /*status*/) {
  Phase expected = Phase::running;
  if (!phase.compare_exchange_strong(expected, Phase::rescuing)) return;
  is_exiting_thread = true;
  if (std::exchange(gate_depth, 0) > 0) --gate_holders;  // A signal handler or a kernel's host code called exit.
  try {
    rescue_values();
  } catch (const std::exception&) {
    why_no_shadow = "copying it to the host failed";
  }
  phase = Phase::shut_down;
}

void forget_cuda_in_child() {
  // The thread that held the lock in the parent does not exist here.
  state_mutex().unlock();
  phase = Phase::forked;
}

}  // namespace

void Mutex::throw_interrupted() {
  fail(ErrorKind::state, "a signal has interrupted this thread in the middle of a GPU call");
}

Mutex& state_mutex() {
  constinit static Mutex mutex;
  return mutex;
}

bool is_rescuing() { return is_exiting_thread && phase == Phase::rescuing; }

void note_cuda_started() {
  if (started.exchange(true)) return;
  on_fork(ForkStep::cuda, {.in_child = forget_cuda_in_child});
  on_exit(ExitStep::cuda, shut_down);
}

void wait_for_rescue() noexcept {
  wait_until([] { return phase != Phase::rescuing; });
}

bool takes_work() { return phase == Phase::running && !has_faulted(); }

bool lost_to_fork() { return phase.load(std::memory_order_relaxed) == Phase::forked; }

bool has_shut_down() {
  const Phase now = phase;
  return gate_depth == 0 && (now == Phase::rescuing || now == Phase::shut_down);
}

std::byte* shadow_of(const Storage& storage) {
  wait_for_rescue();
  if (storage.shadow != nullptr) return storage.shadow.get();
  throw_if_faulted();
  throw_during_exit(fmt::format("the process is exiting and this array's values on {} are gone: {}",
                                storage.context,
                                storage.is_borrowed ? "its memory is borrowed" : why_no_shadow.load()));
}

void leave_gate() noexcept {
  if (--gate_depth == 0) --gate_holders;
}

GatePass::GatePass(std::nothrow_t) noexcept : held_(try_enter_gate()) {}

GatePass::GatePass() : held_(try_enter_gate()) {
  if (held_) return;
  if (lost_to_fork()) {
    fail(ErrorKind::device,
         "this process is a fork of one that had started CUDA, so it cannot use a GPU; fork before the first "
         "GPU call, or spawn a new process");
  }
  throw_during_exit(
      "the process is exiting, so the GPU takes no more work; arrays can still be printed, saved "
      "and copied to the CPU");
}

}  // namespace ndrt::detail::cuda
