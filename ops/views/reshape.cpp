// Views that change the shape and keep the order of the elements.

#include "ops/internal/reshape.h"

#include <ndrt/ops/views.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/internal/tape.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

struct ShapeOptions {
  Shape shape;
  bool reverse = false;
};

/// Reads MXNet's reshape codes from the left, with a cursor on the axes of the input.
class CodeReader {
 public:
  CodeReader(const Shape& input, const Shape& codes) : input_(input), codes_(codes) {}

  /// The shape, or nothing if the codes do not fit the input.
  std::optional<Shape> read() {
    while (fits_ && code_ < codes_.size()) read_code(codes_[code_++]);
    const std::int64_t size = checked_size(input_);
    if (fits_ && inferred_) {
      const std::int64_t known = checked_size(result_);
      std::int64_t& extent = result_[*inferred_];
      extent = known > 0 ? size / known : extent_for_empty_batch();
    }
    return fits_ && checked_size(result_) == size ? std::optional(result_) : std::nullopt;
  }

 private:
  /// What -1 would be if the one empty axis, which the result has too, had extent 1.
  std::int64_t extent_for_empty_batch() {
    const auto size_of_one = [&](Shape shape) {
      fits_ = fits_ && std::ranges::count(shape, 0) == 1;
      std::ranges::replace(shape, 0, 1);
      return checked_size(shape);
    };
    const std::int64_t whole = size_of_one(input_);
    const std::int64_t known = size_of_one(result_);
    fits_ = fits_ && whole % known == 0;
    return whole / known;
  }

  std::int64_t next_extent() {
    fits_ = fits_ && axis_ < input_.size();
    return fits_ ? input_[axis_++] : 1;
  }

  void read_code(std::int64_t code) {
    if (code > 0 || (code == -1 && !inferred_)) {
      if (code == -1) inferred_ = result_.size();
      result_.push_back(std::abs(code));
      ++axis_;
    } else if (code == 0) {
      result_.push_back(next_extent());
    } else if (code == -2) {
      while (axis_ < input_.size()) result_.push_back(next_extent());
    } else if (code == -3) {
      const std::int64_t first = next_extent();
      result_.push_back(first * next_extent());
    } else if (code == -4 && code_ + 2 <= codes_.size()) {
      split(next_extent(), codes_[code_], codes_[code_ + 1]);
      code_ += 2;
    } else {
      fits_ = false;
    }
  }

  void split(std::int64_t extent, std::int64_t first, std::int64_t second) {
    if (first == -1 && second > 0) first = extent / second;
    if (second == -1 && first > 0) second = extent / first;
    fits_ = fits_ && first >= 0 && second >= 0 && checked_size({first, second}) == extent;
    result_.push_back(first);
    result_.push_back(second);
  }

  const Shape& input_;
  const Shape& codes_;
  Shape result_;
  std::size_t axis_ = 0;
  std::size_t code_ = 0;
  std::optional<std::size_t> inferred_;
  bool fits_ = true;
};

/// The strides that show the elements of `x` in `shape`, if there are any.
std::optional<Shape> strides_for(const NDArray& x, const Shape& shape) {
  Shape strides = dense_strides(shape);
  if (x.is_dense()) return strides;
  // From the right, each new axis takes its extent out of a run of old axes that merge into one.
  int old_axis = x.ndim();
  std::int64_t left_in_run = 1;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    while (left_in_run % shape[axis] != 0) {
      if (x.shape()[--old_axis] == 1) continue;
      if (left_in_run == 1) stride = x.strides()[old_axis];
      if (x.strides()[old_axis] != stride * left_in_run) return std::nullopt;
      left_in_run *= x.shape()[old_axis];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    left_in_run /= shape[axis];
  }
  return strides;
}

NDArray with_shape(const NDArray& x, const Shape& shape) {
  if (checked_size(shape) != x.size())
    fail(ErrorKind::value, "cannot give shape {} the shape {}", x.shape(), shape);
  if (const std::optional<Shape> strides = strides_for(x, shape)) return make_view(x, shape, *strides);
  return make_view(x.copy(), shape, dense_strides(shape));
}

void restore_shape(Backward& call) { call.set_grad(0, reshape_exactly(call.output_grad(), call.input_shape(0))); }

