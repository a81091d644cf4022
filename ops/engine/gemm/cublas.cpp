#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <mutex>
#include <utility>

#include "ops/engine/gemm/gpu_kernels.h"
#include "runtime/internal/cuda/event.h"
#include "runtime/internal/cuda/faults.h"
#include "runtime/internal/cuda/loading.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/gpu.h"
#include "runtime/internal/package_folders.h"
#include "runtime/internal/reentry.h"
#include "runtime/internal/settings.h"
#include "runtime/internal/shared_library.h"

namespace ndrt::detail {
namespace {

cudaDataType data_type(DType dtype) {
  switch (dtype) {
    case DType::float16: return CUDA_R_16F;
    case DType::bfloat16: return CUDA_R_16BF;
    case DType::float64: return CUDA_R_64F;
    default: return CUDA_R_32F;
  }
}

/// A product in cuBLAS's terms. That is column-major, so it is asked for the transposed product, b' a'.
struct Problem : Gemm {
  Problem(const Gemm& gemm, BlasLayout of_a, BlasLayout of_b, std::span<std::byte> workspace)
      : Gemm(gemm), a_layout(of_a), b_layout(of_b), scratch(workspace.data()), scratch_bytes(workspace.size()) {
    // cuBLAS refuses a workspace that is less aligned, and an embedder's pool promises only 16 bytes.
    std::align(kAlignment, 0, scratch, scratch_bytes);
  }

  static constexpr std::size_t kAlignment = 256;

  static cublasOperation_t operation(BlasLayout layout) { return layout.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }
  bool is_wide() const { return dtype == DType::float64; }
  cublasComputeType_t compute_type() const { return is_wide() ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F; }
  std::int64_t c_leading() const { return c.rows == 1 ? c.columns : c.row_stride; }
  /// The address of a 0 or a 1.
  const void* factor(int value) const {
    static constexpr double kWide[] = {0, 1};
    static constexpr float kNarrow[] = {0, 1};
    return is_wide() ? static_cast<const void*>(kWide + value) : kNarrow + value;
  }

  BlasLayout a_layout;
  BlasLayout b_layout;
  void* scratch;
  std::size_t scratch_bytes;
};

/// Adds a bias in the product's own kernel.
class CublasLt {
 public:
  /// `library` is cuBLAS, which has loaded the cuBLASLt of its own release.
  explicit CublasLt(const SharedLibrary& library) {
    usable_ = library.find(init_product_, "cublasLtMatmulDescInit_internal") &&
              library.find(set_product_, "cublasLtMatmulDescSetAttribute") &&
              library.find(init_layout_, "cublasLtMatrixLayoutInit_internal") &&
              library.find(init_preference_, "cublasLtMatmulPreferenceInit_internal") &&
              library.find(set_preference_, "cublasLtMatmulPreferenceSetAttribute") &&
              library.find(choose_, "cublasLtMatmulAlgoGetHeuristic") && library.find(multiply_, "cublasLtMatmul");
  }

