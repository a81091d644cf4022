#include "ops/indexing/gather.h"

#include <ndrt/runtime/detail/cpu.h>

#include <cstring>

#include "ops/core/families.h"
#include "ops/engine/math.h"
#include "runtime/src/copy.h"
#include "runtime/src/fail.h"
#include "runtime/src/layout.h"
#include "runtime/src/tile.h"

namespace ndrt::inline v1 {
namespace detail {
namespace {

/// `shape` with `replacement` in the place of one axis.
Shape replace_axis(const Shape& shape, int axis, const Shape& replacement) {
  Shape result(shape.begin(), shape.begin() + axis);
  for (const std::int64_t entry : replacement) result.push_back(entry);
  for (std::size_t after = axis + 1; after < shape.size(); ++after) result.push_back(shape[after]);
  return result;
}

Shape zeros_like(const Shape& shape) {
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
  gather(call, axis, options.mode, replace_axis(data.strides(), axis, zeros_like(indices.shape())),
         replace_axis(zeros_like(data.shape()), axis, indices.strides()));
}

void take_gradient(Backward& call) {
  const Shape& shape = call.input_shape(0);
  const auto& options = call.options<TakeOptions>();
  const int axis = normalize_axis(options.axis, static_cast<int>(shape.size()));
  call.set_grad(0, scatter_slices(call.output_grad(), call.input(1), axis, shape[axis], options.mode));
}

constexpr OpDef kTake = {
    .name = "take",
    .doc = "The slices of `a` at `indices`, whose axes take the place of `axis`.",
    .inputs = {{.name = "a"}, {.name = "indices", .index = true, .dense = true, .saved = true}},
    .options = describe_options<TakeOptions>(
        field<&TakeOptions::axis>("axis", "The axis that is indexed."),
        field<&TakeOptions::mode>("mode", "What an index outside the axis does.", {"raise", "clip", "wrap"})),
    .infer = infer_take,
    .cpu = take_kernel,
    .gpu = take_kernel,
    .gradient = take_gradient,
};

}  // namespace

void check_indices(const Inference& call, std::size_t input, std::int64_t extent, IndexMode mode) {
  const ArrayView& view = call.input(input);
  if (view.dtype() == DType::bool_) fail(ErrorKind::type, "expected integer indices, got bool");
  if (!call.is_on_host(input)) return;
  std::vector<std::byte> gathered(view.is_dense() ? 0 : view.size() * itemsize(view.dtype()));
  const ArrayView dense(view.is_dense() ? address(view) : gathered.data(), view.dtype(), view.shape());
  if (!view.is_dense()) copy_elements(cpu(), nullptr, dense, view);
  const AxisIndices indices(call, dense, extent, mode);
  for (std::int64_t entry = 0; entry < view.size() && indices[entry] >= 0;) ++entry;
}

OpList indexing_ops() { return {&kTake}; }

}  // namespace detail

NDArray take(const NDArray& x, const NDArray& indices, const TakeOptions& options) {
  return call_op(detail::kTake, {x, indices}, options);
}

}  // namespace ndrt::inline v1
