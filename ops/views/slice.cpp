// Views of a part of an array, and the subscripts that make them.

#include <ndrt/ops/joining.h>
#include <ndrt/ops/views.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/internal/reshape.h"
#include "ops/internal/tape.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

/// Makes a view of an array from the entries of a subscript, an axis at a time.
class Part {
 public:
  explicit Part(const NDArray& x) : x_(x), whole_(view_of(x)) {}

  void add(std::int64_t position) {
    const std::int64_t extent = whole_.shape()[axis_];
    if (position < -extent || position >= extent) {
      fail(ErrorKind::index, "index {} is out of range for axis {} of shape {}", position, axis_, whole_.shape());
    }
    offset_ += (position < 0 ? position + extent : position) * whole_.strides()[axis_++];
  }

  /// Python's rule: a negative bound counts from the end, and a bound beyond an end stops there.
  void add(const Slice& slice) {
    if (slice.step == 0) fail(ErrorKind::value, "the step of a slice cannot be 0");
    const std::int64_t extent = whole_.shape()[axis_];
    const std::int64_t stride = whole_.strides()[axis_++];
    const std::int64_t step = std::clamp(slice.step, -extent - 1, extent + 1);
    const std::int64_t before = step < 0 ? -1 : 0;
    const auto bound = [&](std::int64_t at) {
      return std::clamp(at < 0 ? at + extent : at, before, extent + before);
    };
    const std::int64_t begin = bound(slice.start.value_or(step > 0 ? 0 : INT64_MAX));
    const std::int64_t end = bound(slice.stop.value_or(step > 0 ? INT64_MAX : INT64_MIN));
    const std::int64_t distance = step < 0 ? begin - end : end - begin;
    const std::int64_t count = distance > 0 ? ceil_div(distance, std::abs(step)) : 0;
    offset_ += begin * stride;
    add_axis(count, count > 1 ? stride * step : stride);
  }

  void add(NewAxis) { add_axis(1, axis_ < whole_.ndim() ? whole_.shape()[axis_] * whole_.strides()[axis_] : 1); }

  void keep_axes(std::int64_t count) {
    for (; count > 0; --count, ++axis_) add_axis(whole_.shape()[axis_], whole_.strides()[axis_]);
  }

  /// The axes that no entry has named stay whole.
  NDArray view() {
    keep_axes(whole_.ndim() - axis_);
    return make_view(x_, shape_, strides_, offset_);
  }

 private:
  void add_axis(std::int64_t extent, std::int64_t stride) {
    shape_.push_back(extent);
    strides_.push_back(stride);
  }

  const NDArray& x_;
  const ArrayView& whole_;
  int axis_ = 0;
  Shape shape_;
  Shape strides_;
  std::int64_t offset_ = 0;
};

/// The record of an op whose result is the view that `View` makes of a part of its input.
template <class Options, NDArray (*View)(const NDArray&, const Options&)>
constexpr OpDef part_op(OpDef op) {
  op.gradient = [](Backward& call) {
    add_grad_of_part(call,
                     [](const NDArray& whole, const Backward& of) { return View(whole, of.options<Options>()); });
  };
  return composite<View>(op);
}

struct Bounds {
  std::vector<std::optional<std::int64_t>> begin;
  std::vector<std::optional<std::int64_t>> end;
  std::vector<std::optional<std::int64_t>> step;
};

NDArray slice_first_axes(const NDArray& x, const Bounds& bounds) {
  const auto& [begin, end, step] = bounds;
  if (std::ssize(begin) > x.ndim() || end.size() != begin.size() ||
      (!step.empty() && step.size() != begin.size())) {
    fail(ErrorKind::value, "expected begin, end and step of one length, at most {}; got {}, {} and {}", x.ndim(),
         to_string(Attr(begin)), to_string(Attr(end)), to_string(Attr(step)));
  }
  Part part(x);
  for (std::size_t axis = 0; axis < begin.size(); ++axis) {
    part.add(Slice{begin[axis], end[axis], step.empty() ? 1 : step[axis].value_or(1)});
  }
  return part.view();
}

constexpr OpDef kSlice = part_op<Bounds, slice_first_axes>({
    .name = "slice",
    .aliases = {"crop"},
    .doc =
        "A view of begin:end:step along the first axes. As in Python, an entry may be None, and bounds beyond an "
        "axis stop at its end.",
    .options =
        describe_options<Bounds>(required(field<&Bounds::begin>("begin", "The first position on each axis.")),
                                 required(field<&Bounds::end>("end", "The position to stop before.")),
                                 field<&Bounds::step>("step", "The steps; all 1 if empty.")),
});

struct AxisBounds {
  std::int64_t axis = 0;
  std::optional<std::int64_t> begin;
  std::optional<std::int64_t> end;
};

NDArray slice_one_axis(const NDArray& x, const AxisBounds& bounds) {
  Part part(x);
  part.keep_axes(normalize_axis(bounds.axis, x.ndim()));
  part.add(Slice{bounds.begin, bounds.end});
  return part.view();
}

