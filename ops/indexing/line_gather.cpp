#include "ops/indexing/line_gather.h"

#include <ndrt/ops/creation.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/indexing/gather.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

template <class Real>
void sum_lines_on_cpu(const LineSums& sums, const std::int64_t* positions, const Real* values, Real* out) {
  const std::int64_t extent = sums.result.extent;
  const std::int64_t inner = sums.result.inner;
  const std::int64_t count = sums.count;
  const std::int64_t width = std::min(inner, std::clamp<std::int64_t>((1 << 15) / extent, 16, 256));
  const std::int64_t strips = ceil_div(inner, width);
  const auto sum_strips = [&](std::int64_t begin, std::int64_t end) {
    std::vector<double> memory(extent * width);
    double* const totals = memory.data();
    for (std::int64_t line = begin; inner == 1 && line < end; ++line) {
      for (std::int64_t entry = line * count; entry < (line + 1) * count; ++entry)
        totals[positions[entry]] += values[entry];
      for (std::int64_t i = 0; i < extent; ++i)
        out[line * extent + i] = static_cast<Real>(std::exchange(totals[i], 0));
    }
    for (std::int64_t strip = begin; inner > 1 && strip < end; ++strip) {
      const std::int64_t first_column = strip % strips * width;
      const std::int64_t columns = std::min(width, inner - first_column);
      for (std::int64_t k = 0; k < count; ++k) {
        const std::int64_t first = (strip / strips * count + k) * inner + first_column;
        for (std::int64_t i = 0; i < columns; ++i) totals[positions[first + i] * width + i] += values[first + i];
      }
      for (std::int64_t k = 0; k < extent; ++k) {
        Real* const row = out + (strip / strips * extent + k) * inner + first_column;
        for (std::int64_t i = 0; i < columns; ++i)
          row[i] = static_cast<Real>(std::exchange(totals[k * width + i], 0));
      }
    }
  };
  parallel_for(sums.result.outer * strips, grain_for((extent + count) * width), sum_strips);
}

struct SumOptions {
  Shape shape;
  int axis;
};

void infer_line_sums(Inference& call) {
  const auto& [shape, axis] = call.options<SumOptions>();
  check_indices(call, 1, shape[axis], IndexMode::strict);
  const DType dtype = call.input(0).dtype();
  const DType computed = call.context().is_gpu() ? dtype : widened(dtype);
  call.convert(0, computed);
  call.output(shape, dtype, computed);
}

void sum_lines(const KernelCall& call) {
  const auto& [shape, axis] = call.options<SumOptions>();
  const ArrayView& values = call.input(0);
  const ArrayView& out = call.output();
  if (out.size() == 0) return;
  const LineSums sums{{shape, axis}, values.shape()[axis], {call, call.input(1), shape[axis], IndexMode::strict}};
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return sum_lines_on_gpu(call, sums);
#endif
  const HostPositions positions(sums.indices, values.size());
  if (out.dtype() == DType::float64)
    return sum_lines_on_cpu(sums, positions.data(), values.data<double>(), out.data<double>());
  sum_lines_on_cpu(sums, positions.data(), values.data<float>(), out.data<float>());
}

constexpr OpDef kSumLines = {
    .name = "gather_backward",
    .inputs = {{.name = "values", .dense = true}, {.name = "index", .index = true, .dense = true}},
    .options = describe_options<SumOptions>(),
    .infer = infer_line_sums,
    .cpu = sum_lines,
    .gpu = sum_lines,
    .dense_outputs = true,
    .on_bad_value = OnBadValue::leaves_no_mark,
    .error_name = "gather",
};

/// The same, as one scatter onto the flat result.
NDArray sum_long_lines(const NDArray& values, const NDArray& index, const SumOptions& options) {
  const auto [outer, extent, inner] = AroundAxis(options.shape, options.axis);
  const auto steps = [&](std::int64_t count) {
    return arange(static_cast<double>(count), values.context(), DType::int64);
  };
  NDArray places = with_dtype(index.as_in_context(values.context()), DType::int64);
  places = reshape_exactly(places, {outer, index.shape()[options.axis], inner});
  if (outer > 1) places = places + reshape_exactly(steps(outer) * extent, {outer, 1, 1});
  if (inner > 1) places = places * inner + steps(inner);
  return reshape_exactly(scatter_onto_zeros({outer * extent * inner}, places, values, 0, IndexMode::strict),
                         options.shape);
}

void infer_line_gather(Inference& call) {
  const Shape& shape = call.input(0).shape();
  const Shape& index = call.input(1).shape();
  const int axis = normalize_axis(call.options<std::int64_t>(), call.input(0).ndim());
  bool fits = index.size() == shape.size();
  for (int other = 0; fits && other < std::ssize(shape); ++other)
    fits = other == axis || index[other] <= shape[other];
  if (!fits) {
    fail(ErrorKind::value,
         "expected an index with the axes of shape {}, and no longer on any but axis {}; got shape {}", shape, axis,
         index);
  }
  infer_gather(call, {axis, IndexMode::strict}, index);
}

void gather_lines(const KernelCall& call) {
  const int axis = normalize_axis(call.options<std::int64_t>(), call.input(0).ndim());
  Shape data_strides = call.input(0).strides();
  data_strides[axis] = 0;
  run_gather(call, {axis, IndexMode::strict}, call.output(), data_strides, dense_strides(call.output().shape()));
}

void line_gather_gradient(Backward& call) {
  const NDArray& grad = call.output_grad();
  const Shape& shape = call.input_shape(0);
  const int axis = normalize_axis(call.options<std::int64_t>(), grad.ndim());
  const SumOptions options{replace_axis(grad.shape(), axis, {shape[axis]}), axis};
  const bool is_long = grad.context().is_gpu() && grad.shape()[axis] > kMostEntriesInLine && grad.size() > 0;
  const NDArray sums =
      is_long ? sum_long_lines(grad, call.input(1), options) : call_op(kSumLines, {grad, call.input(1)}, options);
  if (options.shape == shape) return call.set_grad(0, sums);
  // A short index reads only the start of the other axes.
  const NDArray whole = zeros(shape, grad.context(), grad.dtype());
  std::vector<Index> starts;
  for (const std::int64_t extent : options.shape) starts.emplace_back(Slice{0, extent});
  sums.copyto(view_at(whole, starts));
  call.set_grad(0, whole);
}

constexpr OpDef kGather = {
    .name = "gather",
    .doc =
        "`data` at `index` along an axis, and at each element's own position along the others. The result has the "
        "shape of `index`.",
    .inputs = {{.name = "data"}, {.name = "index", .index = true, .dense = true, .saved = true}},
    .options = one_required_option<std::int64_t>("axis", "The axis that is indexed."),
    .infer = infer_line_gather,
    .cpu = gather_lines,
    .gpu = gather_lines,
    .gradient = line_gather_gradient,
};

}  // namespace

OpList line_gather_ops() { return {&kGather}; }

}  // namespace detail

NDArray gather(const NDArray& x, std::int64_t axis, const NDArray& index) {
  return call_op(detail::kGather, {x, index}, axis);
}

}  // namespace ndrt
