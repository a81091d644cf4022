#pragma once

// The passes, in the order in which they run. Each takes time in proportion to the number of steps.

#include "graph/passes/program.h"

namespace ndrt::detail::plan {

class Cache;

/// `names` has an entry for each of the graph's values, which is empty unless a symbol's node gave that value.
Program read_graph(const Graph& graph, const std::vector<std::string_view>& names);

/// Drops copies, and gives each op one spelling, which has a kernel where there is one.
void simplify(Program& program);

/// Drops the steps that the outputs do not need.
void prune(Program& program);

/// Marks the values that are the same in every run.
void mark_constants(Program& program);

/// Throws, naming the step, if the constants and a run would hold more than `limit` bytes at once.
void check_memory(Program& program, std::int64_t limit);

/// Joins steps into chains.
void fuse(Program& program);

/// Computes the layers in the half type `dtype` in place of float32, and leaves what is sensitive as it is.
void lower_precision(Program& program, DType dtype);

/// Computes the constants, or takes them from the cache, and turns chains into steps that can run.
void fold_constants(Program& program, Cache& cache);

/// Decides which values have their channels last in memory, and adds the copies between layouts.
void choose_layouts(Program& program);

/// Has the parts of a concatenation written straight into it.
void join_in_place(Program& program);

/// Decides when each value is freed, and which results may overwrite an input.
void share_buffers(Program& program);

}  // namespace ndrt::detail::plan