  /// Gives CUBLAS_STATUS_NOT_SUPPORTED, and does nothing, if it has no kernel for the problem.
  cublasStatus_t multiply(cublasHandle_t handle, StreamHandle stream, const Problem& problem) const {
    const std::int64_t longest = std::max({problem.c.rows, problem.c_leading(), problem.a.columns,
                                           problem.a_layout.leading, problem.b_layout.leading});
    if (!usable_ || problem.batch != 1 || longest > INT_MAX) return CUBLAS_STATUS_NOT_SUPPORTED;
    // Its kernels for unaligned rows round a half type before they add the bias.
    if (itemsize(problem.dtype) == 2 && !is_aligned(problem)) return CUBLAS_STATUS_NOT_SUPPORTED;
    bool is_described = true;
    const auto note = [&](cublasStatus_t status) { is_described &= status == CUBLAS_STATUS_SUCCESS; };

    cublasLtMatmulDescOpaque_t product;
    note(init_product_(&product, sizeof(product), problem.compute_type(),
                       problem.is_wide() ? CUDA_R_64F : CUDA_R_32F));
    const auto describe = [&](cublasLtMatmulDescAttributes_t attribute, const auto& value) {
      note(set_product_(&product, attribute, static_cast<const void*>(&value), sizeof(value)));
    };
    describe(CUBLASLT_MATMUL_DESC_TRANSA, Problem::operation(problem.b_layout));
    describe(CUBLASLT_MATMUL_DESC_TRANSB, Problem::operation(problem.a_layout));
    describe(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    describe(CUBLASLT_MATMUL_DESC_BIAS_POINTER, problem.bias);

    const auto layout_of = [&](const Matrices& m, BlasLayout layout) {
      cublasLtMatrixLayoutOpaque_t described;
      note(init_layout_(&described, sizeof(described), data_type(problem.dtype),
                        layout.transposed ? m.rows : m.columns, layout.transposed ? m.columns : m.rows,
                        layout.leading));
      return described;
    };
    cublasLtMatrixLayoutOpaque_t a = layout_of(problem.a, problem.a_layout);
    cublasLtMatrixLayoutOpaque_t b = layout_of(problem.b, problem.b_layout);
    cublasLtMatrixLayoutOpaque_t c = layout_of(problem.c, {false, problem.c_leading()});

    cublasLtMatmulPreferenceOpaque_t preference;
    note(init_preference_(&preference, sizeof(preference)));
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, const auto& value) {
      note(set_preference_(&preference, attribute, &value, sizeof(value)));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{problem.scratch_bytes});
    // The other ways to split a sum round its parts to the result's dtype.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(problem.b.data));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(problem.a.data));
    // The bias has no attribute of its own.
    const std::uint32_t of_result = std::min(alignment_of(problem.c.data), alignment_of(problem.bias));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, of_result);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, of_result);

    // A handle of cuBLAS serves as one of cuBLASLt.
    auto* const light = reinterpret_cast<cublasLtHandle_t>(handle);
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    if (is_described) note(choose_(light, &product, &b, &a, &c, &c, &preference, 1, &best, &found));
    if (!is_described || found == 0) return CUBLAS_STATUS_NOT_SUPPORTED;
    return multiply_(light, &product, problem.factor(1), problem.b.data, &b, problem.a.data, &a, problem.factor(0),
                     problem.c.data, &c, problem.c.data, &c, &best.algo, problem.scratch, problem.scratch_bytes,
                     stream);
  }

 private:
  static std::uint32_t alignment_of(const void* data) {
    const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(data) | 16;
    return static_cast<std::uint32_t>(bits & -bits);
  }

  static bool is_aligned(const Problem& problem) {
    const auto has_aligned_rows = [](const Matrices& m, BlasLayout layout) {
      return alignment_of(m.data) == 16 && layout.leading % 8 == 0 &&
             (layout.transposed ? m.rows : m.columns) % 8 == 0;
    };
    return has_aligned_rows(problem.a, problem.a_layout) && has_aligned_rows(problem.b, problem.b_layout) &&
           has_aligned_rows(problem.c, {false, problem.c_leading()}) && alignment_of(problem.bias) == 16;
  }

  decltype(&cublasLtMatmulDescInit_internal) init_product_ = nullptr;
  decltype(&cublasLtMatmulDescSetAttribute) set_product_ = nullptr;
  decltype(&cublasLtMatrixLayoutInit_internal) init_layout_ = nullptr;
  decltype(&cublasLtMatmulPreferenceInit_internal) init_preference_ = nullptr;
  decltype(&cublasLtMatmulPreferenceSetAttribute) set_preference_ = nullptr;
  decltype(&cublasLtMatmulAlgoGetHeuristic) choose_ = nullptr;
  decltype(&cublasLtMatmul) multiply_ = nullptr;
  bool usable_ = false;
};

