// The one kernel behind every product. It takes the transposes itself, since a view of each operand would cost a
// small product as much again.

#include "ops/matmul/product.h"

#include <ndrt/ops/elementwise.h>
#include <ndrt/runtime/detail/plan.h>

#include <algorithm>

#include "ops/copy/cast.h"
#include "ops/core/families.h"
#include "ops/engine/gemm/gemm.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

constexpr std::size_t kBias = 2;

Shape batch_part(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

/// Their layout alone, without the data and the batch.
Matrices matrices_of(const ArrayView& view) {
  const int rows = view.ndim() - 2;
  return {nullptr, view.shape()[rows], view.shape()[rows + 1], view.strides()[rows], view.strides()[rows + 1], 0};
}

Matrices operand_of(const ViewCall& call, std::size_t i) {
  const auto& options = call.options<DotOptions>();
  const Matrices matrices = matrices_of(call.input(i));
  return (i == 0 ? options.transpose_a : options.transpose_b) ? matrices.transposed() : matrices;
}

/// Turns a batch that shares one `b`, and whose rows continue each other, into one tall product.
void fold_batch_into_rows(Gemm& gemm) {
  const auto continues = [](const Matrices& m) { return m.batch_stride == m.rows * m.row_stride; };
  Gemm folded = gemm;
  folded.c.rows = folded.a.rows *= gemm.batch;
  folded.batch = 1;
  if (gemm.b.batch_stride == 0 && continues(gemm.a) && continues(gemm.c) && blas_layout(folded.a)) gemm = folded;
}

void run_gemm(const KernelCall& call, const Gemm& gemm) {
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return gemm_on_gpu(call, gemm, call.workspace());
#endif
  static_cast<void>(call);
  gemm_on_cpu(gemm);
}

void product_kernel(const KernelCall& call) {
  const ArrayView* views[] = {&call.output(), &call.input(0), &call.input(1)};
  const bool has_bias = call.has_input(kBias);
  if (views[0]->size() == 0) return;
  if (views[1]->size() == 0)
    return copy_converted(call, *views[0], has_bias ? call.input(kBias) : view_of(Operand(0)));
  Gemm whole{views[0]->dtype(),      1,
             matrices_of(*views[0]), operand_of(call, 0),
             operand_of(call, 1),    has_bias ? address(call.input(kBias)) : nullptr};
  if (views[0]->ndim() == 2) {
    whole.c.data = address(*views[0]);
    whole.a.data = address(*views[1]);
    whole.b.data = address(*views[2]);
    return run_gemm(call, whole);
  }
  const auto starts = [&](int k) {
    return ArrayView(address(*views[k]), views[k]->dtype(), batch_part(views[k]->shape()),
                     batch_part(views[k]->strides()));
  };
  const ArrayView c = starts(0);
  const ArrayView a = starts(1);
  const ArrayView b = starts(2);
  const Plan batches({&c, &a, &b});
  const Plan::Axis& inner = batches.axes[0];
  whole.batch = inner.extent;
  for (std::int64_t outer = 0; outer < batches.size / inner.extent; ++outer) {
    const auto offsets = batches.locate(outer, 1);
    Gemm gemm = whole;
    Matrices* operands[] = {&gemm.c, &gemm.a, &gemm.b};
    for (int k = 0; k < 3; ++k) {
      operands[k]->data = batches.data[k] + offsets[k] * itemsize(gemm.dtype);
      operands[k]->batch_stride = inner.extent > 1 ? inner.strides[k] : 0;
    }
    fold_batch_into_rows(gemm);
    run_gemm(call, gemm);
  }
}

#if NDRT_WITH_CUDA
/// As if the batch were dense.
std::int64_t workspace_on_gpu(const Inference& call, const Shape& result, DType dtype) {
  const std::int64_t rows = *(result.end() - 2);
  const std::int64_t columns = result.back();
  Gemm gemm{dtype,
            checked_size(batch_part(result)),
            {nullptr, rows, columns, columns, 1, 0},
            operand_of(call, 0),
            operand_of(call, 1)};
  if (checked_size(result) == 0 || gemm.a.columns == 0) return 0;
  gemm.c.batch_stride = rows * columns;
  if (call.input(0).ndim() > 2) gemm.a.batch_stride = rows * gemm.a.columns;
  if (call.input(1).ndim() > 2) gemm.b.batch_stride = gemm.b.rows * columns;
  // The kernel may find that the batch does not fold after all.
  const std::int64_t unfolded = gemm_workspace_on_gpu(gemm);
  fold_batch_into_rows(gemm);
  return std::max(unfolded, gemm_workspace_on_gpu(gemm));
}
#endif

/// Batch axes that do not merge take a launch for each entry of the outer ones. A GPU copies megabytes in that
/// time.
bool copy_saves_launches(const ArrayView& operand) {
  constexpr std::int64_t kBytesPerLaunch = 4 << 20;
  std::int64_t merged = 1;
  std::int64_t stride = 0;
  std::int64_t launches = 1;
  for (int axis = operand.ndim() - 3; axis >= 0; --axis) {
    const std::int64_t extent = operand.shape()[axis];
    if (merged == 1) stride = operand.strides()[axis];
    (launches == 1 && operand.strides()[axis] == stride * merged ? merged : launches) *= extent;
  }
  return launches > 2 && operand.size() / launches * itemsize(operand.dtype()) < kBytesPerLaunch;
}

void infer_product(Inference& call) {
  const bool on_gpu = call.context().is_gpu();
  const DType dtype = common_dtype(call, Domain::numeric);
  const DType computed = on_gpu ? dtype : widened(dtype);
  for (std::size_t i = 0; i < 2; ++i) {
    const ArrayView& input = call.input(i);
    call.convert(i, computed);
    const Matrices matrices = matrices_of(input);
    const bool descends = std::ranges::any_of(input.strides(), [](std::int64_t stride) { return stride < 0; });
    // The CPU's kernels read a vector many times, and want it dense.
    const bool has_gaps = !on_gpu && ((matrices.rows == 1 && matrices.column_stride != 1) ||
                                      (matrices.columns == 1 && matrices.row_stride != 1));
    if (descends || has_gaps || !blas_layout(matrices) || (on_gpu && copy_saves_launches(input)))
      call.require_dense(i);
  }
  if (call.has_input(kBias)) call.convert(kBias, computed);
  Shape shape = broadcast_shapes(batch_part(call.input(0).shape()), batch_part(call.input(1).shape()));
  shape.push_back(operand_of(call, 0).rows);
  shape.push_back(operand_of(call, 1).columns);
  call.output(shape, dtype, computed);
#if NDRT_WITH_CUDA
  if (on_gpu) call.workspace(workspace_on_gpu(call, shape, dtype));
#endif
}

NDArray stack_rows(const NDArray& x) {
  return reshape_exactly(x, {checked_size({x.shape().begin(), x.shape().end() - 1}), x.shape().back()});
}

/// Each gradient comes out in its operand's shape, so that it needs no transposing.
void product_gradient(Backward& call) {
  const NDArray& grad = call.output_grad();
  const auto [turns_a, turns_b] = call.options<DotOptions>();
  if (call.needs_grad(0)) {
    call.set_grad(0, turns_a ? matrix_product(call.input(1), grad, {turns_b, true})
                             : matrix_product(grad, call.input(1), {false, !turns_b}));
  }
  if (call.needs_grad(1)) {
    // For a matrix that the whole batch shares, one product does the sum over the batch too.
    const bool is_shared = call.input_shape(1).size() == 2 && !turns_a;
    const NDArray a = is_shared ? stack_rows(call.input(0)) : call.input(0);
    const NDArray rows = is_shared ? stack_rows(grad) : grad;
    call.set_grad(1,
                  turns_b ? matrix_product(rows, a, {true, turns_a}) : matrix_product(a, rows, {!turns_a, false}));
  }
  call.set_grad(kBias, grad);
}

constexpr OpDef product_op(OpDef op) {
  op.options = describe_options<DotOptions>();
  op.infer = infer_product;
  op.cpu = op.gpu = product_kernel;
  op.gradient = product_gradient;
  op.dense_outputs = true;
  return op;
}

constexpr OpDef kMatrixProduct = product_op({
    .name = "matrix_product",
    .inputs = {{.name = "lhs", .saved = true}, {.name = "rhs", .saved = true}},
    .error_name = "matmul",
});

constexpr OpDef kAffine = product_op({
    .name = "affine",
    .inputs = {{.name = "data", .saved = true},
               {.name = "weight", .saved = true},
               {.name = "bias", .optional = true, .dense = true}},
    .error_name = "fully_connected",
});

}  // namespace

NDArray matrix_product(const NDArray& a, const NDArray& b, const DotOptions& options) {
  return call_op(kMatrixProduct, {a, b}, options);
}

NDArray affine(const NDArray& x, const NDArray& weight, const NDArray& bias) {
  constexpr DotOptions kTurnsWeight{.transpose_b = true};
  if (!bias.defined()) return call_op(kAffine, {x, weight}, kTurnsWeight);
  // A bias of another dtype promotes the product after that has been rounded.
  if (bias.dtype() != promote(x.dtype(), weight.dtype()))
    return add(call_op(kAffine, {x, weight}, kTurnsWeight), bias);
  return call_op(kAffine, {x, weight, bias}, kTurnsWeight);
}

}  // namespace ndrt::detail
