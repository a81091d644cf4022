// The three passes of a convolution on cuDNN: its handles, and the plans that are kept.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "ops/convolution/gpu/cudnn_plan.h"
#include "ops/copy/cast.h"
#include "ops/internal/promotion.h"
#include "ops/layers/scale_channels.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/cuda/event.h"
#include "runtime/internal/cuda/loading.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/reentry.h"

namespace ndrt::detail {
namespace cudnn {
namespace {

/// What cuDNN's fastest engines need, and what a new array has.
constexpr std::int64_t kFullAlignment = 16;

class Cudnn {
 public:
  std::optional<std::int64_t> workspace(const Problem& problem) {
    const Entry* entry = entry_for(problem);
    return entry != nullptr && entry->plan ? std::optional(entry->plan->workspace_bytes()) : std::nullopt;
  }

  bool run(const KernelCall& call, const Problem& problem, const ConvolutionOperands& operands) {
    Entry* entry = entry_for(problem);
    if (entry == nullptr || !entry->plan || entry->plan->workspace_bytes() > std::ssize(call.workspace()))
      return false;
    const Plan& plan = *entry->plan;
    std::optional<cuda::Loading> loading;
    if (!entry->has_run && !loading.emplace()) return false;
    const Handles& handles = handles_[problem.device];
    Handle handle = cuda::CaptureState::of(call.stream()).is_capturing ? handles.capturing : handles.ordinary;
    check(call, Library::get()->set_stream(handle, call.stream()));
    check(call, plan.run(handle, operands, call.workspace().data()));
    entry->has_run = true;
    return true;
  }

 private:
  static constexpr std::size_t kMostPlans = 1024;

  /// Some engines fork work to streams of their handle. A capture takes those streams in until it ends, and would
  /// take in any other thread's stream that met them.
  struct Handles {
    Handle ordinary;
    Handle capturing;
  };

  struct Entry {
    std::optional<Plan> plan;
    std::uint64_t last_use = 0;
    bool has_run = false;
  };

  /// Null if the plan is new, and it is too late to make one.
  Entry* entry_for(const Problem& problem) {
    auto found = entries_.find(problem);
    if (found == entries_.end()) {
      const cuda::Loading loading;
      if (!loading) return nullptr;
      if (entries_.size() == kMostPlans)
        entries_.erase(
            std::ranges::min_element(entries_, {}, [](const auto& each) { return each.second.last_use; }));
      Handle handle = handle_for(problem.device);
      found =
          entries_.emplace(problem, Entry{handle == nullptr ? std::nullopt : Plan::make(handle, problem)}).first;
    }
    found->second.last_use = ++uses_;
    return &found->second;
  }

  /// Null if this cuDNN cannot start on the GPU. A lack of memory throws, lest it decide which code computes.
  Handle handle_for(int device) {
    for (Handle* const place : {&handles_[device].ordinary, &handles_[device].capturing}) {
      Handle handle = *place;
      const int status = handle == nullptr ? Library::get()->create(&handle) : kSuccess;
      if (is_out_of_memory(status)) throw_status(status);
      if (status != kSuccess) return nullptr;
      *place = handle;
    }
    return handles_[device].ordinary;
  }

  static bool is_out_of_memory(int status) {
    return status == kHostAllocationFailed || status == kDeviceAllocationFailed;
  }

  [[noreturn]] static void throw_status(int status) {
    fail(is_out_of_memory(status) ? ErrorKind::out_of_memory : ErrorKind::device, "cuDNN failed: {}",
         Library::get()->describe(status));
  }

  static void check(const KernelCall& call, int status) {
    if (status == kSuccess) return;
    // An earlier kernel's crash looks like a failure of cuDNN.
    if (!cuda::CaptureState::of(call.stream()).is_capturing)
      cuda::check(cudaStreamSynchronize(call.stream()), "cuDNN");
    throw_status(status);
  }

  Handles handles_[cuda::kMaxDevices] = {};
  std::map<Problem, Entry> entries_;
  std::uint64_t uses_ = 0;
};

constinit thread_local std::atomic<bool> is_inside = false;

/// The right to use cuDNN. Its maker holds a DeviceCall, so the process is neither exiting nor a fork.
class Access {
 public:
  /// False for a destructor that has interrupted a call, which holds the lock. It gets our own GEMM.
  static bool is_possible() { return !is_inside; }

  Cudnn* operator->() const {
    static auto* const cudnn = new Cudnn;
    return cudnn;
  }

 private:
  static inline std::mutex mutex;

  Inside inside_{is_inside};
  cuda::RelaxedCaptureMode relaxed_;  ///< cuDNN allocates as it warms up, which must not spoil a capture.
  std::lock_guard<std::mutex> lock_{mutex};
};

/// A half type's bias is widened in the workspace, which cuDNN has finished with.
void add_bias(const KernelCall& call, const ArrayView& result, const ArrayView& bias) {
  const DType dtype = widened(bias.dtype());
  const ArrayView wide(dtype == bias.dtype() ? address(bias) : call.workspace().data(), dtype, bias.shape());
  if (dtype != bias.dtype()) copy_converted(call, wide, bias);
  run_channel_scaling(call, {result, result, nullptr, 1, {nullptr, address(wide), nullptr}, {}});
}

std::optional<std::int64_t> workspace(ConvolutionPass pass, const ConvolutionShape& shape, DType dtype,
                                      Context context) {
  if (run_mode().gives_placeholders) return workspace_limit(shape, dtype);
  if (!Access::is_possible()) return std::nullopt;
  const DeviceCall device(context);
  const auto bytes = Access()->workspace({context.device_id(), pass, dtype, kFullAlignment, shape});
  const std::int64_t for_bias = std::max(shape.channels, shape.filters) * itemsize(DType::float32);
  return bytes ? std::optional(std::max(*bytes, for_bias)) : std::nullopt;
}

bool run(const KernelCall& call, ConvolutionPass pass, const ConvolutionShape& shape,
         const ConvolutionOperands& operands) {
  std::uintptr_t bits = kFullAlignment;
  for (const ArrayView* array : {operands.x, operands.weight, operands.y})
    bits |= reinterpret_cast<std::uintptr_t>(address(*array));
  const auto alignment = static_cast<std::int64_t>(bits & -bits);
  const Problem problem{call.context().device_id(), pass, operands.x->dtype(), alignment, shape};
  if (!Access::is_possible() || !Access()->run(call, problem, operands)) return false;
  if (operands.bias != nullptr)
    add_bias(call, *(pass == ConvolutionPass::forward ? operands.y : operands.x), *operands.bias);
  return true;
}

}  // namespace
}  // namespace cudnn

const ConvolutionBackend* cudnn_backend() {
  static constexpr ConvolutionBackend kBackend = {cudnn::workspace, cudnn::run, true};
  static constinit std::atomic<bool> is_known = false;
  std::optional<cuda::Loading> loading;
  if (!is_known && !loading.emplace()) return nullptr;
  const bool exists = cudnn::Library::get() != nullptr;
  is_known = true;
  return exists ? &kBackend : nullptr;
}

}  // namespace ndrt::detail
