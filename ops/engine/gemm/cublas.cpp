#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <memory>
#include <mutex>
#include <utility>

#include "ops/engine/gemm/gemm.h"
#include "runtime/internal/cuda/event.h"
#include "runtime/internal/cuda/faults.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/gpu.h"
#include "runtime/internal/lifecycle.h"
#include "runtime/internal/reentry.h"
#include "runtime/internal/settings.h"
#include "runtime/internal/shared_library.h"

namespace ndrt::detail {
namespace {

class Cublas {
 public:
  Cublas() {
    if (!settings().use_blas) return;
    const SharedLibrary library{"libcublas.so.13", "/usr/local/cuda/lib64/libcublas.so.13"};
    usable_ =
        library.find(create_, "cublasCreate_v2") && library.find(set_stream_, "cublasSetStream_v2") &&
        library.find(set_workspace_, "cublasSetWorkspace_v2") && library.find(set_math_, "cublasSetMathMode") &&
        library.find(gemm_, "cublasGemmStridedBatchedEx_64") && library.find(describe_, "cublasGetStatusString");
  }

  bool usable() const { return usable_; }

  /// cuBLAS is column-major, so it is asked for the transposed product, b' a'.
  void multiply(const KernelCall& call, const Gemm& gemm, BlasLayout a, BlasLayout b,
                std::span<std::byte> workspace) {
    const bool wide = gemm.dtype == DType::float64;
    const double wide_factors[] = {1, 0};
    const float factors[] = {1, 0};
    const auto factor = [&](int i) { return wide ? static_cast<const void*>(wide_factors + i) : factors + i; };
    const auto operation = [](BlasLayout layout) { return layout.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
    const cudaDataType type = data_type(gemm.dtype);

    // cuBLAS refuses a workspace that is less aligned, and an embedder's pool promises only 16 bytes.
    constexpr std::size_t kWorkspaceAlignment = 256;
    void* scratch = workspace.data();
    std::size_t scratch_bytes = workspace.size();
    std::align(kWorkspaceAlignment, 0, scratch, scratch_bytes);

    // cuBLAS allocates as it warms up, which must not spoil another thread's capture.
    const cuda::RelaxedCaptureMode relaxed;
    const std::lock_guard lock(mutex_);
    cublasHandle_t handle = handle_for(call);
    check(call, set_stream_(handle, call.stream()));
    // Setting the stream resets the workspace. Our own keeps results the same when several streams share the
    // handle.
    check(call, set_workspace_(handle, scratch, scratch_bytes));
    check(call, gemm_(handle, operation(b), operation(a), gemm.c.columns, gemm.c.rows, gemm.a.columns, factor(0),
                      gemm.b.data, type, b.leading, gemm.b.batch_stride, gemm.a.data, type, a.leading,
                      gemm.a.batch_stride, factor(1), gemm.c.data, type, gemm.c.columns, gemm.c.batch_stride,
                      gemm.batch, wide ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    // cuBLAS registers exit handlers as it loads its parts, and they must not run while a thread is in here.
    if (!std::exchange(used_[static_cast<int>(gemm.dtype)], true)) run_earlier_at_exit(ExitStep::cuda);
  }

 private:
  using GemmFunction = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, std::int64_t,
                                      std::int64_t, std::int64_t, const void*, const void*, cudaDataType,
                                      std::int64_t, long long, const void*, cudaDataType, std::int64_t, long long,
                                      const void*, void*, cudaDataType, std::int64_t, long long, std::int64_t,
                                      cublasComputeType_t, cublasGemmAlgo_t);

  static cudaDataType data_type(DType dtype) {
    switch (dtype) {
      case DType::float16: return CUDA_R_16F;
      case DType::bfloat16: return CUDA_R_16BF;
      case DType::float64: return CUDA_R_64F;
      default: return CUDA_R_32F;
    }
  }

  cublasHandle_t handle_for(const KernelCall& call) {
    const int device = call.context().device_id();
    if (handles_[device] == nullptr) {
      cublasHandle_t handle = nullptr;
      check(call, create_(&handle));
      check(call, set_math_(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
      handles_[device] = handle;
    }
    return handles_[device];
  }

  void check(const KernelCall& call, cublasStatus_t status) const {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    // An earlier kernel's crash looks like a failure of cuBLAS.
    if (!cuda::CaptureState::of(call.stream()).is_capturing)
      cuda::check(cudaStreamSynchronize(call.stream()), "cuBLAS");
    fail(status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorKind::out_of_memory : ErrorKind::device, "cuBLAS failed: {}",
         describe_(status));
  }

  decltype(&cublasCreate_v2) create_ = nullptr;
  decltype(&cublasSetStream_v2) set_stream_ = nullptr;
  decltype(&cublasSetWorkspace_v2) set_workspace_ = nullptr;
  decltype(&cublasSetMathMode) set_math_ = nullptr;
  decltype(&cublasGetStatusString) describe_ = nullptr;
  GemmFunction* gemm_ = nullptr;
  bool usable_ = false;
  bool used_[kDTypeCount] = {};
  std::mutex mutex_;
  cublasHandle_t handles_[cuda::kMaxDevices] = {};
};

/// cuBLAS has bfloat16 from sm_80 on.
bool supports(int device, DType dtype) {
  if (dtype != DType::bfloat16) return is_floating(dtype);
  int major = 0;
  cuda::check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device),
              "asking for the GPU's kind");
  return major >= 8;
}

}  // namespace

bool gemm_with_cublas(const KernelCall& call, const Gemm& gemm, std::span<std::byte> workspace) {
  const std::optional<BlasLayout> a = blas_layout(gemm.a);
  const std::optional<BlasLayout> b = blas_layout(gemm.b);
  if (!a || !b || !supports(call.context().device_id(), gemm.dtype)) return false;
  // A destructor that finds this flag set has interrupted a product, which holds the lock, and gets our own GEMM.
  static constinit thread_local std::atomic<bool> is_multiplying = false;
  if (is_multiplying) return false;
  const Inside product(is_multiplying);
  static auto* const cublas = new Cublas;
  if (!cublas->usable()) return false;
  cublas->multiply(call, gemm, *a, *b, workspace);
  return true;
}

}  // namespace ndrt::detail
