#include "ops/moments/variance.h"

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/ops/views.h>

#include <algorithm>

#include "ops/elementwise/logic.h"
#include "ops/engine/rows/rows_cpu.h"
#include "ops/internal/reshape.h"
#include "ops/moments/normalize.h"
#include "ops/reduce/reduction_op.h"
#include "runtime/internal/array_impl.h"

namespace ndrt {
namespace detail {
namespace {

void infer_row_variance(Inference& call) {
  const auto& options = call.options<RowVarianceOptions>();
  call.output(options.result, call.input(0).dtype());
  call.workspace(row_workspace<VarianceOrRoot>(call.context(), options.rows, call.input(0).dtype()));
}

void row_variance_gradient(Backward& call) {
  const auto& options = call.options<RowVarianceOptions>();
  call.set_grad(0, normalize(call.input(0), call.output_grad(), {},
                             {options.rows, Affine::per_row, options.divisor / 2, 0, true, false}));
}

/// Where all elements are equal, the gradient is taken to be 0.
void row_deviation_gradient(Backward& call) {
  const auto& options = call.options<RowVarianceOptions>();
  const NDArray slopes = select_where(call.output() == 0, 0, widened(call.output_grad()) / call.output());
  call.set_grad(
      0, normalize(call.input(0), slopes, {}, {options.rows, Affine::per_row, options.divisor, 0, true, false}));
}

constexpr OpDef kRowVariance = {
    .name = "row_variance",
    .inputs = {{.name = "data", .dense = true, .saved = true}},
    .options = describe_options<RowVarianceOptions>(),
    .infer = infer_row_variance,
    .cpu = run_variance<RowsOnCpu>,
    .gpu = NDRT_IF_CUDA(variance_on_gpu),
    .gradient = row_variance_gradient,
    .dense_outputs = true,
    .error_name = "var",
};

constexpr OpDef kRowDeviation = [] {
  OpDef op = kRowVariance;
  op.name = "row_deviation";
  op.gradient = row_deviation_gradient;
  op.saves_outputs = true;
  op.error_name = "std";
  return op;
}();

struct VarianceOptions : AxesOptions {
  double ddof = 0;
};

/// Integers too large for a float can still be close together, so they are counted from the lowest.
NDArray with_same_variance(const NDArray& x, const AxesOptions& options) {
  if (x.dtype() != DType::int64 || x.size() == 0) return x.astype(DType::float64);
  return (x - min(x, options.axis, {true, options.exclude})).astype(DType::uint64).astype(DType::float64);
}

NDArray variance_of_floats(const NDArray& x, const VarianceOptions& options, bool root) {
  const OpDef& op = root ? kRowDeviation : kRowVariance;
  const double divisor = std::max(static_cast<double>(reduced_count(x.shape(), options)) - options.ddof, 0.0);
  if (x.size() == 0) return sum(x, options.axis, {options.keepdims, options.exclude}) / divisor;
  const AxisSet axes = reduced_axes(options, x.ndim());
  const auto rows_in = [&](const Axes& order) {
    AxisSet moved;
    for (int place = 0; place < x.ndim(); ++place) moved[place] = axes[order[place]];
    return rows_over(permuted(x.shape(), order), moved);
  };
  // The rows are read as they lie in memory or, if no RowShape describes that, from a copy that has them last.
  Axes order = memory_order(view_of(x));
  if (!rows_in(order)) std::ranges::sort(order, {}, [&](std::int64_t axis) { return std::pair(axes[axis], axis); });
  const RowShape rows = rows_in(order).value_or(RowShape{});
  const NDArray ordered = std::ranges::is_sorted(order) ? x : transpose(x, order);
  const Shape shape = reduced_shape(x.shape(), options, options.keepdims);

  Axes kept;
  for (const std::int64_t axis : order) {
    if (!axes[axis]) kept.push_back(axis);
  }
  if (std::ranges::is_sorted(kept)) return call_op(op, {ordered}, RowVarianceOptions{rows, divisor, shape, root});
  const Shape in_order = permuted(reduced_shape(x.shape(), options, true), order);
  const NDArray result = call_op(op, {ordered}, RowVarianceOptions{rows, divisor, in_order, root});
  return reshape_exactly(transpose(result, inverse_order(order)).copy(), shape);
}

template <bool Root>
NDArray variance(const NDArray& x, const VarianceOptions& options) {
  if (is_floating(x.dtype())) return variance_of_floats(x, options, Root);
  return variance_of_floats(with_same_variance(x, options), options, Root).astype(DType::float32);
}

constexpr OpDef kVariance = composite<variance<false>>({
    .name = "var",
    .doc = "The variance over some axes.",
    .options = describe_axes<VarianceOptions>(
        field<&VarianceOptions::ddof>("ddof", "Taken from the count to make the divisor.")),
});

constexpr OpDef kDeviation = composite<variance<true>>(
    {.name = "std", .doc = "The standard deviation over some axes.", .options = kVariance.options});

}  // namespace

const OpDef& variance_record() { return kVariance; }

OpList deviation_ops() { return {&kDeviation}; }

}  // namespace detail

NDArray var(const NDArray& x, const Axes& axes, const VarOptions& options) {
  return call_op(detail::kVariance, {x}, detail::VarianceOptions{{axes, options.keepdims}, options.ddof});
}

NDArray std(const NDArray& x, const Axes& axes, const VarOptions& options) {
  return call_op(detail::kDeviation, {x}, detail::VarianceOptions{{axes, options.keepdims}, options.ddof});
}

}  // namespace ndrt
