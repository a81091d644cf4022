#include "ops/indexing/put.h"

#include "ops/core/families.h"
#include "ops/engine/on_cpu.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/capacity.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

void infer_join(Inference& call) {
  const auto& extents = call.options<JoinedExtents>();
  check_indices(call, 0, extents.rows, IndexMode::raise);
  check_indices(call, 1, extents.columns, IndexMode::raise);
  if (!call.is_on_host(0)) call.set_plan(0);
  call.output(call.input(0).shape(), DType::int64);
}

constexpr OpDef kJoinIndices = {
    .name = "join_indices",
    .inputs = {{.name = "rows", .index = true, .dense = true}, {.name = "columns", .index = true, .dense = true}},
    .options = describe_options<JoinedExtents>(),
    .infer = infer_join,
    .cpu = [](const KernelCall& call) { OnCpu::for_each(call, call.output().size(), JoinIndices(call)); },
    .gpu = NDRT_IF_CUDA(join_indices_on_gpu),
    .constant = true,
    // The read or the write that follows meets the bad place, and decides what is spoiled.
    .on_bad_value = OnBadValue::changes_nothing,
    .error_name = "subscript",
};

void infer_put(Inference& call) {
  const auto& options = call.options<PutOptions>();
  if (call.input(2).is_number()) check_fits(call.input(2), call.input(0).dtype());
  if (options.are_distinct) return call.set_plan(AxisIndices::kCheckedOnHost);
  const std::int64_t extent = AxisRun(call.input(0), options.first_axis, options.first_axis + options.axes).size();
  check_indices(call, 1, extent, IndexMode::raise);
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) call.workspace(put_workspace_on_gpu(call.input(1).size(), extent));
#endif
}

constexpr OpDef kPut = {
    .name = "put",
    .inputs = {{.name = "destination", .mutated = true},
               {.name = "indices", .index = true, .dense = true},
               {.name = "values", .number = true, .dense = true}},
    .options = describe_options<PutOptions>(),
    .infer = infer_put,
    .cpu = put_on_cpu,
    .gpu = NDRT_IF_CUDA(put_on_gpu),
    .on_bad_value = OnBadValue::changes_nothing,
    .error_name = "assign",
};

constexpr OpDef kPutIntoResult = [] {
  OpDef op = kPut;
  op.name = "put_into_result";
  op.on_bad_value = OnBadValue::leaves_no_mark;
  op.error_name = "scatter_nd";
  return op;
}();

}  // namespace

AxisRun::AxisRun(const ArrayView& view, int first, int end) {
  for (int axis = first; axis < end; ++axis) {
    const std::int64_t extent = view.shape()[axis];
    const std::int64_t stride = view.strides()[axis];
    if (extent == 1) continue;
    if (size_ > 1 && strides_[rank_ - 1] != extent * stride) extents_[rank_++] = 1;
    extents_[rank_ - 1] *= extent;
    strides_[rank_ - 1] = stride;
    size_ *= extent;
  }
}

Put::Put(const KernelCall& call) : Put(call, call.input(0), call.options<PutOptions>()) {}

Put::Put(const KernelCall& call, const ArrayView& x, const PutOptions& options)
    : outer(x, 0, options.first_axis),
      indexed(x, options.first_axis, options.first_axis + options.axes),
      slice(x, options.first_axis + options.axes, x.ndim()),
      places(call, call.input(1), indexed.size(), IndexMode::raise),
      count(call.input(1).size()),
      width(itemsize(x.dtype())),
      data(address(x)) {
  if (call.input(2).is_number()) {
    number = bits_of_number(call.input(2), x.dtype());
  } else {
    values = address(call.input(2));
  }
}

std::uint64_t bits_of_number(const ArrayView& number, DType dtype) {
  std::uint64_t bits = 0;
  convert_on_host(&bits, dtype, address(number), number.dtype(), 1);
  return bits;
}

NDArray join_indices(const NDArray& rows, std::int64_t row_count, const NDArray& columns, std::int64_t extent) {
  Shape shape;
  try {
    shape = broadcast_shapes(rows.shape(), columns.shape());
  } catch (const Error& error) {
    fail(ErrorKind::index, "the arrays of a subscript must broadcast together, but {}", error.what());
  }
  return call_op(kJoinIndices, {broadcast_exactly(rows, shape), broadcast_exactly(columns, shape)},
                 JoinedExtents{row_count, extent});
}

void put(const NDArray& x, const NDArray& places, const NDArray& values, const PutOptions& options) {
  call_op(kPut, {x, places, values}, options);
}

void put_into_result(const NDArray& x, const NDArray& places, const NDArray& values, const PutOptions& options) {
  call_op(kPutIntoResult, {x, places, values}, options);
}

}  // namespace ndrt::detail
