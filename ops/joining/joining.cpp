#include <ndrt/ops/creation.h>
#include <ndrt/ops/indexing.h>
#include <ndrt/ops/joining.h>
#include <ndrt/ops/views.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <utility>

#include "ops/copy/cast.h"
#include "ops/core/families.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

struct ConcatOptions {
  std::int64_t dim = 1;
};

void infer_concat(Inference& call) {
  Shape shape = call.input(0).shape();
  DType dtype = call.input(0).dtype();
  const int axis = normalize_axis(call.options<ConcatOptions>().dim, call.input(0).ndim());
  for (std::size_t i = 1; i < call.num_inputs(); ++i) {
    const Shape& other = call.input(i).shape();
    const std::int64_t before = shape[axis];
    if (other.size() == shape.size()) shape[axis] = other[axis];
    if (other != shape) {
      fail(ErrorKind::value, "array {} has shape {}, which does not go with {} along axis {}", i, other,
           call.input(0).shape(), axis);
    }
    shape[axis] += before;
    checked_size(shape);  // At each step, since the extents of many broadcasts could add up past 64 bits.
    dtype = promote(dtype, call.input(i).dtype());
  }
  for (std::size_t i = 0; i < call.num_inputs(); ++i) {
    if (needs_check(call.input(i), dtype)) call.require_dense(i);
  }
  call.output(shape, dtype);
}

void concat_kernel(const KernelCall& call) {
  const ArrayView& out = call.output();
  const int axis = normalize_axis(call.options<ConcatOptions>().dim, out.ndim());
  std::byte* next = address(out);
  for (std::size_t i = 0; out.size() > 0 && i < call.num_inputs(); ++i) {
    const ArrayView& part = call.input(i);
    copy_checked(call, ArrayView(next, out.dtype(), part.shape(), out.strides()), part);
    next += part.shape()[axis] * out.strides()[axis] * itemsize(out.dtype());
  }
}

void concat_gradient(Backward& call) {
  const int axis = normalize_axis(call.options<ConcatOptions>().dim, call.output_grad().ndim());
  std::int64_t begin = 0;
  for (std::size_t i = 0; i < call.num_inputs(); ++i) {
    const std::int64_t end = begin + call.input_shape(i)[axis];
    call.set_grad(i, narrow(call.output_grad(), axis, std::exchange(begin, end), end));
  }
}

constexpr OpDef kConcat = {
    .name = "concat",
    .aliases = {"Concat"},
    .doc = "Joins arrays along an existing axis.",
    .inputs = {{.name = "data", .variadic = true}},
    .options = describe_options<ConcatOptions>(field<&ConcatOptions::dim>("dim", "The axis.")),
    .infer = infer_concat,
    .cpu = concat_kernel,
    .gpu = concat_kernel,
    .gradient = concat_gradient,
};

std::vector<NDArray> stack_forward(const Forward& call) {
  const auto axis = call.options<std::int64_t>();
  std::vector<NDArray> slices;
  for (const NDArray& x : call.inputs()) {
    if (x.shape() != call.input(0).shape()) {
      fail(ErrorKind::value, "expected arrays of one shape, got {} and {}", call.input(0).shape(), x.shape());
    }
    slices.push_back(expand_dims(x, axis));
  }
  return {concat(slices, axis)};
}

constexpr OpDef kStack = {
    .name = "stack",
    .doc = "Joins arrays of one shape along a new axis.",
    .inputs = {{.name = "data", .variadic = true}},
    .options = one_option<std::int64_t>("axis", "Its place in the result."),
    .forward = stack_forward,
};

/// Makes an axis `count` times as long, by repeating the whole axis if `outside`, and otherwise each slice.
NDArray multiply_axis(const NDArray& x, int axis, std::int64_t count, bool outside) {
  if (count < 0) fail(ErrorKind::value, "expected a count of 0 or more, got {}", count);
  const int added = outside ? axis : axis + 1;
  Shape spread = x.shape();
  spread.insert(spread.begin() + added, count);
  const NDArray copies = broadcast_exactly(expand_dims(x, added), spread).copy();
  Shape joined = x.shape();
  joined[axis] *= count;
  return reshape_exactly(copies, joined);
}

NDArray tile_forward(const NDArray& x, const Shape& reps) {
  NDArray result = x;
  while (result.shape().size() < reps.size()) result = expand_dims(result, 0);
  for (int back = 1; back <= std::ssize(reps); ++back) {
    if (*(reps.end() - back) == 1) continue;
    result = multiply_axis(result, result.ndim() - back, *(reps.end() - back), true);
  }
  return std::ranges::count(reps, 1) == std::ssize(reps) ? result.copy() : result;
}

