#pragma once

// Work that is captured in a CUDA graph runs later and many times, so its memory must last as long as the graph.

#include <cuda_runtime_api.h>

#include <set>

#include "runtime/cuda/pool.h"

namespace ndrt::detail::cuda {

/// What ndrt keeps for one graph. Its containers need state_mutex().
struct Capture {
  unsigned long long id = 0;
  std::atomic<bool> graph_is_destroyed = false;
  FreeLists<Block> free_blocks;                 ///< Only work in this graph may use them again.
  std::set<std::shared_ptr<Storage>> borrowed;  ///< Storage from outside that the graph uses.
  std::shared_ptr<CheckBatch> checks;           ///< The latest.
};

/// The graph that `stream` is capturing, or null.
Capture* capture_on(cudaStream_t stream);

/// Gives the memory of destroyed graphs back to the pools. Needs the gate.
void retire_captures();

}  // namespace ndrt::detail::cuda
