#include "ops/indexing/gather.h"

#include "ops/core/families.h"
#include "ops/indexing/place.h"
#include "ops/indexing/words.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

Shape no_strides(const Shape& shape) {
  Shape zeros;
  zeros.resize(shape.size(), 0);
  return zeros;
}

/// Whether neighbours in the output would each be read from a cache line of their own, as in a transposed table.
bool has_scattered_rows(const ArrayView& data) {
  int axis = data.ndim() - 1;
  while (axis > 0 && data.shape()[axis] == 1) --axis;
  return std::abs(data.strides()[axis]) * itemsize(data.dtype()) >= 32;
}

GatherOptions gather_of_take(const ViewCall& call) {
  const auto& options = call.options<TakeOptions>();
  return {normalize_axis(options.axis, call.input(0).ndim()), options.mode};
}

void infer_take(Inference& call) {
  const GatherOptions options = gather_of_take(call);
  infer_gather(call, options, replace_axis(call.input(0).shape(), options.axis, call.input(1).shape()));
}

void take_kernel(const KernelCall& call) {
  const ArrayView& data = call.input(0);
  const ArrayView& indices = call.input(1);
  const GatherOptions options = gather_of_take(call);
  run_gather(call, options, call.output(), replace_axis(data.strides(), options.axis, no_strides(indices.shape())),
             replace_axis(no_strides(data.shape()), options.axis, indices.strides()));
}

void take_gradient(Backward& call) {
  const Shape& shape = call.input_shape(0);
  const auto& options = call.options<TakeOptions>();
  const int axis = normalize_axis(options.axis, static_cast<int>(shape.size()));
  call.set_grad(0, scatter_onto_zeros(shape, call.input(1), call.output_grad(), axis, options.mode));
}

constexpr OpDef kTake = {
    .name = "take",
    .doc = "The slices of `a` at `indices`, whose axes take the place of `axis`.",
    .inputs = {{.name = "a"}, {.name = "indices", .index = true, .dense = true, .saved = true}},
    .options = kTakeOptions,
    .infer = infer_take,
    .cpu = take_kernel,
    .gpu = take_kernel,
    .gradient = take_gradient,
};

/// Some elements of each line along an axis.
struct AlongAxis {
  Lines lines;
  bool keeps_axis = true;  ///< It may be left out if `count` is 1.
};

Shape taken_shape(const Lines& lines) { return replace_axis(lines.shape, lines.axis, {lines.count}); }

void infer_along_axis(Inference& call) {
  const auto& [lines, keeps_axis] = call.options<AlongAxis>();
  infer_gather(call, {lines.axis, lines.mode, lines.kind},
               keeps_axis ? taken_shape(lines) : replace_axis(lines.shape, lines.axis, {}));
}

void along_axis_kernel(const KernelCall& call) {
  const auto& [lines, keeps_axis] = call.options<AlongAxis>();
  const ArrayView& given = call.output();
  if (given.size() == 0) return;
  const Shape shape = taken_shape(lines);
  Shape out_strides = given.strides();
  if (!keeps_axis) out_strides.insert(out_strides.begin() + lines.axis, 0);
  Shape data_strides = call.input(0).strides();
  data_strides[lines.axis] = 0;
  Shape index_strides = dense_strides(shape);
  const std::int64_t run = given.size() / call.input(1).size();
  for (std::int64_t& stride : index_strides) stride /= run;
  run_gather(call, {lines.axis, lines.mode, lines.kind},
             ArrayView(address(given), given.dtype(), shape, out_strides), data_strides, index_strides);
}

void along_axis_gradient(Backward& call) {
  call.set_grad(0, place_on_zeros(call.output_grad(), call.input(1), call.options<AlongAxis>().lines));
}

constexpr OpDef kTakeAlongAxis = {
    .name = "take_along_axis",
    .inputs = kTake.inputs,
    .options = describe_options<AlongAxis>(),
    .infer = infer_along_axis,
    .cpu = along_axis_kernel,
    .gpu = along_axis_kernel,
    .gradient = along_axis_gradient,
    .error_name = "pick",
};

