#include "params/src/training/nccl.h"

#include <ndrt/ops/creation.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "runtime/src/array_impl.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1::detail {
namespace {

constexpr int kSum = 0;
/// What calls may return if the environment has NCCL_COMM_BLOCKING=0.
constexpr int kInProgress = 7;

/// NCCL's number for a dtype.
int type_of(DType dtype) {
  constexpr DType kTypes[] = {DType::int8,   DType::uint8,   DType::int32,   DType::uint32, DType::int64,
                              DType::uint64, DType::float16, DType::float32, DType::float64};
  return static_cast<int>(std::ranges::find(kTypes, dtype) - kTypes);
}

/// NCCL registers exit handlers as it loads its parts, and ours must run before them.
void renew_exit_handler() {
#if NDRT_WITH_CUDA
  cuda::renew_exit_handler();
#endif
}

}  // namespace

Nccl& Nccl::get(Context first_gpu) {
  static auto* const nccl = new Nccl(first_gpu);
  return *nccl;
}

Nccl::Nccl(Context context) : context_(context) {
  // The second is where pip puts it, seen from ndrt's own wheel.
  const SharedLibrary library{"libnccl.so.2", "$ORIGIN/../../nvidia/nccl/lib/libnccl.so.2",
                              "/usr/local/cuda/lib64/libnccl.so.2", "/usr/local/cuda/lib/libnccl.so.2"};
  const bool usable =
      library.find(get_id_, "ncclGetUniqueId") && library.find(init_rank_, "ncclCommInitRank") &&
      library.find(abort_, "ncclCommAbort") && library.find(async_error_, "ncclCommGetAsyncError") &&
      library.find(error_string_, "ncclGetErrorString") && library.find(last_error_, "ncclGetLastError") &&
      library.find(all_reduce_, "ncclAllReduce") && library.find(broadcast_, "ncclBroadcast");
  if (!usable) {
    fail(ErrorKind::device,
         "distributed: arrays on a GPU need NCCL 2.13 or later, and libnccl.so.2 is missing or older; install it "
         "(pip install nvidia-nccl-cu13), or add its folder to LD_LIBRARY_PATH");
  }
}

void Nccl::check(int status, const char* advice) {
  while (status == kInProgress && comm_ != nullptr) {
    std::this_thread::yield();
    if (const int refusal = async_error_(comm_, &status); refusal != 0) status = refusal;
  }
  if (status == 0) return;
  failure_.emplace(ErrorKind::device, fmt::format("distributed: NCCL failed on {}: {}. {}{}", context_,
                                                  error_string_(status), last_error_(comm_), advice));
  // Its kernels would wait for good, and with them every later read on their stream.
  if (comm_ != nullptr) abort_(std::exchange(comm_, nullptr));
  throw Error(*failure_);
}

void Nccl::check_health() {
  if (failure_) throw Error(*failure_);
  if (comm_ == nullptr) return;
  const DeviceCall device(context_);
  int status = 0;
  check(async_error_(comm_, &status));
  check(status);
}

void Nccl::connect(Group& group) try {
  if (comm_ != nullptr) return;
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
    renew_exit_handler();
    if (status == 0 || status == kInProgress) comm_ = made;
    check(status, " (Each rank needs a GPU of its own.)");
    return "";
  });
} catch (...) {
  // Every rank is here, so all can try again.
  if (comm_ != nullptr) abort_(std::exchange(comm_, nullptr));
  failure_.reset();
  throw;
}

template <class Start>
void Nccl::run(const NDArray& array, const Start& start) {
  const DeviceCall device(context_);
  device.writes(storage_of(array));
  ++storage_of(array).version;
  cuda::note_launch("NCCL");
  check(start(address(view_of(array)), device.stream_handle()));
  if (!std::exchange(has_run_, true)) renew_exit_handler();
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

}  // namespace ndrt::inline v1::detail
