#pragma once

// How the GPU's threads share out a reduction. It depends on the layout alone, so the order of the sums is the same
// on every GPU.

#include <ndrt/runtime/detail/gpu_plan.h>

#include <span>

#include "ops/engine/reduction_plan.h"

namespace ndrt::detail {

inline constexpr int kReduceThreads = 256;
inline constexpr int kColumnsPerThread = 4;
inline constexpr int kSlabPacketsPerThread = 4;

/// A slot is what a thread steps over: an element, a packet, a row or a part.
enum class ReduceWalk {
  elements,  ///< Any layout.
  packets,   ///< An output's elements are dense, and are read in aligned packets.
  runs,      ///< They lie in several dense runs, which are read in the same way.
  columns,   ///< Neighbouring outputs read neighbouring elements, and each thread has several.
  slabs,     ///< A dense array with few elements to an output, which a block first copies to shared memory.
  few_rows,  ///< As columns, with one lane, in a kernel of its own.
  parts,     ///< The states that an earlier launch left.
};

struct GpuReduction {
  static constexpr int kMostDivisors = 3;

  GpuPlan kept;
  ReduceWalk walk;
  int outputs;                ///< Of a block.
  int lanes;                  ///< The threads that work on one output.
  bool lanes_are_neighbours;  ///< Their number is then a power of two.
  bool is_aligned;            ///< For columns and few rows: a thread's outputs lie in one packet.
  bool has_divisors;
  Divisor side_by_side;             ///< The lanes if they are neighbours, or else the threads of one lane.
  Divisor divisors[kMostDivisors];  ///< The slots of a run, then the extents of the other reduced axes.
  std::int64_t slots;               ///< Of an output.
  std::int64_t part_length;
  std::int64_t slab_length;
  /// A packet between these holds elements of the array alone, so it may be read for the sake of some of them.
  std::uintptr_t readable_begin;
  std::uintptr_t readable_end;
  void* partials;
  void* saved_states;
  ReducedAxes reduced;
};

struct ReducerTraits {
  int element_bytes;
  int state_bytes;
  int packet_length;
  int resident_blocks;  ///< On one multiprocessor.
  bool is_tuned;        ///< Whether the walks of runs, columns and slabs are compiled.
  bool is_light;
};

struct ReduceLaunch {
  unsigned blocks;
  unsigned parts;
  std::size_t shared_bytes;
};

using ReduceLauncher = void (*)(const void* closure, const GpuReduction& reduction, const ReduceLaunch& shape);

/// Calls `launcher` for each launch that the reduction takes.
void plan_gpu_reduction(const ReductionPlan& plan, ReducerTraits traits, std::span<std::byte> workspace,
                        ReduceLauncher launcher, const void* closure);

}  // namespace ndrt::detail
