#pragma once

// Work that is captured in a CUDA graph runs later and many times, so its memory must last as long as the graph.

#include <cuda_runtime_api.h>

#include <set>

#include "runtime/src/cuda/pool.h"

namespace ndrt::detail::cuda {

/// What a stream is doing.
struct CaptureState {
  /// A legacy stream counts as capturing while a stream that it would wait for does.
  static CaptureState of(cudaStream_t stream);

  bool is_capturing = false;
  cudaGraph_t graph = nullptr;  ///< Null unless work can be added to it.
  unsigned long long id = 0;
};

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
