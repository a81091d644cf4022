// Views of a part of an array, and the subscripts that make them.

#include <ndrt/ops/creation.h>
#include <ndrt/ops/joining.h>
#include <ndrt/ops/views.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

struct SliceOptions {
  Shape begin;
  Shape end;
  Shape step;
};

struct Range {
  std::int64_t first;
  std::int64_t count;
  std::int64_t step;
};

/// Python's rule: a negative bound counts from the end, and one beyond an end stops there.
Range resolve(std::int64_t begin, std::int64_t end, std::int64_t step, std::int64_t extent) {
  if (step == 0) fail(ErrorKind::value, "the step of a slice cannot be 0");
  step = std::clamp(step, -extent - 1, extent + 1);
  const std::int64_t before = step < 0 ? -1 : 0;
  const auto bound = [&](std::int64_t at) {
    return std::clamp(at < 0 ? at + extent : at, before, extent + before);
  };
  const std::int64_t distance = step < 0 ? bound(begin) - bound(end) : bound(end) - bound(begin);
  const std::int64_t count = distance > 0 ? ceil_div(distance, std::abs(step)) : 0;
  return {bound(begin), count, count > 1 ? step : 1};
}

NDArray slice_of(const NDArray& x, const SliceOptions& options) {
  const std::size_t axes = options.begin.size();
  if (axes > x.shape().size() || options.end.size() != axes ||
      (!options.step.empty() && options.step.size() != axes)) {
    fail(ErrorKind::value, "expected begin, end and step of one length, at most {}; got {}, {} and {}", x.ndim(),
         options.begin, options.end, options.step);
  }
  Shape shape = x.shape();
  Shape strides = x.strides();
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const Range range =
        resolve(options.begin[axis], options.end[axis], options.step.empty() ? 1 : options.step[axis], shape[axis]);
    offset += range.first * strides[axis];
    shape[axis] = range.count;
    strides[axis] *= range.step;
  }
  return make_view(x, shape, strides, offset);
}

NDArray slice_forward(const Forward& call) { return slice_of(call.input(0), call.options<SliceOptions>()); }

void slice_gradient(Backward& call) {
  const NDArray& part = call.output_grad();
  const NDArray whole = zeros(call.input_shape(0), part.context(), part.dtype());
  part.copyto(slice_of(whole, call.options<SliceOptions>()));
  call.set_grad(0, whole);
}

constexpr OpDef kSlice = view_op<slice_forward>({
    .name = "slice",
    .aliases = {"crop"},
    .doc = "A view of begin:end:step along the first axes. Bounds beyond an axis stop at its end.",
    .options = describe_options<SliceOptions>(
        required(field<&SliceOptions::begin>("begin", "The first position on each axis.")),
        required(field<&SliceOptions::end>("end", "The position to stop before.")),
        field<&SliceOptions::step>("step", "The steps; all 1 if empty.")),
    .gradient = slice_gradient,
});

struct FlipOptions {
  Axes axis;
};

NDArray reverse_axes(const Forward& call) {
  const NDArray& x = call.input(0);
  const AxisSet axes = axis_set(call.options<FlipOptions>().axis, x.ndim());
  SliceOptions slice;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    slice.begin.push_back(axes[axis] ? INT64_MAX : 0);
    slice.end.push_back(axes[axis] ? INT64_MIN : INT64_MAX);
    slice.step.push_back(axes[axis] ? -1 : 1);
  }
  return slice_of(x, slice);
}

constexpr OpDef kFlip = view_op<reverse_axes>({
    .name = "flip",
    .aliases = {"reverse"},
    .doc = "A view with some axes reversed.",
    .options =
        describe_options<FlipOptions>(field<&FlipOptions::axis>("axis", "The axes to reverse; all if empty.")),
    .gradient =
        [](Backward& call) { call.set_grad(0, flip(call.output_grad(), call.options<FlipOptions>().axis)); },
});

struct SplitInto : SplitOptions {
  std::int64_t parts = 0;
};

std::vector<NDArray> split_forward(const Forward& call) {
  const NDArray& x = call.input(0);
  const auto& options = call.options<SplitInto>();
  const int axis = normalize_axis(options.axis, x.ndim());
  if (options.parts < 1 || x.shape()[axis] % options.parts != 0) {
    fail(ErrorKind::value, "axis {} of shape {} does not divide into {} equal parts", axis, x.shape(),
         options.parts);
  }
  // An empty axis divides into any number, and each part takes memory.
  if (options.parts > std::max<std::int64_t>(x.shape()[axis], 1 << 20))
    fail(ErrorKind::value, "{} parts are too many for an empty axis", options.parts);
  const std::int64_t extent = x.shape()[axis] / options.parts;
  std::vector<NDArray> parts;
  for (std::int64_t i = 0; i < options.parts; ++i) {
    const NDArray part = narrow(x, axis, i * extent, (i + 1) * extent);
    parts.push_back(options.squeeze_axis ? squeeze(part, axis) : part);
  }
  return parts;
}

