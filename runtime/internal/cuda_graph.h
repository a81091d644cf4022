#pragma once

// A CUDA graph that ndrt captures and launches itself.

#include <functional>

#include "runtime/internal/gpu.h"

namespace ndrt::detail {

/// It keeps alive every array that it uses. One thread at a time may launch it.
class CudaGraph {
 public:
  virtual ~CudaGraph() = default;

  /// The caller orders the call's stream after the writers of what the graph reads, and after its last launch.
  virtual void launch(const DeviceCall& call) = 0;
};

/// Captures the ops that `work` calls, on a stream that has no other work, so none of them runs. Null if a graph
/// cannot hold them, as when one draws random numbers or reads a value.
std::unique_ptr<CudaGraph> capture_graph(Context context, const std::function<void()>& work);

}  // namespace ndrt::detail