constexpr OpDef kSliceAxis = part_op<AxisBounds, slice_one_axis>({
    .name = "slice_axis",
    .doc = "A view of begin:end along one axis.",
    .options =
        describe_options<AxisBounds>(required(field<&AxisBounds::axis>("axis", "That axis.")),
                                     required(field<&AxisBounds::begin>("begin", "The first position.")),
                                     required(field<&AxisBounds::end>("end", "The position to stop before."))),
});

/// A Subscript refers to the caller's entries, so that a call allocates nothing. The copy that autograd or a graph
/// keeps owns them.
struct Subscript {
  Subscript() = default;
  explicit Subscript(std::span<const Index> given) : indices(given) {}
  Subscript(const Subscript& other) : owned(other.indices.begin(), other.indices.end()), indices(owned) {}
  Subscript& operator=(const Subscript&) = delete;
  ~Subscript() = default;

  std::vector<Index> owned;
  std::span<const Index> indices;
};

NDArray apply_subscript(const NDArray& x, const Subscript& subscript) {
  const auto count = [&]<class Kind>(Kind) {
    return std::ranges::count_if(subscript.indices,
                                 [](const Index& index) { return std::holds_alternative<Kind>(index.entry()); });
  };
  const std::int64_t unnamed_axes = x.ndim() - count(std::int64_t{}) - count(Slice{});
  if (unnamed_axes < 0) fail(ErrorKind::index, "too many indices for an array of shape {}", x.shape());
  if (count(Ellipsis{}) > 1) fail(ErrorKind::index, "a subscript can have only one ellipsis");
  Part part(x);
  const auto add = [&]<class Kind>(const Kind& entry) {
    if constexpr (std::is_same_v<Kind, Ellipsis>) {
      part.keep_axes(unnamed_axes);
    } else {
      part.add(entry);
    }
  };
  for (const Index& index : subscript.indices) std::visit(add, index.entry());
  return part.view();
}

/// For a graph's reader: each entry is an integer, (start, stop, step), None or "...".
Attr describe_subscript(const Field&, const void* options) {
  Attr::Tuple entries;
  for (const Index& index : static_cast<const Subscript*>(options)->indices) {
    Attr& entry = entries.emplace_back();
    if (const auto* position = std::get_if<std::int64_t>(&index.entry())) entry = *position;
    if (const auto* slice = std::get_if<Slice>(&index.entry()))
      entry = Attr::Tuple{slice->start, slice->stop, slice->step};
    if (std::holds_alternative<Ellipsis>(index.entry())) entry = "...";
  }
  return entries;
}

constexpr OpDef kSubscript = part_op<Subscript, apply_subscript>(
    {.name = "subscript",
     .options = describe_options<Subscript>(Field{.name = "indices", .get = describe_subscript})});

NDArray reverse_axes(const NDArray& x, const Axes& given) {
  const AxisSet axes = axis_set(given, x.ndim());
  Part part(x);
  for (int axis = 0; axis < x.ndim(); ++axis) part.add(Slice{.step = axes[axis] ? -1 : 1});
  return part.view();
}

constexpr OpDef kFlip = composite<reverse_axes>({
    .name = "flip",
    .aliases = {"reverse"},
    .doc = "A view with some axes reversed.",
    .options = one_option<Axes>("axis", "The axes to reverse; all if empty."),
    .gradient = [](Backward& call) { call.set_grad(0, flip(call.output_grad(), call.options<Axes>())); },
});

struct SplitInto : SplitOptions {
  std::int64_t parts = 0;
};

std::vector<NDArray> split_forward(const NDArray& x, const SplitInto& options) {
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

constexpr OpDef kSplit = composite<split_forward>({
    .name = "split",
    .aliases = {"SliceChannel"},
    .doc = "Views of equal parts along an axis.",
    .options = describe_options<SplitInto>(
        required(field<&SplitInto::parts>("num_outputs", "The number of parts.")),
        field<&SplitOptions::axis, SplitInto>("axis", "The axis that is divided."),
        field<&SplitOptions::squeeze_axis, SplitInto>("squeeze_axis", "Drops that axis from each part.")),
    .gradient = split_gradient,
    .several_outputs = true,
});

}  // namespace

OpList slice_ops() { return {&kSlice, &kSliceAxis, &kFlip, &kSplit}; }

NDArray narrow(const NDArray& x, int axis, std::int64_t begin, std::int64_t end) {
  return call_op(kSliceAxis, {x}, AxisBounds{axis, begin, end});
}

NDArray view_at(const NDArray& x, std::span<const Index> indices) {
  return call_op(kSubscript, {x}, Subscript(indices));
}

}  // namespace detail

NDArray NDArray::operator[](const Index& index) const { return detail::view_at(*this, {&index, 1}); }

NDArray NDArray::operator[](std::initializer_list<Index> indices) const { return detail::view_at(*this, indices); }

NDArray flip(const NDArray& x, const Axes& axes) { return call_op(detail::kFlip, {x}, axes); }

std::vector<NDArray> split(const NDArray& x, std::int64_t parts, const SplitOptions& options) {
  return call_op_all(detail::kSplit, {x}, detail::SplitInto{options, parts});
}

}  // namespace ndrt
