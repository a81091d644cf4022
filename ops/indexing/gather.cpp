#include "ops/indexing/gather.h"

#include <ndrt/ops/creation.h>
#include <ndrt/runtime/detail/cpu.h>

#include <cstring>

#include "ops/core/families.h"
#include "ops/internal/math.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/copy.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/tile.h"

namespace ndrt {
namespace detail {
namespace {

Shape no_strides(const Shape& shape) {
  Shape zeros;
  zeros.resize(shape.size(), 0);
  return zeros;
}

/// The indices have been checked, so none is bad.
template <class Word>
void gather_on_cpu(const Gather& gather, std::int64_t first_entry) {
  const Plan& plan = gather.plan;
  const Plan::Axis axis = plan.axes[0];
  const bool whole_rows =
      axis.strides[Gather::kOut] == 1 && axis.strides[Gather::kData] == 1 && axis.strides[Gather::kIndices] == 0;
  parallel_for(plan.size, grain_for(1), [&](std::int64_t begin, std::int64_t end) {
    while (begin < end) {
      const std::int64_t length = smaller(end - begin, axis.extent - begin % axis.extent);
      const auto offsets = plan.locate(begin);
      Word* out = reinterpret_cast<Word*>(plan.data[Gather::kOut]) + offsets[Gather::kOut];
      const auto source = [&](std::int64_t i) {
        const std::int64_t position =
            gather.indices[first_entry + offsets[Gather::kIndices] + i * axis.strides[Gather::kIndices]];
        return reinterpret_cast<const Word*>(plan.data[Gather::kData]) + offsets[Gather::kData] +
               i * axis.strides[Gather::kData] + position * gather.axis_stride;
      };
      if (whole_rows) {
        std::memcpy(out, source(0), length * sizeof(Word));
      } else {
        for (std::int64_t i = 0; i < length; ++i) out[i * axis.strides[Gather::kOut]] = *source(i);
      }
      begin += length;
    }
  });
}

/// Runs a gather from input 0 along `axis`. The strides, over the output's axes, are of inputs 0 and 1.
void gather(const KernelCall& call, int axis, IndexMode mode, const Shape& data_strides,
            const Shape& index_strides) {
  const ArrayView& out = call.output();
  const ArrayView& data = call.input(0);
  const ArrayView& indices = call.input(1);
  const ArrayView spread_data(address(data), data.dtype(), out.shape(), data_strides);
  const ArrayView spread_indices(address(indices), indices.dtype(), out.shape(), index_strides);
  Gather job{Plan({&out, &spread_data, &spread_indices}), AxisIndices(call, indices, data.shape()[axis], mode),
             data.strides()[axis], 0};
  visit_dtype(out.dtype(), [&]<class T>(T) {
    const T invalid = math::invalid_value<T>();
    std::memcpy(&job.invalid_bits, &invalid, sizeof(T));
  });
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return gather_on_gpu(call, job);
#endif
  const std::int64_t first_entry = (job.plan.data[Gather::kIndices] - address(indices)) / itemsize(indices.dtype());
  visit_word(out.dtype(), [&]<class Word>(Word) { gather_on_cpu<Word>(job, first_entry); });
}

void infer_take(Inference& call) {
  const ArrayView& data = call.input(0);
  const auto& options = call.options<TakeOptions>();
  const int axis = normalize_axis(options.axis, data.ndim());
  check_indices(call, 1, data.shape()[axis], options.mode);
  call.output(replace_axis(data.shape(), axis, call.input(1).shape()), data.dtype());
}

void take_kernel(const KernelCall& call) {
  const ArrayView& data = call.input(0);
  const ArrayView& indices = call.input(1);
  const auto& options = call.options<TakeOptions>();
  const int axis = normalize_axis(options.axis, data.ndim());
  gather(call, axis, options.mode, replace_axis(data.strides(), axis, no_strides(indices.shape())),
         replace_axis(no_strides(data.shape()), axis, indices.strides()));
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

void infer_along_axis(Inference& call) {
  const auto& options = call.options<TakeOptions>();
  check_indices(call, 1, call.input(0).shape()[options.axis], options.mode);
  call.output(call.input(1).shape(), call.input(0).dtype());
}

void along_axis_kernel(const KernelCall& call) {
  const auto& options = call.options<TakeOptions>();
  Shape strides = call.input(0).strides();
  strides[options.axis] = 0;
  gather(call, static_cast<int>(options.axis), options.mode, strides, call.input(1).strides());
}

/// Gathering each element's own row-major position tells where its gradient goes.
void along_axis_gradient(Backward& call) {
  const auto& options = call.options<TakeOptions>();
  const NDArray& grad = call.output_grad();
  const std::int64_t size = checked_size(call.input_shape(0));
  const NDArray positions =
      reshape_exactly(arange(static_cast<double>(size), grad.context(), DType::int64), call.input_shape(0));
  inherit_checks(positions, grad);  // Or a bad index would count as a second error.
  const NDArray sources = take_along_axis(positions, call.input(1), static_cast<int>(options.axis), options.mode);
  call.set_grad(
      0, reshape_exactly(scatter_onto_zeros({size}, sources, grad, 0, IndexMode::raise), call.input_shape(0)));
}

constexpr OpDef kTakeAlongAxis = {
    .name = "take_along_axis",
    .inputs = kTake.inputs,
    .options = kTakeOptions,
    .infer = infer_along_axis,
    .cpu = along_axis_kernel,
    .gpu = along_axis_kernel,
    .gradient = along_axis_gradient,
    .error_name = "pick",
};

NDArray pick_forward(const NDArray& x, const NDArray& index, const PickOptions& options) {
  const int axis = normalize_axis(options.axis, x.ndim());
  const Shape kept = replace_axis(x.shape(), axis, {1});
  const Shape dropped = replace_axis(x.shape(), axis, {});
  if (index.shape() != kept && index.shape() != dropped) {
    fail(ErrorKind::value, "expected an index of shape {} for axis {} of shape {}, got {}", dropped, axis,
         x.shape(), index.shape());
  }
  return reshape_exactly(take_along_axis(x, reshape_exactly(index, kept), axis, options.mode),
                         options.keepdims ? kept : dropped);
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

NDArray take_along_axis(const NDArray& x, const NDArray& indices, int axis, IndexMode mode) {
  return call_op(kTakeAlongAxis, {x, indices}, TakeOptions{axis, mode});
}

void check_indices(Inference& call, std::size_t input, std::int64_t extent, IndexMode mode) {
  const ArrayView& view = call.input(input);
  if (view.dtype() == DType::bool_) fail(ErrorKind::type, "expected integer indices, got bool");
  call.set_plan(0);
  if (!call.is_on_host(input)) return;
  std::vector<std::byte> gathered(view.is_dense() ? 0 : view.size() * itemsize(view.dtype()));
  const ArrayView dense(view.is_dense() ? address(view) : gathered.data(), view.dtype(), view.shape());
  if (!view.is_dense()) copy_elements(cpu(), nullptr, dense, view);
  const AxisIndices indices(call, dense, extent, mode);
  for (std::int64_t entry = 0; entry < view.size() && indices[entry] >= 0;) ++entry;
  call.set_plan(AxisIndices::kCheckedOnHost);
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