constexpr OpDef kTile = composite<tile_forward>({
    .name = "tile",
    .doc = "Repeats the whole array along each axis.",
    .options = one_required_option<Shape>("reps", "The counts, for the last axes."),
});

struct RepeatOptions {
  std::int64_t repeats = 1;
  std::optional<std::int64_t> axis;
};

NDArray repeat_forward(const NDArray& data, const RepeatOptions& options) {
  const auto [x, axis] = axis_or_flattened(data, options.axis);
  return multiply_axis(x, axis, options.repeats, false);
}

constexpr OpDef kRepeat = composite<repeat_forward>({
    .name = "repeat",
    .doc = "Repeats each slice along an axis.",
    .options = describe_options<RepeatOptions>(
        required(field<&RepeatOptions::repeats>("repeats", "The count.")),
        field<&RepeatOptions::axis>("axis", "The axis; without one the data is flattened.")),
});

struct PadBy : PadOptions {
  Shape widths;
};

NDArray pad_axis(const NDArray& x, int axis, std::int64_t before, std::int64_t after, const PadOptions& options) {
  const std::int64_t extent = x.shape()[axis];
  const auto margin = [&](std::int64_t first, std::int64_t count) {
    Shape shape = x.shape();
    shape[axis] = count;
    if (options.mode == PadMode::constant)
      return broadcast_exactly(full({}, options.constant_value, x.context(), x.dtype()), shape);
    if (extent == 0) fail(ErrorKind::value, "axis {} is empty, so only a constant can pad it", axis);
    if (options.mode == PadMode::edge)
      return broadcast_exactly(narrow(x, axis, first < 0 ? 0 : extent - 1, first < 0 ? 1 : extent), shape);
    const std::int64_t period = std::max<std::int64_t>(2 * extent - 2, 1);
    std::vector<std::int64_t> sources(checked_size({count}));
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t phase = std::abs(first + i) % period;
      sources[i] = phase < extent ? phase : period - phase;
    }
    return take(x, array(sources, cpu()), {axis});
  };
  return concat({margin(-before, before), x, margin(extent, after)}, axis);
}

NDArray pad_forward(const NDArray& x, const PadBy& options) {
  NDArray result = x;
  const bool negative = std::ranges::any_of(options.widths, [](std::int64_t width) { return width < 0; });
  if (negative || options.widths.size() != 2 * result.shape().size()) {
    fail(ErrorKind::value, "expected two widths of 0 or more for each axis of shape {}, got {}", result.shape(),
         options.widths);
  }
  for (int axis = 0; axis < result.ndim(); ++axis) {
    const std::int64_t before = options.widths[2 * axis];
    const std::int64_t after = options.widths[2 * axis + 1];
    if (before > 0 || after > 0) result = pad_axis(result, axis, before, after, options);
  }
  return result.shape() == x.shape() ? result.copy() : result;
}

constexpr OpDef kPad = composite<pad_forward>({
    .name = "pad",
    .aliases = {"Pad"},
    .doc = "Adds margins along each axis.",
    .options = describe_options<PadBy>(
        field<&PadOptions::mode, PadBy>("mode", "What fills them.", {"constant", "edge", "reflect"}),
        required(field<&PadBy::widths>("pad_width", "The width before and after, for each axis in turn.")),
        field<&PadOptions::constant_value, PadBy>("constant_value", "The value for mode constant.")),
});

}  // namespace

OpList joining_ops() { return {&kConcat, &kStack, &kTile, &kRepeat, &kPad}; }

}  // namespace detail

NDArray concat(Arrays arrays, std::int64_t dim, const NDArray& out) {
  return call_op(detail::kConcat, arrays, detail::ConcatOptions{dim}, out);
}

NDArray stack(Arrays arrays, std::int64_t axis) { return call_op(detail::kStack, arrays, axis); }

NDArray tile(const NDArray& x, const Shape& reps) { return call_op(detail::kTile, {x}, reps); }

NDArray repeat(const NDArray& x, std::int64_t repeats, std::optional<std::int64_t> axis) {
  return call_op(detail::kRepeat, {x}, detail::RepeatOptions{repeats, axis});
}

NDArray pad(const NDArray& x, const Shape& pad_width, const PadOptions& options) {
  return call_op(detail::kPad, {x}, detail::PadBy{options, pad_width});
}

}  // namespace ndrt
