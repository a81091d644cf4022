#include "runtime/internal/cuda/faults.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "runtime/internal/fail.h"
#include "runtime/internal/gpu.h"
#include "runtime/internal/settings.h"

namespace ndrt::detail {
namespace cuda {
namespace {

constexpr unsigned kRememberedOps = 8;

constinit std::array<std::atomic<const char*>, kRememberedOps> recent_ops{};
constinit std::atomic<unsigned> launch_count = 0;
constinit std::atomic<const std::string*> first_fault = nullptr;

/// After one of these, CUDA refuses every call of the process.
bool loses_the_device(cudaError_t status) {
  constexpr std::array kFatal = {cudaErrorIllegalAddress,      cudaErrorLaunchFailure,
                                 cudaErrorIllegalInstruction,  cudaErrorMisalignedAddress,
                                 cudaErrorInvalidAddressSpace, cudaErrorInvalidPc,
                                 cudaErrorHardwareStackError,  cudaErrorAssert,
                                 cudaErrorLaunchTimeout,       cudaErrorECCUncorrectable,
                                 cudaErrorMpsClientTerminated, cudaErrorExternalDevice};
  // cudaErrorContained and cudaErrorTensorMemoryLeak, which an older toolkit can get from a newer driver.
  constexpr std::array kNewer = {226, 721};
  return std::ranges::count(kFatal, status) != 0 || std::ranges::count(kNewer, static_cast<int>(status)) != 0;
}

std::string describe_fault(cudaError_t status, const char* culprit) {
  const std::string fault = fmt::format("{} ({})", cudaGetErrorString(status), cudaGetErrorName(status));
  if (culprit != nullptr) {
    return fmt::format("the GPU is lost to this process: the kernel of op '{}' crashed: {}", culprit, fault);
  }
  std::vector<const char*> ops;
  const unsigned count = launch_count;
  for (unsigned slot = 0; slot < kRememberedOps; ++slot) {
    if (const char* op = recent_ops[(count + slot) % kRememberedOps]) ops.push_back(op);
  }
  return fmt::format(
      "the GPU is lost to this process: an earlier kernel crashed: {}. The last ops launched, "
      "oldest first: {}. {}",
      fault, ops.empty() ? "none" : fmt::to_string(fmt::join(ops, ", ")),
      settings().debug ? "All of them finished, so the kernel was launched outside ndrt"
                       : "Run with NDRT_DEBUG=1 to find the kernel");
}

const char* advice_for(cudaError_t status) {
  switch (status) {
    case cudaErrorInsufficientDriver: return "; update the NVIDIA driver";
    case cudaErrorInitializationError: return "; if this process is a fork of one that used CUDA, spawn it instead";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion: return "; rebuild ndrt for this GPU (CMAKE_CUDA_ARCHITECTURES)";
    default: return "";
  }
}

}  // namespace

bool has_faulted() { return first_fault != nullptr; }

void throw_if_faulted() {
  if (const std::string* report = first_fault.load(std::memory_order_acquire)) {
    throw Error(ErrorKind::device_fault, *report);
  }
}

void throw_cuda_error(cudaError_t status, const char* activity, const char* culprit) {
  cudaGetLastError();
  if (loses_the_device(status)) {
    auto report = std::make_unique<const std::string>(describe_fault(status, culprit));
    const std::string* none = nullptr;
    if (first_fault.compare_exchange_strong(none, report.get())) std::ignore = report.release();
  }
  throw_if_faulted();
  fail(status == cudaErrorMemoryAllocation ? ErrorKind::out_of_memory : ErrorKind::device, "{} failed: {} ({}){}",
       activity, cudaGetErrorString(status), cudaGetErrorName(status), advice_for(status));
}

void note_launch(const char* op) {
  // Threads that race here may lose a name, which is not worth an atomic addition in every op.
  const unsigned count = launch_count.load(std::memory_order_relaxed);
  launch_count.store(count + 1, std::memory_order_relaxed);
  recent_ops[count % kRememberedOps].store(op, std::memory_order_relaxed);
}

}  // namespace cuda

[[noreturn]] NDRT_API void throw_launch_error(int cuda_error) {
  cuda::throw_cuda_error(static_cast<cudaError_t>(cuda_error), "launching a kernel");
}

}  // namespace ndrt::detail
