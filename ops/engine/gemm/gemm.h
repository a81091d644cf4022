#pragma once

#include <ndrt/ops/op.h>

#include <optional>

namespace ndrt::detail {

/// A batch of matrices. Strides count elements.
struct Matrices {
  void* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride;
  std::int64_t batch_stride;

  template <class T>
  NDRT_INLINE T& at(std::int64_t batch, std::int64_t row, std::int64_t column) const {
    return static_cast<T*>(data)[batch * batch_stride + row * row_stride + column * column_stride];
  }
  Matrices transposed() const { return {data, columns, rows, column_stride, row_stride, batch_stride}; }
};

/// The type in which our own GEMMs add up products of T.
template <class T>
using ProductSum = std::conditional_t<std::is_integral_v<T>,
                                      std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>, Compute<T>>;

/// c = a b + bias for each of `batch` matrices, none of them empty. The rows of c are dense.
struct Gemm {
  DType dtype;
  std::int64_t batch;
  Matrices c;
  Matrices a;
  Matrices b;
  const void* bias =
      nullptr;  ///< Dense, with an element for each column. It is added before the result is rounded.

  template <class T>
  NDRT_INLINE ProductSum<T> bias_at(std::int64_t column) const {
    return bias == nullptr ? ProductSum<T>{0} : static_cast<ProductSum<T>>(static_cast<const T*>(bias)[column]);
  }
};

/// How a row-major BLAS reads a matrix.
struct BlasLayout {
  bool transposed;
  std::int64_t leading;
};

/// Nothing if BLAS cannot read the matrices where they lie.
inline std::optional<BlasLayout> blas_layout(const Matrices& m) {
  if ((m.column_stride == 1 || m.columns == 1) && (m.row_stride >= m.columns || m.rows == 1)) {
    return BlasLayout{false, m.rows == 1 ? m.columns : m.row_stride};
  }
  if ((m.row_stride == 1 || m.rows == 1) && (m.column_stride >= m.rows || m.columns == 1)) {
    return BlasLayout{true, m.columns == 1 ? m.rows : m.column_stride};
  }
  return std::nullopt;
}

/// For any computed dtype but the half types.
void gemm_on_cpu(const Gemm& gemm);

/// What cuBLAS recommends for Hopper. The memory is cached, so it costs nothing after the first call.
inline constexpr std::int64_t kCublasWorkspace = 32 << 20;

/// The workspace with which `gemm_on_gpu` is fastest. It reads no address. kCublasWorkspace is always enough.
std::int64_t gemm_workspace_on_gpu(const Gemm& gemm);
void gemm_on_gpu(const KernelCall& call, const Gemm& gemm, std::span<std::byte> workspace);

// These two return false if the library is missing or cannot take the problem.
bool gemm_with_openblas(const Gemm& gemm);
bool gemm_with_cublas(const KernelCall& call, const Gemm& gemm, std::span<std::byte> workspace);

}  // namespace ndrt::detail
