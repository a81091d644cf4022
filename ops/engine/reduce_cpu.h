#pragma once

// The loops that are compiled for each reducer and instruction set. The pragmas keep the build time down.

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>

#include "ops/engine/reduce_loops.h"

namespace ndrt::detail {

/// The body is a function because GCC does not vectorise a simd loop that has a struct of its own.
template <class Body>
void for_each_lane(std::int64_t count, const Body& body) {
#pragma omp simd
  for (std::int64_t lane = 0; lane < count; ++lane) body(lane);
}

/// Dense elements, which are folded in kLanes independent lanes.
template <class In>
struct Run {
  using Stored = std::conditional_t<std::is_same_v<In, bool>, Lane<bool>, In>;

  static constexpr bool kIsRun = true;
  static constexpr int kLanes = 32;
  static constexpr int kVectorLanes = std::min<int>(kLanes, 64 / sizeof(Stored));

  const Stored* in;
  int groups;          ///< Whole ones at `in`.
  const Stored* last;  ///< A padded group that follows them, or null.
  std::int64_t ahead;

  /// As Few::fold.
  template <class Value, class Lift, class Combine>
  Value fold(const Value& identity, const Lift& lift, const Combine& combine) const {
    const auto lift_one = [&](const Stored* x, int k) { return lift(static_cast<Compute<In>>(*x), k); };
    return fold_groups<1>(identity, lift_one, combine);
  }

  /// A group has `Depth` elements for each lane, kLanes apart. `lift` gets the address and place of the first.
  template <int Depth, class Value, class Lift, class Combine>
  Value fold_groups(const Value& identity, const Lift& lift, const Combine& combine) const {
    constexpr int kGroup = Depth * kLanes;
    Value lanes[kLanes];
    std::fill_n(lanes, kLanes, identity);
    const int end = groups + (last != nullptr ? 1 : 0);
#pragma GCC unroll 1
    for (int group = 0; group < end; ++group) {
      const Stored* next = in + std::int64_t{group} * kGroup;
      prefetch(next, kGroup * sizeof(Stored), ahead);
      const Stored* x = group < groups ? next : last;
      // A loop of one vector vanishes, and only then do the lanes stay in registers.
#pragma GCC unroll 4
      for (int first = 0; first < kLanes; first += kVectorLanes) {
        for_each_place(kVectorLanes, [&](int lane) {
          const int at = first + lane;
          lanes[at] = combine(lanes[at], lift(x + at, group * kGroup + at));
        });
      }
    }
#pragma GCC unroll 5
    for (int half = kLanes / 2; half > 0; half /= 2) {
      for_each_place(half, [&](int lane) { lanes[lane] = combine(lanes[lane], lanes[lane + half]); });
    }
    return lanes[0];
  }

  template <class Body>
  static void for_each_place(int count, const Body& body) {
#pragma omp simd
    for (int lane = 0; lane < count; ++lane) body(lane);
  }
};

template <class Reducer>
class CpuLoops final : public ReduceLoops {
 public:
  explicit CpuLoops(const Reducer& reducer) : reducer_(reducer) {
    element_bytes = sizeof(In);
    output_bytes = sizeof(Out);
    state_bytes = sizeof(State);
    least_run = kWidened<Reducer> != Widened::no ? 12 : kIsExtreme ? 16 : kLiftsRuns || kDepth > 1 ? 96 : 32;
  }

  void clear(std::byte* states, std::int64_t width) const override {
    vectorized_if_tuned([to = as_states(states), width, identity = reducer_.identity()] {
      for_each_lane(width, [=](std::int64_t j) { to[j] = identity; });
    });
  }

  void fold_runs(std::byte* states, const FoldBlock& block) const override {
    if constexpr (kWidened<Reducer> != Widened::no) {
      fold_widened(kWidened<Reducer>, true, as_states(states), block);
    } else if constexpr (kIsExtreme) {
      fold_extreme(reducer_.flipped != 0, true, as_states(states), block);
    } else {
      vectorized([to = as_states(states), block, own = reducer_] {
        const Reducer reducer = own;
#pragma GCC unroll 1
        for (std::int64_t j = 0; j < block.width; ++j) {
          const Stored* in = reinterpret_cast<const Stored*>(block.in) + j * block.stride;
#pragma GCC unroll 1
          for (std::int64_t i = 0; i < block.length; i += kLongestRun) {
            const auto length = static_cast<int>(std::min(kLongestRun, block.length - i));
            to[j] = fold_run(reducer, to[j], in + i, length, block.index + i * block.step, block.step, block.ahead);
          }
        }
      });
    }
  }

  void fold_rows(std::byte* states, const FoldBlock& block) const override {
    if constexpr (kWidened<Reducer> != Widened::no) {
      fold_widened(kWidened<Reducer>, false, as_states(states), block);
    } else if constexpr (kIsExtreme) {
      fold_extreme(reducer_.flipped != 0, false, as_states(states), block);
    } else {
      const std::int64_t grouped = block.length / kRowsAtOnce * kRowsAtOnce;
      const auto rest = [to = as_states(states), block, grouped, own = reducer_] {
        fold_rows_by<1>(own, to, block, grouped, block.length);
      };
      if (grouped > 0) {
        vectorized([to = as_states(states), block, grouped, own = reducer_] {
          fold_rows_by<kRowsAtOnce>(own, to, block, 0, grouped);
        });
      }
      if (grouped < block.length) vectorized_if_tuned(rest);
    }
  }

