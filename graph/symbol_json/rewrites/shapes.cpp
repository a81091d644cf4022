// Ops that move, join and look up elements.

#include <ndrt/ops/indexing.h>
#include <ndrt/ops/reduce.h>

#include "graph/symbol_json/rewrites/steps.h"
#include "ops/internal/reshape.h"

namespace ndrt::detail::symbol_json {
namespace {

/// An empty list of axes names none in MXNet, and all in ours.
NDArray on_named_axes(const Call& call) {
  return call.has("axis") && call.shape("axis").empty() ? call[0] : call.pass();
}

NDArray reshape_by_codes(const Call& call) {
  Shape codes = call.shape("shape");
  if (!codes.empty()) return reshape(call[0], codes, {call.flag("reverse")});
  // In the oldest spelling, 0 is the extent to infer.
  codes = call.shape("target_shape");
  if (codes.empty()) fail(ErrorKind::value, "expected the attribute 'shape' or 'target_shape'");
  std::ranges::replace(codes, 0, -1);
  if (call.flag("keep_highest")) codes[0] = 0;
  return reshape(call[0], codes);
}

/// The axes of an input from one attribute up to another.
std::pair<std::int64_t, std::int64_t> axes_between(const Call& call, int input, const char* begin,
                                                   const char* end) {
  const int rank = call[input].ndim();
  const auto bound = [&](std::int64_t given) { return given < 0 ? given + rank : given; };
  const std::pair range{bound(call.integer(begin)), bound(call.integer(end, rank))};
  if (range.first < 0 || range.first > range.second || range.second > rank)
    fail(ErrorKind::value, "{} and {} do not give a range of {} axes", begin, end, rank);
  return range;
}

NDArray reshape_part_like(const Call& call) {
  const auto [begin, end] = axes_between(call, 0, "lhs_begin", "lhs_end");
  const auto [from, to] = axes_between(call, 1, "rhs_begin", "rhs_end");
  if (end - begin == call[0].ndim() && to - from == call[1].ndim()) return call.pass();
  const Shape& own = call[0].shape();
  Shape shape(own.begin(), own.begin() + begin);
  for (std::int64_t axis = from; axis < to; ++axis) shape.push_back(call[1].shape()[axis]);
  for (std::int64_t axis = end; axis < std::ssize(own); ++axis) shape.push_back(own[axis]);
  return reshape_exactly(call[0], shape);
}

NDArray broadcast_axes_like(const Call& call) {
  if (!call.has("lhs_axes") && !call.has("rhs_axes")) return call.pass();
  const Shape own = call.shape("lhs_axes");
  const Shape other = call.shape("rhs_axes");
  if (own.size() != other.size())
    fail(ErrorKind::value, "expected as many lhs_axes as rhs_axes, got {} and {}", own, other);
  NDArray result = call[0];
  for (std::size_t i = 0; i < own.size(); ++i)
    result = result * along(with_dtype(ones_along(call[1], other[i]), result.dtype()), own[i], result.ndim());
  return result;
}

NDArray join(const Call& call) {
  const auto known = std::ranges::find(call.is_open, false);
  if (known == call.is_open.end()) return call.pass();
  const NDArray& model = call[known - call.is_open.begin()];
  Results inputs = call.inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!call.is_open[i]) continue;
    inputs[i] = with_dtype(inputs[i], model.dtype()) + zeros_like(slice_axis(model, call.integer("dim", 1), 0, 1));
  }
  return call.pass_all(inputs)[0];
}

Results split_at(const Call& call) {
  const std::int64_t axis = call.integer("axis", 1);
  const bool squeezes = call.flag("squeeze_axis");
  if (const std::int64_t sections = call.integer("sections"); sections > 0)
    return split(call[0], sections, {axis, squeezes});
  const std::vector<double> starts = call.reals("indices");
  Results parts;
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const auto end = i + 1 < starts.size() ? std::optional(convert<std::int64_t>(starts[i + 1])) : std::nullopt;
    const NDArray part = slice_axis(call[0], axis, convert<std::int64_t>(starts[i]), end);
    parts.push_back(squeezes ? squeeze(part, axis) : part);
  }
  return parts;
}

std::int64_t count_sections(const Attributes& attributes) {
  const std::int64_t sections = attributes.integer("sections");
  return sections > 0 ? sections : std::ssize(attributes.reals("indices"));
}

NDArray depth_to_space(const Call& call) {
  const std::int64_t block = call.integer("block_size");
  const NDArray blocks = reshape(reshape(call[0], {0, -4, block, -1, 0, 0}), {0, 0, -4, block, -1, 0, 0});
  return reshape(transpose(blocks, {0, 3, 4, 1, 5, 2}), {0, 0, -3, -3});
}

NDArray space_to_depth(const Call& call) {
  const std::int64_t block = call.integer("block_size");
  const NDArray blocks = reshape(call[0], {0, 0, -4, -1, block, -4, -1, block});
  return reshape(reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}), {0, -3, -2}), {0, -3, -2});
}