NDArray reshape_by_codes(const NDArray& x, const ShapeOptions& options) {
  const auto oriented = [&](Shape shape) {
    if (options.reverse) std::ranges::reverse(shape);
    return shape;
  };
  const std::optional<Shape> shape = CodeReader(oriented(x.shape()), oriented(options.shape)).read();
  if (!shape) {
    fail(ErrorKind::value, "{} does not fit the {} elements of shape {}", options.shape, x.size(), x.shape());
  }
  return with_shape(x, oriented(*shape));
}

constexpr OpDef kReshape = composite<reshape_by_codes>({
    .name = "reshape",
    .aliases = {"Reshape"},
    .doc = "The same elements in another shape: a view if the strides allow it, else a copy.",
    .options = describe_options<ShapeOptions>(
        required(field<&ShapeOptions::shape>("shape", "Extents, or the codes 0, -1, -2, -3 and -4.")),
        field<&ShapeOptions::reverse>("reverse", "Reads the codes from the right.")),
    .gradient = restore_shape,
});

constexpr OpDef kReshapeExactly = composite<with_shape>({.name = "reshape_exactly",
                                                         .options = describe_options<Shape>(),
                                                         .gradient = restore_shape,
                                                         .error_name = "reshape"});

NDArray insert_axis(const NDArray& x, std::int64_t axis) {
  Shape shape = x.shape();
  const int rank = x.ndim();
  if (axis < -rank - 1 || axis > rank)
    fail(ErrorKind::value, "expected a new axis from {} to {} for shape {}, got {}", -rank - 1, rank, shape, axis);
  shape.insert(shape.begin() + normalize_axis(axis, rank + 1), 1);
  return with_shape(x, shape);
}

constexpr OpDef kExpandDims = composite<insert_axis>({
    .name = "expand_dims",
    .doc = "A view with a new axis of extent 1.",
    .options = one_required_option<std::int64_t>("axis", "Its place in the result."),
    .gradient = restore_shape,
});

NDArray drop_axes(const NDArray& x, const Axes& given) {
  const AxisSet axes = axis_set(given, x.ndim());
  Shape shape;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (axes[axis] && x.shape()[axis] == 1) continue;
    if (axes[axis] && !given.empty())
      fail(ErrorKind::value, "axis {} of shape {} does not have extent 1", axis, x.shape());
    shape.push_back(x.shape()[axis]);
  }
  return with_shape(x, shape);
}

constexpr OpDef kSqueeze = composite<drop_axes>({
    .name = "squeeze",
    .doc = "A view without some axes of extent 1.",
    .options = one_option<Axes>("axis", "The axes to drop; all of extent 1 if empty."),
    .gradient = restore_shape,
});

NDArray join_later_axes(const NDArray& x) {
  const Shape& shape = x.shape();
  if (shape.empty()) return with_shape(x, {1, 1});
  return with_shape(x, {shape[0], checked_size({shape.begin() + 1, shape.end()})});
}

constexpr OpDef kFlatten = composite<join_later_axes>({
    .name = "flatten",
    .aliases = {"Flatten"},
    .doc = "A reshape that keeps the first axis and joins the rest.",
    .gradient = restore_shape,
});

NDArray broadcast_view(const NDArray& x, const Shape& shape) {
  return make_view(x, shape, broadcast_strides(view_of(x), shape));
}

NDArray broadcast_by_codes(const NDArray& x, const Shape& codes) {
  Shape shape = codes;
  const int added = static_cast<int>(shape.size()) - x.ndim();
  for (int axis = 0; added >= 0 && axis < x.ndim(); ++axis) {
    if (shape[added + axis] == 0) shape[added + axis] = x.shape()[axis];
  }
  NDArray result = broadcast_view(x, shape);
  ArrayImpl::of(result).mark_as_broadcast();  // Even if nothing repeats, so that a write fails for every shape.
  return result;
}

constexpr OpDef kBroadcastTo = composite<broadcast_by_codes>({
    .name = "broadcast_to",
    .doc = "A view that repeats axes of extent 1. It cannot be written to.",
    .options = one_required_option<Shape>("shape", "The result's shape; 0 keeps an extent."),
    .gradient = pass_gradient,
});

