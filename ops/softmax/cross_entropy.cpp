#include "ops/softmax/cross_entropy.h"

#include <ndrt/ops/views.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/engine/rows/rows_cpu.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

/// The axes in their order, but for `axis`, which is moved to `place`.
Axes order_with(int rank, int axis, int place) {
  Axes order;
  for (int i = 0; i < rank; ++i) {
    const int among_others = i - (i > place ? 1 : 0);
    order.push_back(i == place ? axis : among_others + (among_others >= axis ? 1 : 0));
  }
  return order;
}

/// Where the axis of the classes lies in memory, if moving it there makes the logits dense.
std::optional<int> place_in_memory(const ArrayView& logits, int axis) {
  if (logits.is_dense()) return axis;
  for (int place = 0; place < logits.ndim(); ++place) {
    const Axes order = order_with(logits.ndim(), axis, place);
    if (ArrayView(nullptr, logits.dtype(), permuted(logits.shape(), order), permuted(logits.strides(), order))
            .is_dense())
      return place;
  }
  return std::nullopt;
}

void infer_cross_entropy(Inference& call) {
  const auto& options = call.options<CrossEntropyOptions>();
  const Shape& shape = call.input(0).shape();
  const int axis = normalize_axis(options.axis, call.input(0).ndim());
  const Shape kept = replace_axis(shape, axis, {1});
  const Shape dropped = replace_axis(shape, axis, {});
  const ArrayView& label = call.input(1);
  if (label.shape() != kept && label.shape() != dropped) {
    fail(ErrorKind::value, "expected a label of shape {} for axis {} of shape {}, got {}", dropped, axis, shape,
         label.shape());
  }
  check_indices(call, 1, shape[axis], IndexMode::strict);
  if (shape[axis] == 0 && label.size() > 0)
    fail(ErrorKind::index, "axis {} of shape {} has no class for a label to name", axis, shape);

  const DType dtype = is_floating(call.input(0).dtype()) ? call.input(0).dtype() : DType::float32;
  call.convert(0, dtype);
  const std::optional<RowShape> in_place = dtype == call.input(0).dtype() ? class_rows(call) : std::nullopt;
  if (!in_place) call.require_dense(0);
  call.output(options.keepdims ? kept : dropped, widened(dtype));
  if (call.is_recorded()) {
    const auto bytes = dtype == DType::float64 ? sizeof(SavedSoftmax<double>) : sizeof(SavedSoftmax<float>);
    call.saved_output({label.size(), static_cast<std::int64_t>(bytes)}, DType::uint8);
  }
  // Dispatch may yet make the logits dense, if the output overlaps them.
  const auto bytes_for = [&](const RowShape& rows) {
    return row_workspace<SparseCrossEntropy>(call.context(), rows, dtype);
  };
  const std::int64_t if_dense = bytes_for(rows_between(shape, axis, axis + 1));
  call.workspace(in_place && !call.input(0).is_dense() ? std::max(if_dense, bytes_for(*in_place)) : if_dense);
}

void infer_cross_entropy_backward(Inference& call) {
  const ArrayView& logits = call.input(0);
  call.convert(2, widened(logits.dtype()));
  if (!is_one_value(call.input(2))) call.require_dense(2);
  call.output(logits.shape(), logits.dtype());
}

constexpr OpDef kCrossEntropyBackward = {
    .name = "cross_entropy_backward",
    .inputs = {{.name = "data", .dense = true}, {.name = "saved"}, {.name = "output_grad"}},
    .options = describe_options<CrossEntropyOptions>(),
    .infer = infer_cross_entropy_backward,
    .cpu = run_cross_entropy_backward<RowsOnCpu>,
    .gpu = NDRT_IF_CUDA(cross_entropy_backward_on_gpu),
    .constant = true,
    .dense_outputs = true,
    .in_place = true,
    .error_name = "cross_entropy",
};

/// The gradient is the only array of the logits' size. It has their layout, or starts as their dense copy.
void cross_entropy_gradient(Backward& call) {
  const NDArray& logits = call.input(0);
  const int axis = normalize_axis(call.options<CrossEntropyOptions>().axis, logits.ndim());
  const auto gradient_of = [&](const NDArray& dense, int classes, const NDArray& out) {
    return call_op(kCrossEntropyBackward, {dense, call.output(1), call.output_grad()}, CrossEntropyOptions{classes},
                   out);
  };
  const std::optional<int> place = place_in_memory(view_of(logits), axis);
  if (!place) {
    const NDArray copy = logits.copy();
    call.set_grad(0, gradient_of(copy, axis, copy));
  } else if (*place == axis) {
    call.set_grad(0, gradient_of(logits, axis, {}));
  } else {
    const Axes order = order_with(logits.ndim(), axis, *place);
    call.set_grad(0, transpose(gradient_of(transpose(logits, order), *place, {}), inverse_order(order)));
  }
}

constexpr OpDef kCrossEntropy = {
    .name = "cross_entropy",
    .doc =
        "Minus the log of the probability that the softmax of data gives to label, for each line along an axis. "
        "Half types give float32.",
    .inputs = {{.name = "data", .saved = true}, {.name = "label", .index = true, .dense = true}},
    .options = describe_options<CrossEntropyOptions>(
        field<&CrossEntropyOptions::axis>("axis", "That of the classes."),
        field<&CrossEntropyOptions::keepdims>("keepdims", "Leaves it in place, with extent 1.")),
    .infer = infer_cross_entropy,
    .cpu = run_cross_entropy<RowsOnCpu>,
    .gpu = NDRT_IF_CUDA(cross_entropy_on_gpu),
    .gradient = cross_entropy_gradient,
    .dense_outputs = true,
};

}  // namespace

std::optional<RowShape> class_rows(const ViewCall& call) {
  const ArrayView& logits = call.input(0);
  const int axis = normalize_axis(call.options<CrossEntropyOptions>().axis, logits.ndim());
  const std::optional<int> place = place_in_memory(logits, axis);
  if (!place) return std::nullopt;
  return rows_between(permuted(logits.shape(), order_with(logits.ndim(), axis, *place)), *place, *place + 1);
}

const OpDef& cross_entropy_record() { return kCrossEntropy; }

}  // namespace detail

NDArray cross_entropy(const NDArray& logits, const NDArray& label, const CrossEntropyOptions& options) {
  return call_op(detail::kCrossEntropy, {logits, label}, options);
}

}  // namespace ndrt
