#pragma once

// A reducer tells the engines how to fold elements:
//   In, Out, State                  the element types, and the running result
//   identity()                      the state of no elements
//   lift(x, index)                  the state of one
//   combine(a, b)                   associative and commutative
//   finish(out, state, count)       writes the result
// It may also have:
//   padding()                       an element that changes no result, to fill up a batch
//   lift_many(xs, index, step)      the state of a Few or, on the CPU, a Run. Element k has `index + k * step`
// The order of combination depends on the layout and the device alone, so results repeat bit for bit.

#include <ndrt/runtime/detail/plan.h>

#include <utility>

#include "runtime/internal/layout.h"

namespace ndrt::detail {

/// A batch of elements in registers.
template <class T, int N>
struct Few {
  static constexpr bool kIsRun = false;

  T items[N];

  /// Combines `lift(x, k)` of each element x and its place k.
  template <class Value, class Lift, class Combine>
  NDRT_INLINE Value fold(const Value& /*identity*/, const Lift& lift, const Combine& combine) const {
    return fold_first<N, Value>(lift, combine);
  }

  template <class Change>
  NDRT_INLINE Few map(const Change& change) const {
    return map_each(change, std::make_integer_sequence<int, N>{});
  }

  template <class Change, int... K>
  NDRT_INLINE Few map_each(const Change& change, std::integer_sequence<int, K...>) const {
    return {{change(items[K])...}};
  }

  template <int Count, class Value, class Lift, class Combine>
  NDRT_INLINE Value fold_first(const Lift& lift, const Combine& combine) const {
    if constexpr (Count == 1) {
      return lift(items[0], 0);
    } else {
      return combine(fold_first<Count - 1, Value>(lift, combine), lift(items[Count - 1], Count - 1));
    }
  }
};

template <class Reducer>
concept HasPadding = requires(const Reducer& reducer) { reducer.padding(); };

template <class Reducer, class Elements>
concept LiftsMany =
    requires(const Reducer& reducer, const Elements& elements) { reducer.lift_many(elements, 0, 0); };

/// Not NDRT_INLINE, and nor is a `lift_many` that takes a Run: `vectorized` would not inline what they call.
template <class Reducer, class Elements>
NDRT_HOST_DEVICE typename Reducer::State state_of(const Reducer& reducer, const Elements& elements,
                                                  std::int64_t index, std::int64_t step) {
  using State = typename Reducer::State;
  if constexpr (LiftsMany<Reducer, Elements>) {
    return reducer.lift_many(elements, index, step);
  } else {
    return elements.fold(
        reducer.identity(),
        [&](Compute<typename Reducer::In> x, int k) -> State { return reducer.lift(x, index + k * step); },
        [&](const State& a, const State& b) -> State { return reducer.combine(a, b); });
  }
}

/// Floats that are folded into a double in one of these ways have loops of their own on the CPU.
enum class Widened { no, sum, squares, product };

template <class Reducer>
inline constexpr Widened kWidened = Widened::no;

/// Set for a reducer that does so little that the GPU's general kernel would show in its time. It needs no index,
/// and its `finish` writes one element.
template <class Reducer>
inline constexpr bool kIsLight = false;

/// The axes that are folded away, fastest first, merged where they can be.
struct ReducedAxes {
  int rank;  ///< At least 1.
  std::int64_t count;
  std::int64_t extents[kMaxRank];
  std::int64_t strides[kMaxRank];
  std::int64_t steps[kMaxRank];  ///< The strides of the index that `lift` gets.

  struct Place {
    std::int64_t offset;
    std::int64_t index;
  };

  NDRT_INLINE Place locate(std::int64_t position) const {
    Place place{};
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int axis = 0; axis < rank; ++axis) {
      const std::int64_t rest = axis + 1 < rank ? position / extents[axis] : 0;
      place.offset += (position - rest * extents[axis]) * strides[axis];
      place.index += (position - rest * extents[axis]) * steps[axis];
      position = rest;
    }
    return place;
  }
};

struct ReductionPlan {
  static constexpr int kInput = 0;
  static constexpr int kOutput = 1;

  /// `output` has the axes that are not reduced, with or without extents of 1 for those that are. With
  /// `keep_order`, the index that `lift` gets is an element's row-major position among the reduced axes.
  ReductionPlan(const ArrayView& input, AxisSet axes, const ArrayView& output, bool keep_order = false);

  /// Whether neighbours in memory fold into one output, and not into neighbouring ones.
  bool is_inner() const;

  /// Where the state of the output at `out` is to be saved, or null.
  std::byte* saved_state(const void* out, std::int64_t state_bytes) const;

  Plan kept;
  ReducedAxes reduced;
  bool is_ordered;
  const std::byte* first_output;
  /// If set, each output's last state is also written here, in the same order. The output must then be dense.
  std::byte* saved_states = nullptr;
};

/// The workspace with which a long reduction can be split into parts.
constexpr std::int64_t reduction_workspace(std::int64_t input_size, std::size_t state_bytes) {
  return input_size < 16384
             ? 0
             : smaller<std::int64_t>(input_size / 64, 1 << 17) * static_cast<std::int64_t>(state_bytes);
}

}  // namespace ndrt::detail