constexpr OpDef kBroadcastExactly = composite<broadcast_view>({.name = "broadcast_exactly",
                                                               .options = describe_options<Shape>(),
                                                               .gradient = pass_gradient,
                                                               .error_name = "broadcast_to"});

struct AxisSizes {
  Axes axis;
  Shape size;
};

NDArray broadcast_some_axes(const NDArray& x, const AxisSizes& options) {
  const auto& [axes, sizes] = options;
  if (axes.size() != sizes.size() || std::ranges::any_of(sizes, [](std::int64_t size) { return size < 1; }))
    fail(ErrorKind::value, "expected a size above 0 for each of the axes {}, got {}", axes, sizes);
  Shape shape = x.shape();
  for (std::size_t i = 0; i < axes.size(); ++i) {
    std::int64_t& extent = shape[normalize_axis(axes[i], x.ndim())];
    if (extent != 1) fail(ErrorKind::value, "axis {} of shape {} does not have extent 1", axes[i], shape);
    extent = sizes[i];
  }
  return broadcast_by_codes(x, shape);
}

constexpr OpDef kBroadcastAxis = composite<broadcast_some_axes>({
    .name = "broadcast_axis",
    .aliases = {"broadcast_axes"},
    .doc = "A view that repeats some axes of extent 1. It cannot be written to.",
    .options = describe_options<AxisSizes>(field<&AxisSizes::axis>("axis", "Those axes."),
                                           field<&AxisSizes::size>("size", "Their new extents.")),
    .gradient = pass_gradient,
});

NDArray reshape_like(const NDArray& x, const NDArray& like) {
  if (x.size() != like.size()) {
    fail(ErrorKind::value, "expected shapes of one size, got {} and {}", x.shape(), like.shape());
  }
  return reshape_exactly(x, like.shape());
}

constexpr OpDef kReshapeLike = composite<reshape_like>(
    {.name = "reshape_like", .doc = "lhs with the shape of rhs.", .inputs = {{.name = "lhs"}, {.name = "rhs"}}});

NDArray broadcast_like(const NDArray& x, const NDArray& like) { return broadcast_exactly(x, like.shape()); }

constexpr OpDef kBroadcastLike = composite<broadcast_like>(
    {.name = "broadcast_like", .doc = "lhs broadcast to the shape of rhs.", .inputs = kReshapeLike.inputs});

}  // namespace

OpList reshape_ops() {
  return {&kReshape,     &kExpandDims,    &kSqueeze,     &kFlatten,
          &kBroadcastTo, &kBroadcastAxis, &kReshapeLike, &kBroadcastLike};
}

NDArray reshape_exactly(const NDArray& x, const Shape& shape) {
  return x.shape() == shape ? x : call_op(kReshapeExactly, {x}, shape);
}

std::pair<NDArray, int> axis_or_flattened(const NDArray& x, std::optional<std::int64_t> axis) {
  if (axis) return {x, normalize_axis(*axis, x.ndim())};
  return {reshape_exactly(x, {x.size()}), 0};
}

NDArray broadcast_exactly(const NDArray& x, const Shape& shape) {
  return x.shape() == shape ? x : call_op(kBroadcastExactly, {x}, shape);
}

}  // namespace detail

NDArray reshape(const NDArray& x, const Shape& shape, const ReshapeOptions& options) {
  return call_op(detail::kReshape, {x}, detail::ShapeOptions{shape, options.reverse});
}

NDArray expand_dims(const NDArray& x, std::int64_t axis) { return call_op(detail::kExpandDims, {x}, axis); }

NDArray squeeze(const NDArray& x, const Axes& axes) { return call_op(detail::kSqueeze, {x}, axes); }

NDArray flatten(const NDArray& x) { return call_op(detail::kFlatten, {x}); }

NDArray broadcast_to(const NDArray& x, const Shape& shape) { return call_op(detail::kBroadcastTo, {x}, shape); }

NDArray broadcast_axis(const NDArray& x, const Axes& axes, const Shape& sizes) {
  return call_op(detail::kBroadcastAxis, {x}, detail::AxisSizes{axes, sizes});
}

}  // namespace ndrt