NDArray pick_forward(const NDArray& x, const NDArray& index, const PickOptions& options) {
  const int axis = normalize_axis(options.axis, x.ndim());
  const Shape dropped = replace_axis(x.shape(), axis, {});
  if (index.shape() != dropped && index.shape() != replace_axis(x.shape(), axis, {1})) {
    fail(ErrorKind::value, "expected an index of shape {} for axis {} of shape {}, got {}", dropped, axis,
         x.shape(), index.shape());
  }
  return call_op(kTakeAlongAxis, {x, index}, AlongAxis{{x.shape(), axis, 1, options.mode}, options.keepdims});
}

constexpr OpDef kPick = composite<pick_forward>({
    .name = "pick",
    .doc = "One element of each line along an axis.",
    .inputs = {{.name = "data"}, {.name = "index", .index = true}},
    .options = describe_options<PickOptions>(
        field<&PickOptions::axis>("axis", "The axis that is indexed."),
        field<&PickOptions::keepdims>("keepdims", "Leaves it in place, with extent 1."),
        field<&PickOptions::mode>("mode", "What an index outside it does. With strict, a negative one is outside.",
                                  {"raise", "clip", "wrap", "strict"})),
});

}  // namespace

Shape replace_axis(const Shape& shape, int axis, const Shape& replacement) {
  Shape result(shape.begin(), shape.begin() + axis);
  for (const std::int64_t entry : replacement) result.push_back(entry);
  for (std::size_t after = axis + 1; after < shape.size(); ++after) result.push_back(shape[after]);
  return result;
}

void infer_gather(Inference& call, const GatherOptions& options, const Shape& shape) {
  constexpr std::int64_t kLeastCopied = 1 << 18;
  const ArrayView& data = call.input(0);
  check_indices(call, 1, data.shape()[options.axis], options.mode, options.kind);
  call.output(shape, data.dtype());
  // A copy transposes in tiles, which pays if much of the data is read.
  if (data.size() >= kLeastCopied && has_scattered_rows(data) && checked_size(shape) >= data.size() / 4)
    call.require_dense(0);
}

void run_gather(const KernelCall& call, const GatherOptions& options, const ArrayView& out,
                const Shape& data_strides, const Shape& index_strides) {
  if (out.size() == 0) return;
  const ArrayView& data = call.input(0);
  Shape step_strides = no_strides(out.shape());
  if (options.source != Source::indexed) step_strides[options.axis] = 1;
  const ArrayView spread_data(address(data), data.dtype(), out.shape(), data_strides);
  const ArrayView entries(address(out), DType::uint8, out.shape(), index_strides);
  const ArrayView steps(address(out), DType::uint8, out.shape(), step_strides);
  const Gather gather{Plan({&out, &spread_data, &entries, &steps}),
                      address(out),
                      AxisIndices(call, call.input(1), data.shape()[options.axis], options.mode, options.kind),
                      options.source,
                      data.shape()[options.axis],
                      data.strides()[options.axis],
                      repeated_bits(out.dtype(), options.masked)};
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return gather_on_gpu(call, gather);
#endif
  gather_on_cpu(call, gather);
}

NDArray take_along_axis(const NDArray& x, const NDArray& indices, int axis, IndexMode mode) {
  return call_op(kTakeAlongAxis, {x, indices}, AlongAxis{{x.shape(), axis, indices.shape()[axis], mode}});
}

NDArray take_last_steps(const NDArray& x, const NDArray& lengths, int time_axis) {
  return call_op(kTakeAlongAxis, {x, lengths},
                 AlongAxis{{x.shape(), time_axis, 1, IndexMode::strict, IndexKind::last_step}, false});
}

OpList indexing_ops() { return {&kTake, &kPick}; }

}  // namespace detail

NDArray take(const NDArray& x, const NDArray& indices, const TakeOptions& options) {
  return call_op(detail::kTake, {x, indices}, options);
}

NDArray pick(const NDArray& x, const NDArray& index, const PickOptions& options) {
  return call_op(detail::kPick, {x, index}, options);
}

}  // namespace ndrt
