#pragma once

#include <span>

#include "ops/engine/reduction_plan.h"

namespace ndrt::detail {

/// `length` elements for each of `width` outputs.
struct FoldBlock {
  const std::byte* in;
  std::int64_t width;
  std::int64_t length;
  std::int64_t stride;  ///< Between the runs or the rows, in elements.
  std::int64_t index;   ///< Of each output's first element.
  std::int64_t step;    ///< From one element's index to the next one's.
  std::int64_t ahead;   ///< How many bytes further on to prefetch. The CPU does not fetch across a page by itself.
};

/// A reducer's loops over arrays of its states. The walk over the layout is compiled once, and calls these.
class ReduceLoops {
 public:
  virtual void clear(std::byte* states, std::int64_t width) const = 0;
  /// Each output's elements are a dense run.
  virtual void fold_runs(std::byte* states, const FoldBlock& block) const = 0;
  /// Each dense row has an element for every output.
  virtual void fold_rows(std::byte* states, const FoldBlock& block) const = 0;
  /// The indices of `others` count from `first_index`.
  virtual void merge(std::byte* states, const std::byte* others, std::int64_t width,
                     std::int64_t first_index) const = 0;
  virtual void finish(std::byte* out, std::int64_t stride, const std::byte* states, std::int64_t width,
                      std::int64_t count) const = 0;
  /// Runs one task, which a reducer may wrap.
  virtual void watch(void (*work)(const void*), const void* closure) const = 0;

  std::int64_t element_bytes;
  std::int64_t output_bytes;
  std::int64_t state_bytes;
  std::int64_t least_run;  ///< A shorter run does not repay the joining of its lanes.

 protected:
  ~ReduceLoops() = default;
};

/// `fold_runs` or `fold_rows`. GCC would load whole vectors of floats and split them, which takes half as long
/// again.
void fold_widened(Widened kind, bool is_runs, double* totals, const FoldBlock& block);

/// The same for the maximum of floats, or the minimum, whose states are negated. NaN wins.
void fold_extreme(bool is_lowest, bool is_runs, float* states, const FoldBlock& block);

void reduce_on_cpu(const ReduceLoops& loops, const ReductionPlan& plan, std::span<std::byte> workspace);

}  // namespace ndrt::detail
