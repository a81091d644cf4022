#pragma once

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <span>

#include "ops/engine/reduction_plan.h"

namespace ndrt::detail {

/// A task folds one part of the reduced axes for a strip of neighbouring outputs. Vectors run along the
/// reduced axis if the strip is one output wide, and along the strip otherwise.
template <class Reducer>
class CpuReduction {
 public:
  CpuReduction(const Reducer& reducer, const ReductionPlan& plan, std::span<std::byte> workspace)
      : reducer_(reducer),
        kept_(plan.kept),
        reduced_(plan.reduced),
        partials_(reinterpret_cast<State*>(workspace.data())),
        capacity_(static_cast<std::int64_t>(workspace.size() / sizeof(State))) {
    const bool long_runs = reduced_.extents[0] >= kLanes;
    const bool few_neighbours = kept_.axes[0].extent < 4;
    width_ = (plan.is_inner() && long_runs) || few_neighbours ? 1 : std::min(kept_.axes[0].extent, kMostWidth);
  }

  void run() {
    if (kept_.size == 0) return;
    strips_per_row_ = ceil_div(kept_.axes[0].extent, width_);
    const std::int64_t strips = kept_.size / kept_.axes[0].extent * strips_per_row_;
    // The parts do not depend on the number of threads, so neither does the result.
    parts_ = std::min({kEnoughTasks / strips, reduced_.count * width_ / grain_for(1), capacity_ / kept_.size});
    parts_ = std::max<std::int64_t>(parts_, 1);
    part_length_ = ceil_div(reduced_.count, parts_);
    parallel_for(strips * parts_, grain_for(part_length_ * width_), [&](std::int64_t begin, std::int64_t end) {
      watched([&] {
        for (std::int64_t task = begin; task < end; ++task) run_task(task % strips, task / strips);
      });
    });
    if (parts_ > 1) watched([&] { join_parts(); });
  }

 private:
  using In = typename Reducer::In;
  using State = typename Reducer::State;
  using Stored = std::conditional_t<std::is_same_v<In, bool>, Lane<bool>, In>;

  static constexpr std::int64_t kLanes = 32;
  static constexpr std::int64_t kVectorLanes = std::min<std::int64_t>(kLanes, 64 / sizeof(Stored));
  static constexpr std::int64_t kRowsAtOnce = 4;
  static constexpr std::int64_t kBytesAhead = 16384;  // The CPU does not fetch across a page by itself.
  static constexpr std::int64_t kMostWidth = 32768 / sizeof(State);
  static constexpr std::int64_t kEnoughTasks = 64;

  auto* out() const { return reinterpret_cast<typename Reducer::Out*>(kept_.data[ReductionPlan::kOutput]); }

  /// A reducer may wrap each thread's share of the work.
  template <class Work>
  void watched(const Work& work) const {
    if constexpr (requires { reducer_.watch(work); }) {
      reducer_.watch(work);
    } else {
      work();
    }
  }

  void join_parts() const {
    for (std::int64_t output = 0; output < kept_.size; ++output) {
      State total = partials_[output];
      for (std::int64_t part = 1; part < parts_; ++part) {
        total = reducer_.combine(total, partials_[part * kept_.size + output]);
      }
      reducer_.finish(out() + kept_.locate(output)[ReductionPlan::kOutput], total, reduced_.count);
    }
  }

  State fold(const State& state, Stored element, std::int64_t index) const {
    return reducer_.combine(state, reducer_.lift(static_cast<Compute<In>>(element), index));
  }

  /// Calls `visit(offset, index, length)` for each stretch of [begin, end) along the fastest reduced axis.
  template <class Visit>
  void for_each_run(std::int64_t begin, std::int64_t end, const Visit& visit) const {
    while (begin < end) {
      const std::int64_t length = std::min(end - begin, reduced_.extents[0] - begin % reduced_.extents[0]);
      visit(reduced_.offset_of(begin), begin, length);
      begin += length;
    }
  }

  /// The body is a function because GCC does not vectorise a simd loop that has a struct of its own.
  template <class Body>
  static void for_each_lane(std::int64_t count, const Body& body) {
#pragma omp simd
    for (std::int64_t lane = 0; lane < count; ++lane) body(lane);
  }