/// That of our own release of CUDA. Else CUDA 13's, which has the same interface, if the driver can run it.
SharedLibrary open_cublas() {
  const auto open = [](int major) {
    const std::string name = fmt::format("libcublas.so.{}", major);
    return SharedLibrary{prefer_conda(name.c_str()).c_str(), ("/usr/local/cuda/lib64/" + name).c_str()};
  };
  const SharedLibrary own = open(CUBLAS_VER_MAJOR);
  int driver = 0;
  cudaDriverGetVersion(&driver);
  return own.is_open() || driver < 13000 ? own : open(13);
}

class Cublas {
 public:
  Cublas() {
    if (!settings().use_blas) return;
    const SharedLibrary library = open_cublas();
    usable_ =
        library.find(create_, "cublasCreate_v2") && library.find(set_stream_, "cublasSetStream_v2") &&
        library.find(set_workspace_, "cublasSetWorkspace_v2") && library.find(set_math_, "cublasSetMathMode") &&
        library.find(gemm_, "cublasGemmStridedBatchedEx_64") && library.find(describe_, "cublasGetStatusString");
    if (usable_) light_.emplace(library);
  }

  bool usable() const { return usable_; }

  void multiply(const KernelCall& call, const Problem& problem) {
    // cuBLAS allocates as it warms up, which must not spoil another thread's capture.
    const cuda::RelaxedCaptureMode relaxed;
    const std::lock_guard lock(mutex_);
    cublasHandle_t handle = handle_for(call);
    const bool has_bias = problem.bias != nullptr;
    const cublasStatus_t status =
        has_bias && light_ ? light_->multiply(handle, call.stream(), problem) : CUBLAS_STATUS_NOT_SUPPORTED;
    status == CUBLAS_STATUS_NOT_SUPPORTED ? multiply_plainly(call, handle, problem) : check(call, status);
  }

 private:
  using GemmFunction = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, std::int64_t,
                                      std::int64_t, std::int64_t, const void*, const void*, cudaDataType,
                                      std::int64_t, long long, const void*, cudaDataType, std::int64_t, long long,
                                      const void*, void*, cudaDataType, std::int64_t, long long, std::int64_t,
                                      cublasComputeType_t, cublasGemmAlgo_t);

  /// A bias is written first, and the product added to it.
  void multiply_plainly(const KernelCall& call, cublasHandle_t handle, const Problem& problem) const {
    const auto& [dtype, batch, c, a, b, bias] = static_cast<const Gemm&>(problem);
    if (bias != nullptr) write_bias_on_gpu(call, problem);
    check(call, set_stream_(handle, call.stream()));
    // Setting the stream resets the workspace. Our own keeps results the same when several streams share the
    // handle.
    check(call, set_workspace_(handle, problem.scratch, problem.scratch_bytes));
    const cudaDataType type = data_type(dtype);
    check(call, gemm_(handle, Problem::operation(problem.b_layout), Problem::operation(problem.a_layout), c.columns,
                      c.rows, a.columns, problem.factor(1), b.data, type, problem.b_layout.leading, b.batch_stride,
                      a.data, type, problem.a_layout.leading, a.batch_stride,
                      problem.factor(bias != nullptr ? 1 : 0), c.data, type, problem.c_leading(), c.batch_stride,
                      batch, problem.compute_type(), CUBLAS_GEMM_DEFAULT));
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
  std::optional<CublasLt> light_;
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
  static constinit std::atomic<bool> kinds_used[kDTypeCount][2] = {};
  std::atomic<bool>& was_used = kinds_used[static_cast<int>(gemm.dtype)][gemm.bias != nullptr];
  std::optional<cuda::Loading> loading;
  if (!was_used && !loading.emplace()) return false;
  static auto* const cublas = new Cublas;
  if (cublas->usable()) cublas->multiply(call, {gemm, *a, *b, workspace});
  was_used = true;
  return cublas->usable();
}

}  // namespace ndrt::detail
