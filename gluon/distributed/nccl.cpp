#include "gluon/distributed/nccl.h"

#include <ndrt/ops/creation.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "runtime/internal/array_impl.h"
#include "runtime/internal/lifecycle.h"
#include "runtime/internal/package_folders.h"

namespace ndrt::detail {
namespace {

constexpr auto kWatchInterval = std::chrono::milliseconds(100);
constexpr auto kMostCallTime = std::chrono::seconds(10);

constexpr int kSum = 0;
/// What calls may return if the environment has NCCL_COMM_BLOCKING=0.
constexpr int kInProgress = 7;

/// NCCL's number for a dtype.
int type_of(DType dtype) {
  constexpr DType kTypes[] = {DType::int8,   DType::uint8,   DType::int32,   DType::uint32, DType::int64,
                              DType::uint64, DType::float16, DType::float32, DType::float64};
  return static_cast<int>(std::ranges::find(kTypes, dtype) - kTypes);
}

}  // namespace

Nccl& Nccl::get(Context first_gpu) {
  static auto* const nccl = new Nccl(first_gpu);
  return *nccl;
}

Nccl::Nccl(Context context) : context_(context) {
  // The second is where pip puts it, seen from ndrt's own wheel.
  const SharedLibrary library{prefer_conda("libnccl.so.2").c_str(), "$ORIGIN/../../nvidia/nccl/lib/libnccl.so.2",
                              "/usr/local/cuda/lib64/libnccl.so.2", "/usr/local/cuda/lib/libnccl.so.2"};
  const bool usable =
      library.find(get_id_, "ncclGetUniqueId") && library.find(init_rank_, "ncclCommInitRank") &&
      library.find(abort_, "ncclCommAbort") && library.find(async_error_, "ncclCommGetAsyncError") &&
      library.find(error_string_, "ncclGetErrorString") && library.find(last_error_, "ncclGetLastError") &&
      library.find(all_reduce_, "ncclAllReduce") && library.find(broadcast_, "ncclBroadcast");
  if (!usable) {
    fail(ErrorKind::device,
         "distributed: arrays on a GPU need NCCL 2.13 or later, and libnccl.so.2 is missing or older; install it "
         "(pip install nvidia-nccl-cu12 or -cu13), or add its folder to LD_LIBRARY_PATH");
  }
}

Error Nccl::describe(int status, const char* advice) const {
  return {ErrorKind::device, fmt::format("distributed: NCCL failed on {}: {}. {}{}", context_,
                                         error_string_(status), last_error_(comm_), advice)};
}

void Nccl::abort(const Error& error) {
  {
    const std::lock_guard lock(outcome_mutex_);
    if (!failure_) failure_ = error;
    // Before the kernels end, so that what they leave is never taken for a result.
    for (const CombinedCheck& exchange : in_flight_) {
      if (exchange.outcome() == CombinedCheck::Outcome::pending) exchange.fail(error);
    }
  }
  if (void* comm = comm_.exchange(nullptr)) abort_(comm);
}

void Nccl::check(int status, const char* advice) {
  while (status == kInProgress && comm_ != nullptr) {
    std::this_thread::yield();
    if (const int refusal = async_error_(comm_, &status); refusal != 0) status = refusal;
  }
  if (status == 0) return;
  const Error error = describe(status, advice);
  abort(error);
  throw Error(error);
}

void Nccl::check_health() {
  const std::lock_guard in_call(in_call_);
  if (const std::lock_guard lock(outcome_mutex_); failure_) throw Error(*failure_);
  if (comm_ == nullptr) return;
  const DeviceCall device(context_);
  int status = 0;
  check(async_error_(comm_, &status));
  check(status);
}

void Nccl::watch() try {
  while (std::this_thread::sleep_for(kWatchInterval), comm_ != nullptr && cuda::takes_work()) {
    // A call may itself be stuck behind the failure, so this does not wait for it for long.
    const std::unique_lock in_call(in_call_, kMostCallTime);
    const DeviceCall device(context_);
    int status = 0;
    if (void* comm = comm_; comm == nullptr || async_error_(comm, &status) != 0) continue;
    if (status != 0 && status != kInProgress) abort(describe(status, ""));
  }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the GPU is lost, and with it the kernels.
}

void Nccl::connect(Group& group) try {
  if (is_connected_) return;
  NDArray id;
  Id* shared_id = nullptr;
  Group::on_all_ranks(&group, "start NCCL", [&] {
    id = zeros({sizeof(Id)}, cpu(), DType::uint8);
    shared_id = reinterpret_cast<Id*>(id.mutable_data<std::uint8_t>());
    const DeviceCall device(context_);
    if (group.rank() == 0) check(get_id_(shared_id));
    return "";
  });
  group.broadcast(id, 0);
  Group::on_all_ranks(&group, "start NCCL", [&] {
    const DeviceCall device(context_);
    void* made = nullptr;
    const int status = init_rank_(&made, group.size(), *shared_id, group.rank());
    run_earlier_at_exit(ExitStep::cuda);  // NCCL registers exit handlers as it loads its parts.
    if (status == 0 || status == kInProgress) comm_ = made;
    check(status, " (Each rank needs a GPU of its own.)");
    return "";
  });
  const SignalsHeld held;  // So that the program's handlers never run on the watchdog.
  std::thread([this] { watch(); }).detach();
  is_connected_ = true;
} catch (...) {
  // Every rank is here, so all can try again.
  if (void* comm = comm_.exchange(nullptr)) abort_(comm);
  failure_.reset();
  throw;
}

template <class Start>
void Nccl::run(const NDArray& array, const Start& start) {
  const std::lock_guard in_call(in_call_);
  if (const std::lock_guard lock(outcome_mutex_); failure_) throw Error(*failure_);
  const DeviceCall device(context_);
  device.writes(storage_of(array));
  ++storage_of(array).version;
  cuda::note_launch("NCCL");
  check(start(address(view_of(array)), device.stream_handle()));
  if (!std::exchange(has_run_, true)) run_earlier_at_exit(ExitStep::cuda);
}

void Nccl::sum(const NDArray& array) {
  run(array, [&](void* data, StreamHandle stream) {
    return all_reduce_(data, data, array.size(), type_of(array.dtype()), kSum, comm_, stream);
  });
}

void Nccl::broadcast(const NDArray& array, int root) {
  run(array, [&](void* data, StreamHandle stream) {
    return broadcast_(data, data, array.nbytes(), type_of(DType::uint8), root, comm_, stream);
  });
}

void Nccl::end_exchange(std::span<const NDArray> arrays, const NDArray& is_spoiled, const char* call) {
  sum(is_spoiled);
  const CombinedCheck check =
      CombinedCheck::spoiling(arrays, is_spoiled, call, "a bad value has spoiled the arrays of another rank");
  const std::lock_guard lock(outcome_mutex_);
  if (failure_) throw Error(*failure_);
  in_flight_.push_back(check);
  while (!in_flight_.empty() && in_flight_.front().outcome() != CombinedCheck::Outcome::pending)
    in_flight_.pop_front();
}

}  // namespace ndrt::detail