void split_gradient(Backward& call) {
  const auto& options = call.options<SplitInto>();
  std::vector<NDArray> parts;
  for (std::size_t i = 0; i < call.num_outputs(); ++i) parts.push_back(call.output_grad(i));
  call.set_grad(0, options.squeeze_axis ? stack(parts, options.axis) : concat(parts, options.axis));
}

constexpr OpDef kSplit = {
    .name = "split",
    .aliases = {"SliceChannel"},
    .doc = "Views of equal parts along an axis.",
    .inputs = {{.name = "data"}},
    .options = describe_options<SplitInto>(
        required(field<&SplitInto::parts>("num_outputs", "The number of parts.")),
        field<&SplitOptions::axis, SplitInto>("axis", "The axis that is divided."),
        field<&SplitOptions::squeeze_axis, SplitInto>("squeeze_axis", "Drops that axis from each part.")),
    .forward = split_forward,
    .gradient = split_gradient,
    .several_outputs = true,
};

/// Turns a subscript into a slice, and the shape that its integers and new axes then give it.
class Subscript {
 public:
  Subscript(const Shape& input, std::span<const Index> indices) : input_(input) {
    const auto count = [&]<class Kind>(Kind) {
      return std::ranges::count_if(indices,
                                   [](const Index& index) { return std::holds_alternative<Kind>(index.entry()); });
    };
    unnamed_axes_ = std::ssize(input) - count(std::int64_t{}) - count(Slice{});
    if (unnamed_axes_ < 0) fail(ErrorKind::index, "too many indices for an array of shape {}", input);
    if (count(Ellipsis{}) > 1) fail(ErrorKind::index, "a subscript can have only one ellipsis");
    for (const Index& index : indices) std::visit([this](const auto& entry) { add(entry); }, index.entry());
    add(Ellipsis{});
  }

  NDArray apply(const NDArray& x) const { return reshape_exactly(call_op(kSlice, {x}, slice_), shape_); }

 private:
  std::int64_t next_extent() const { return input_[slice_.begin.size()]; }

  void add_range(std::int64_t begin, std::int64_t end, std::int64_t step) {
    slice_.begin.push_back(begin);
    slice_.end.push_back(end);
    slice_.step.push_back(step);
  }

  void add(std::int64_t position) {
    const std::int64_t extent = next_extent();
    if (position < -extent || position >= extent) {
      fail(ErrorKind::index, "index {} is out of range for axis {} of shape {}", position, slice_.begin.size(),
           input_);
    }
    if (position < 0) position += extent;
    add_range(position, position + 1, 1);
  }

  void add(const Slice& slice) {
    const std::int64_t begin = slice.start.value_or(slice.step > 0 ? 0 : INT64_MAX);
    const std::int64_t end = slice.stop.value_or(slice.step > 0 ? INT64_MAX : INT64_MIN);
    shape_.push_back(resolve(begin, end, slice.step, next_extent()).count);
    add_range(begin, end, slice.step);
  }

  void add(Ellipsis) {
    for (; unnamed_axes_ > 0; --unnamed_axes_) add(Slice{});
  }

  void add(NewAxis) { shape_.push_back(1); }

  const Shape& input_;
  std::int64_t unnamed_axes_;
  SliceOptions slice_;
  Shape shape_;
};

}  // namespace

OpList slice_ops() { return {&kSlice, &kFlip, &kSplit}; }

NDArray narrow(const NDArray& x, int axis, std::int64_t begin, std::int64_t end) {
  SliceOptions slice;
  slice.begin.resize(axis, 0);
  slice.end.resize(axis, INT64_MAX);
  slice.begin.push_back(begin);
  slice.end.push_back(end);
  return call_op(kSlice, {x}, slice);
}

NDArray view_at(const NDArray& x, std::span<const Index> indices) { return Subscript(x.shape(), indices).apply(x); }

}  // namespace detail

NDArray NDArray::operator[](const Index& index) const { return detail::view_at(*this, {&index, 1}); }

NDArray NDArray::operator[](std::initializer_list<Index> indices) const { return detail::view_at(*this, indices); }

NDArray flip(const NDArray& x, const Axes& axes) { return call_op(detail::kFlip, {x}, detail::FlipOptions{axes}); }

std::vector<NDArray> split(const NDArray& x, std::int64_t parts, const SplitOptions& options) {
  return call_op_all(detail::kSplit, {x}, detail::SplitInto{options, parts});
}

}  // namespace ndrt
