// tile and repeat: a copy of a broadcast, whose gradient is one sum.

#include <ndrt/ops/joining.h>
#include <ndrt/ops/reduce.h>

#include <algorithm>
#include <utility>

#include "ops/internal/reshape.h"
#include "ops/joining/families.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

struct CopiesOptions {
  std::int64_t axis;
  std::size_t count;
};

NDArray stack_copies(const NDArray& x, const CopiesOptions& options) {
  return stack(std::vector(options.count, x.is_dense() ? x : x.copy()), options.axis);
}

constexpr OpDef kCopies = composite<stack_copies>({
    .name = "stack_copies",
    .options = describe_options<CopiesOptions>(),
    .gradient =
        [](Backward& call) { call.set_grad(0, sum(call.output_grad(), call.options<CopiesOptions>().axis)); },
});

/// A dense array of `x` in shape `single`, broadcast to `spread`. A few copies along one axis are stacked, which is
/// faster where each is short.
NDArray spread_out(const NDArray& x, Shape single, const Shape& spread) {
  constexpr std::int64_t kMostStacked = 16;
  const auto [one, count] = std::ranges::mismatch(single, spread);
  if (one != single.end() && (x.is_dense() || one + 1 == single.end()) && *count > 1 && *count <= kMostStacked &&
      std::equal(one + 1, single.end(), count + 1)) {
    const CopiesOptions options{one - single.begin(), static_cast<std::size_t>(*count)};
    single.erase(one);
    return call_op(kCopies, {reshape_exactly(x, single)}, options);
  }
  return broadcast_exactly(reshape_exactly(x, single), spread).copy();
}

/// Makes each axis `counts` times as long, by repeating the whole axis if `outside`, and otherwise each slice.
NDArray multiply_axes(const NDArray& x, Shape counts, bool outside) {
  Shape single;
  Shape spread;
  Shape joined = x.shape();
  auto room = kMaxRank - std::ranges::count_if(joined, [](std::int64_t extent) { return extent != 1; });
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const std::int64_t extent = x.shape()[axis];
    if (counts[axis] < 0) fail(ErrorKind::value, "expected a count of 0 or more, got {}", counts[axis]);
    // Each count takes an axis of its own. Those for which there is no room are left for another copy.
    const bool is_added = counts[axis] != 1 && room-- > 0;
    if (extent != 1) {
      single.push_back(extent);
      spread.push_back(extent);
    }
    if (!is_added) continue;
    const int back = outside && extent != 1 ? 1 : 0;
    single.insert(single.end() - back, 1);
    spread.insert(spread.end() - back, counts[axis]);
    joined[axis] = checked_size({extent, std::exchange(counts[axis], 1)});
  }
  const bool is_done = std::ranges::count(counts, 1) == x.ndim();
  if (!is_done && joined == x.shape()) {
    fail(ErrorKind::value, "repeating shape {} takes more than the {} axes that an array can have", joined,
         kMaxRank);
  }
  const NDArray result = reshape_exactly(spread_out(x, single, spread), joined);
  return is_done ? result : multiply_axes(result, counts, outside);
}

NDArray tile_forward(const NDArray& x, const Shape& reps) {
  Shape shape = x.shape();
  Shape counts = reps;
  while (shape.size() < counts.size()) shape.insert(shape.begin(), 1);
  while (counts.size() < shape.size()) counts.insert(counts.begin(), 1);
  return multiply_axes(reshape_exactly(x, shape), counts, true);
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
  Shape counts;
  counts.resize(x.ndim(), 1);
  counts[axis] = options.repeats;
  return multiply_axes(x, counts, false);
}

constexpr OpDef kRepeat = composite<repeat_forward>({
    .name = "repeat",
    .doc = "Repeats each slice along an axis.",
    .options = describe_options<RepeatOptions>(
        required(field<&RepeatOptions::repeats>("repeats", "The count.")),
        field<&RepeatOptions::axis>("axis", "The axis; without one the data is flattened.")),
});

}  // namespace

OpList joining_ops() {
  OpList ops = concat_ops();
  ops.insert(ops.end(), {&kTile, &kRepeat});
  std::ranges::copy(pad_ops(), std::back_inserter(ops));
  return ops;
}

}  // namespace detail

NDArray tile(const NDArray& x, const Shape& reps) { return call_op(detail::kTile, {x}, reps); }

NDArray repeat(const NDArray& x, std::int64_t repeats, std::optional<std::int64_t> axis) {
  return call_op(detail::kRepeat, {x}, detail::RepeatOptions{repeats, axis});
}

}  // namespace ndrt