  // The two loops that are compiled for each instruction set. The pragmas keep the build time down.

  /// Folds the whole groups of kLanes among `length` dense elements.
  State fold_lanes(const Stored* in, std::int64_t index, std::int64_t length) const {
    State total;
    vectorized([&total, in, index, length, *this] {
      State lanes[kLanes];
      std::fill_n(lanes, kLanes, reducer_.identity());
#pragma GCC unroll 1
      for (std::int64_t i = 0; i + kLanes <= length; i += kLanes) {
        prefetch(in + i, kLanes * sizeof(Stored), kBytesAhead);
        // A loop of one vector vanishes, and only then do the lanes stay in registers.
#pragma GCC unroll 4
        for (std::int64_t first = 0; first < kLanes; first += kVectorLanes) {
          for_each_lane(kVectorLanes, [&](std::int64_t lane) {
            lanes[first + lane] = fold(lanes[first + lane], in[i + first + lane], index + i + first + lane);
          });
        }
      }
#pragma GCC unroll 5
      for (std::int64_t half = kLanes / 2; half > 0; half /= 2) {
        for_each_lane(half,
                      [&](std::int64_t lane) { lanes[lane] = reducer_.combine(lanes[lane], lanes[lane + half]); });
      }
      total = lanes[0];
    });
    return total;
  }

  /// Folds kRowsAtOnce dense rows into the states of a strip.
  void fold_rows(State* states, std::int64_t width, const Stored* in, std::int64_t index) const {
    vectorized([states, width, in, index, along = reduced_.strides[0], *this] {
      for_each_lane(width, [=, *this](std::int64_t j) {
        State state = states[j];
#pragma GCC unroll 4
        for (std::int64_t row = 0; row < kRowsAtOnce; ++row) state = fold(state, in[row * along + j], index + row);
        states[j] = state;
      });
    });
  }

  void fold_run(State* states, std::int64_t width, const Stored* in, std::int64_t index,
                std::int64_t length) const {
    const std::int64_t along = reduced_.strides[0];
    const std::int64_t across = kept_.axes[0].strides[ReductionPlan::kInput];
    std::int64_t i = 0;
    if (width_ == 1 && along == 1 && length >= kLanes) {
      *states = reducer_.combine(*states, fold_lanes(in, index, length));
      i = length / kLanes * kLanes;
    }
    for (; width_ > 1 && across == 1 && i + kRowsAtOnce <= length; i += kRowsAtOnce)
      fold_rows(states, width, in + i * along, index + i);
    for (; i < length; ++i) {
#pragma GCC unroll 1
      for (std::int64_t j = 0; j < width; ++j) states[j] = fold(states[j], in[i * along + j * across], index + i);
    }
  }

  void run_task(std::int64_t strip, std::int64_t part) const {
    const Plan::Axis& axis = kept_.axes[0];
    const std::int64_t column = strip % strips_per_row_ * width_;
    const std::int64_t width = std::min(width_, axis.extent - column);
    const std::int64_t first_output = strip / strips_per_row_ * axis.extent + column;
    const auto offsets = kept_.locate(first_output);
    const auto* in =
        reinterpret_cast<const Stored*>(kept_.data[ReductionPlan::kInput]) + offsets[ReductionPlan::kInput];

    State states[kMostWidth];
    std::fill_n(states, width, reducer_.identity());
    for_each_run(part * part_length_, std::min(reduced_.count, (part + 1) * part_length_),
                 [&](std::int64_t offset, std::int64_t index, std::int64_t length) {
                   fold_run(states, width, in + offset, index, length);
                 });
    if (parts_ > 1) {
      std::copy_n(states, width, partials_ + part * kept_.size + first_output);
      return;
    }
    for (std::int64_t j = 0; j < width; ++j) {
      reducer_.finish(out() + offsets[ReductionPlan::kOutput] + j * axis.strides[ReductionPlan::kOutput], states[j],
                      reduced_.count);
    }
  }

  Reducer reducer_;
  const Plan& kept_;
  const ReducedAxes& reduced_;
  State* partials_;
  std::int64_t capacity_;
  std::int64_t width_ = 1;
  std::int64_t strips_per_row_ = 1;
  std::int64_t parts_ = 1;
  std::int64_t part_length_ = 0;
};

}  // namespace ndrt::detail