NDArray shape_array(const Call& call) {
  if (call[0].ndim() == 0) return ones({1}, call.context, DType::int64);
  Results extents;
  for (int axis = 0; axis < call[0].ndim(); ++axis) extents.push_back(extent_of(call[0], axis, DType::int64));
  return concat(extents, 0);
}

NDArray size_array(const Call& call) { return prod(shape_array(call), 0, {.keepdims = true}); }

NDArray look_up(const Call& call) {
  return call.pass_all({call[0], whole(call[1])}, call.has("mode") ? Attrs() : Attrs{{"mode", "clip"}})[0];
}

NDArray by_coordinates(const Call& call) { return call.pass_all({call[0], whole(call[1])})[0]; }

NDArray batch_take(const Call& call) { return pick(call[0], whole(call[1]), {.axis = 1, .mode = IndexMode::clip}); }

/// An index outside the depth gives a line without `on_value`.
NDArray one_hot_lines(const Call& call) {
  const NDArray classes = arange(call.real("depth"), call.context, DType::int64);
  const NDArray is_on = expand_dims(whole(call[0]), -1) == classes;
  const double on = call.real("on_value", 1);
  const double off = call.real("off_value");
  return with_dtype(on == 1 && off == 0 ? is_on : where(is_on, on, off), call.dtype("dtype"));
}

/// The lengths count only if the attribute says so.
NDArray of_sequences(const Call& call) {
  const bool has_lengths = call.flag("use_sequence_length");
  if (has_lengths && call.inputs.size() < 2)
    fail(ErrorKind::value, "use_sequence_length is set, but there are no lengths");
  return call.pass_all({call[0], has_lengths ? call[1] : NDArray()})[0];
}

constexpr Rewrite kRewrites[] = {
    {"Reshape reshape", {1}, "reshape", "shape reverse", "shape target_shape keep_highest", reshape_by_codes},
    {"Flatten flatten", {1}, "flatten"},
    {"expand_dims", {1}, "expand_dims", "axis"},
    {"squeeze", {1}, "squeeze", "axis", "", on_named_axes},
    {"transpose", {1}, "transpose", "axes"},
    {"SwapAxis swapaxes", {1}, "swapaxes", "dim1 dim2"},
    {"reshape_like", {2}, "reshape_like", "", "lhs_begin lhs_end rhs_begin rhs_end", reshape_part_like},
    {"broadcast_to", {1}, "broadcast_to", "shape"},
    {"broadcast_axis broadcast_axes", {1}, "broadcast_axis", "axis size"},
    {"broadcast_like", {2}, "broadcast_like", "", "lhs_axes rhs_axes", broadcast_axes_like},
    {.names = "depth_to_space", .own = "block_size!", .run = depth_to_space},
    {.names = "space_to_depth", .own = "block_size!", .run = space_to_depth},
    {.names = "shape_array", .run = shape_array},
    {.names = "size_array", .run = size_array},

    {"slice crop", {1}, "slice", "begin end step"},
    {"slice_axis", {1}, "slice_axis", "axis begin end"},
    {"slice_like", {2}, "slice_like", "axes"},
    {"reverse flip", {1}, "flip", "axis", "", on_named_axes},
    {.names = "SliceChannel split",
     .op = "split",
     .passed = "num_outputs axis squeeze_axis",
     .outputs = "",
     .count = [](const Attributes& attributes) { return attributes.integer("num_outputs", 1); }},
    {.names = "_split_v2",
     .own = "indices axis squeeze_axis sections",
     .run_all = split_at,
     .outputs = "",
     .count = count_sections},

    {"Concat concat", {1, kMany}, "concat", "dim", "", join},
    {"_rnn_param_concat", {1, kMany}, "concat", "dim"},
    {"stack", {1, kMany, true}, "stack", "axis"},
    {"tile", {1}, "tile", "reps"},
    {"repeat", {1}, "repeat", "repeats axis"},
    {"Pad pad", {1}, "pad", "mode pad_width constant_value"},

    {"take", {2}, "take", "axis mode", "", look_up},
    {"pick choose_element_0index", {2}, "pick", "axis keepdims mode", "", look_up},
    {.names = "batch_take", .inputs = {2}, .run = batch_take},
    {"gather_nd", {2}, "gather_nd", "", "", by_coordinates},
    {"scatter_nd", {2}, "scatter_nd", "shape", "", by_coordinates},
    {"diag", {1}, "diag", "k axis1 axis2"},
    {"_npi_tril", {1}, "tril", "k"},
    {"one_hot", {1}, "one_hot", "depth on_value off_value dtype", "", one_hot_lines},
    {"SequenceMask", {1, 2}, "sequence_mask", "value axis", "use_sequence_length", of_sequences},
    {"SequenceLast", {1, 2}, "sequence_last", "axis", "use_sequence_length", of_sequences},
    {"SequenceReverse", {1, 2}, "sequence_reverse", "axis", "use_sequence_length", of_sequences},
};

}  // namespace

std::span<const Rewrite> shape_rewrites() { return kRewrites; }

}  // namespace ndrt::detail::symbol_json
