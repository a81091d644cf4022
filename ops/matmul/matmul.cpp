#include <ndrt/ops/matmul.h>
#include <ndrt/ops/views.h>
#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/detail/plan.h>

#include <algorithm>

#include "ops/copy/cast.h"
#include "ops/core/families.h"
#include "ops/engine/gemm/gemm.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

Shape batch_part(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

/// Their layout alone: the kernel sets the data.
Matrices matrices_of(const ArrayView& view) {
  const int rows = view.ndim() - 2;
  return {nullptr, view.shape()[rows], view.shape()[rows + 1], view.strides()[rows], view.strides()[rows + 1], 0};
}

template <class T>
void plain_gemm_on_cpu(const Gemm& gemm) {
  using Sum = ProductSum<T>;
  const Matrices b = gemm.b;
  parallel_for(gemm.batch * gemm.c.rows, grain_for(b.rows * b.columns), [&](std::int64_t begin, std::int64_t end) {
    std::vector<Sum> sums(b.columns);
    vectorized([&, b] {
      for (std::int64_t line = begin; line < end; ++line) {
        const std::int64_t batch = line / gemm.c.rows;
        const std::int64_t row = line % gemm.c.rows;
        std::ranges::fill(sums, 0);
        for (std::int64_t k = 0; k < b.rows; ++k) {
          const auto factor = static_cast<Sum>(gemm.a.at<T>(batch, row, k));
          for (std::int64_t j = 0; j < b.columns; ++j) sums[j] += factor * static_cast<Sum>(b.at<T>(batch, k, j));
        }
        for (std::int64_t j = 0; j < b.columns; ++j) gemm.c.at<T>(batch, row, j) = convert<T>(sums[j]);
      }
    });
  });
}

void run_gemm(const KernelCall& call, const Gemm& gemm) {
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return gemm_on_gpu(call, gemm, call.workspace());
#endif
  if (gemm_with_openblas(gemm)) return;
  visit_domain<Domain::numeric>(call.output().dtype(), [&]<class T>(T) { plain_gemm_on_cpu<Compute<T>>(gemm); });
}

/// Turns a batch that shares one `b`, and whose rows continue each other, into one tall product.
void fold_batch_into_rows(Gemm& gemm) {
  const auto continues = [](const Matrices& m) { return m.batch_stride == m.rows * m.row_stride; };
  Gemm folded = gemm;
  folded.c.rows = folded.a.rows *= gemm.batch;
  folded.batch = 1;
  if (gemm.b.batch_stride == 0 && continues(gemm.a) && continues(gemm.c) && blas_layout(folded.a)) gemm = folded;
}

void matmul_kernel(const KernelCall& call) {
  const ArrayView* views[] = {&call.output(), &call.input(0), &call.input(1)};
  if (views[0]->size() == 0) return;
  if (views[1]->size() == 0) return copy_converted(call, *views[0], view_of(Operand(0)));
  const auto starts = [&](int k) {
    return ArrayView(address(*views[k]), views[k]->dtype(), batch_part(views[k]->shape()),
                     batch_part(views[k]->strides()));
  };
  const ArrayView c = starts(0);
  const ArrayView a = starts(1);
  const ArrayView b = starts(2);
  const Plan batches({&c, &a, &b});
  const Plan::Axis& inner = batches.axes[0];
  for (std::int64_t outer = 0; outer < batches.size / inner.extent; ++outer) {
    const auto offsets = batches.locate(outer, 1);
    const auto operand = [&](int k) {
      Matrices matrices = matrices_of(*views[k]);
      matrices.data = batches.data[k] + offsets[k] * itemsize(c.dtype());
      matrices.batch_stride = inner.extent > 1 ? inner.strides[k] : 0;
      return matrices;
    };
    Gemm gemm{c.dtype(), inner.extent, operand(0), operand(1), operand(2)};
    fold_batch_into_rows(gemm);
    run_gemm(call, gemm);
  }
}

void infer_matmul(Inference& call) {
  const DType dtype = common_dtype(call, Domain::numeric);
  const DType computed = call.context().is_gpu() ? dtype : widened(dtype);
  for (std::size_t i = 0; i < 2; ++i) {
    const ArrayView& input = call.input(i);
    call.convert(i, computed);
    const bool descends = std::ranges::any_of(input.strides(), [](std::int64_t stride) { return stride < 0; });
    if (descends || !blas_layout(matrices_of(input))) call.require_dense(i);
  }
  Shape shape = broadcast_shapes(batch_part(call.input(0).shape()), batch_part(call.input(1).shape()));
  shape.push_back(matrices_of(call.input(0)).rows);
  shape.push_back(matrices_of(call.input(1)).columns);
  call.output(shape, dtype, computed);
  if (call.context().is_gpu()) call.workspace(kCublasWorkspace);
}

NDArray stack_rows(const NDArray& x) {
  return reshape_exactly(x, {checked_size({x.shape().begin(), x.shape().end() - 1}), x.shape().back()});
}

void matmul_gradient(Backward& call) {
  const NDArray& grad = call.output_grad();
  if (call.needs_grad(0)) call.set_grad(0, matmul(grad, swapaxes(call.input(1), -1, -2)));
  if (!call.needs_grad(1)) return;
  // For a matrix that the whole batch shares, one product does the sum over the batch too.
  const bool shared = call.input_shape(1).size() == 2;
  call.set_grad(1, shared ? matmul(transpose(stack_rows(call.input(0))), stack_rows(grad))
                          : matmul(swapaxes(call.input(0), -1, -2), grad));
}

/// matmul for operands that both have two axes or more, and agree.
constexpr OpDef kMatrixProduct = {
    .name = "matrix_product",
    .inputs = {{.name = "lhs", .saved = true}, {.name = "rhs", .saved = true}},
    .infer = infer_matmul,
    .cpu = matmul_kernel,
    .gpu = matmul_kernel,
    .gradient = matmul_gradient,
    .dense_outputs = true,
    .error_name = "matmul",
};

NDArray multiply_matrices_or_vectors(const NDArray& a, const NDArray& b) {
  if (a.ndim() == 0 || b.ndim() == 0 || a.shape().back() != b.shape()[std::max(b.ndim() - 2, 0)]) {
    fail(ErrorKind::value, "expected shapes (..., m, k) and (..., k, n), or vectors of k; got {} and {}", a.shape(),
         b.shape());
  }
  for (int back = 3; back <= std::min(a.ndim(), b.ndim()); ++back) {
    const auto [fewer, more] = std::minmax(*(a.shape().end() - back), *(b.shape().end() - back));
    if (fewer != more && fewer != 1 && more != 1)
      fail(ErrorKind::value, "the batch axes of shapes {} and {} do not broadcast together", a.shape(), b.shape());
  }
  const NDArray product =
      call_op(kMatrixProduct, {a.ndim() == 1 ? expand_dims(a, 0) : a, b.ndim() == 1 ? expand_dims(b, 1) : b});
  Shape shape = product.shape();
  if (a.ndim() == 1) shape.erase(shape.end() - 2);
  if (b.ndim() == 1) shape.pop_back();
  return reshape_exactly(product, shape);
}

constexpr OpDef kMatmul = composite<multiply_matrices_or_vectors>({
    .name = "matmul",
    .doc = "The matrix product over the last two axes; the others broadcast.",
    .inputs = {{.name = "lhs"}, {.name = "rhs"}},
});

/// An operand of `dot`, with its other axes joined into one.
struct Contraction {
  Contraction(const NDArray& x, bool on_first_axis)
      : others(x.shape().begin() + (on_first_axis ? 1 : 0), x.shape().end() - (on_first_axis ? 0 : 1)),
        extent(on_first_axis ? x.shape()[0] : x.shape().back()),
        rows(on_first_axis ? transpose(reshape_exactly(x, {extent, checked_size(others)}))
                           : reshape_exactly(x, {checked_size(others), extent})) {}

  Shape others;
  std::int64_t extent;
  NDArray rows;  ///< (others, extent)
};

NDArray dot_forward(const NDArray& a, const NDArray& b, const DotOptions& options) {
  if (a.ndim() == 0 || b.ndim() == 0)
    fail(ErrorKind::value, "expected arrays with axes, got shapes {} and {}", a.shape(), b.shape());
  const Contraction left(a, options.transpose_a);
  const Contraction right(b, !options.transpose_b);
  if (left.extent != right.extent) {
    fail(ErrorKind::value, "the {} axis of {} does not match the {} axis of {}",
         options.transpose_a ? "first" : "last", a.shape(), options.transpose_b ? "last" : "first", b.shape());
  }
  Shape shape = left.others;
  for (const std::int64_t extent : right.others) shape.push_back(extent);
  return reshape_exactly(matmul(left.rows, transpose(right.rows)), shape);
}

NDArray batch_dot_forward(const NDArray& a, const NDArray& b, const DotOptions& options) {
  if (a.ndim() < 3 || a.ndim() != b.ndim() ||
      !std::equal(a.shape().begin(), a.shape().end() - 2, b.shape().begin())) {
    fail(ErrorKind::value, "expected matrices with the same batch axes before them, got shapes {} and {}",
         a.shape(), b.shape());
  }
  if (*(a.shape().end() - (options.transpose_a ? 2 : 1)) != *(b.shape().end() - (options.transpose_b ? 1 : 2))) {
    fail(ErrorKind::value, "the matrices of {}{} and {}{} cannot be multiplied", a.shape(),
         options.transpose_a ? ", transposed," : "", b.shape(), options.transpose_b ? ", transposed," : "");
  }
  return matmul(options.transpose_a ? swapaxes(a, -1, -2) : a, options.transpose_b ? swapaxes(b, -1, -2) : b);
}

constexpr OptionsDef kDotOptions =
    describe_options<DotOptions>(field<&DotOptions::transpose_a>("transpose_a", "Transposes lhs first."),
                                 field<&DotOptions::transpose_b>("transpose_b", "Transposes rhs first."));

constexpr OpDef kDot = composite<dot_forward>({
    .name = "dot",
    .doc = "Contracts the last axis of lhs with the first of rhs.",
    .inputs = {{.name = "lhs"}, {.name = "rhs"}},
    .options = kDotOptions,
});

constexpr OpDef kBatchDot = composite<batch_dot_forward>({
    .name = "batch_dot",
    .doc = "The matrix product for each entry of a batch.",
    .inputs = {{.name = "lhs"}, {.name = "rhs"}},
    .options = kDotOptions,
});

}  // namespace

OpList matmul_ops() { return {&kMatmul, &kDot, &kBatchDot}; }

}  // namespace detail

NDArray matmul(const NDArray& a, const NDArray& b, const NDArray& out) {
  return call_op(detail::kMatmul, {a, b}, {}, out);
}

NDArray dot(const NDArray& a, const NDArray& b, const DotOptions& options) {
  return call_op(detail::kDot, {a, b}, options);
}

NDArray batch_dot(const NDArray& a, const NDArray& b, const DotOptions& options) {
  return call_op(detail::kBatchDot, {a, b}, options);
}

}  // namespace ndrt