  void merge(std::byte* states, const std::byte* others, std::int64_t width,
             [[maybe_unused]] std::int64_t first_index) const override {
    for_each_lane(width, [=, to = as_states(states), reducer = reducer_](std::int64_t j) {
      State other = reinterpret_cast<const State*>(others)[j];
      if constexpr (requires { other.index; }) other.index += first_index;
      to[j] = reducer.combine(to[j], other);
    });
  }

  void finish(std::byte* out, std::int64_t stride, const std::byte* states, std::int64_t width,
              std::int64_t count) const override {
    auto* const to = reinterpret_cast<Out*>(out);
    const auto* const from = reinterpret_cast<const State*>(states);
    if constexpr (kIsTuned) {
      if (stride == 1 && width > 1) {
        return vectorized([=, own = reducer_] {
          for_each_lane(width, [=, reducer = own](std::int64_t j) { reducer.finish(to + j, from[j], count); });
        });
      }
    }
#pragma GCC unroll 1
    for (std::int64_t j = 0; j < width; ++j) reducer_.finish(to + j * stride, from[j], count);
  }

  void watch(void (*work)(const void*), const void* closure) const override {
    if constexpr (requires { reducer_.watch([] {}); }) {
      reducer_.watch([=] { work(closure); });
    } else {
      work(closure);
    }
  }

 private:
  using In = typename Reducer::In;
  using Out = typename Reducer::Out;
  using State = typename Reducer::State;
  using Stored = typename Run<In>::Stored;

  static constexpr int kLanes = Run<In>::kLanes;
  static constexpr int kRowsAtOnce = 4;
  using Rows = Few<Compute<In>, kRowsAtOnce>;

  /// Other types have fewer of their loops vectorised.
  static constexpr bool kIsTuned = std::is_same_v<In, float> || std::is_same_v<In, std::uint32_t>;
  static constexpr bool kIsExtreme = std::is_same_v<In, float> && requires { &Reducer::flipped; };
  static constexpr bool kLiftsRuns = LiftsMany<Reducer, Run<In>>;
  static constexpr int kDepth = !kLiftsRuns && LiftsMany<Reducer, Rows> ? kRowsAtOnce : 1;
  /// A reducer that lifts a run reads it twice, so it must stay in the first-level cache.
  static constexpr std::int64_t kLongestRun = kLiftsRuns ? 2048 : 1 << 30;

  static State* as_states(std::byte* states) { return reinterpret_cast<State*>(states); }

  template <class Body>
  static void vectorized_if_tuned(const Body& body) {
    if constexpr (kIsTuned) {
      vectorized(body);
    } else {
      run_with_baseline(body);
    }
  }

  static Rows rows_at(const Stored* x, std::int64_t stride) {
    const auto at = [&](int row) { return static_cast<Compute<In>>(x[row * stride]); };
    return {{at(0), at(1), at(2), at(3)}};
  }

  static State fold_run(const Reducer& reducer, State state, const Stored* in, int length, std::int64_t index,
                        std::int64_t step, std::int64_t ahead) {
    constexpr int kGroup = kDepth * kLanes;
    const int rest = length % kGroup;
    const Stored* tail = in + (length - rest);
    Run<In> run{in, length / kGroup, nullptr, ahead};
    alignas(64) Stored last[kGroup];
    if constexpr (HasPadding<Reducer>) {
      if (rest > 0) {
        const auto padding = static_cast<Stored>(reducer.padding());
        Run<In>::for_each_place(kGroup, [&](int k) { last[k] = k < rest ? tail[k] : padding; });
        run.last = last;
      }
    } else {
#pragma GCC unroll 1
      for (int k = 0; k < rest; ++k) {
        state = reducer.combine(
            state, reducer.lift(static_cast<Compute<In>>(tail[k]), index + (length - rest + k) * step));
      }
      if (run.groups == 0) return state;
    }
    if constexpr (kDepth == 1) {
      return reducer.combine(state, state_of(reducer, run, index, step));
    } else {
      const auto lift = [&](const Stored* x, int k) {
        return reducer.lift_many(rows_at(x, kLanes), index + k * step, kLanes * step);
      };
      const auto combine = [&](const State& a, const State& b) { return reducer.combine(a, b); };
      return reducer.combine(state, run.template fold_groups<kDepth>(reducer.identity(), lift, combine));
    }
  }

  template <int Count>
  static void fold_rows_by(const Reducer& given, State* states, FoldBlock block, std::int64_t begin,
                           std::int64_t end) {
    const Reducer reducer = given;
#pragma GCC unroll 1
    for (std::int64_t row = begin; row < end; row += Count) {
      const Stored* in = reinterpret_cast<const Stored*>(block.in) + row * block.stride;
      const std::int64_t index = block.index + row * block.step;
      // The rows of a wider strip are long enough for the CPU's own prefetching.
      for (int k = 0; k < Count && block.width * sizeof(Stored) <= 1024; ++k) {
        prefetch(in + k * block.stride, block.width * std::int64_t{sizeof(Stored)}, block.ahead);
      }
      for_each_lane(block.width, [=](std::int64_t j) {
        if constexpr (Count == 1) {
          states[j] = reducer.combine(states[j], reducer.lift(static_cast<Compute<In>>(in[j]), index));
        } else {
          states[j] =
              reducer.combine(states[j], state_of(reducer, rows_at(in + j, block.stride), index, block.step));
        }
      });
    }
  }

  Reducer reducer_;
};

}  // namespace ndrt::detail
