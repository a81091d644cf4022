#pragma once

// A model's program for one set of input shapes and, on a GPU, the CUDA graphs that replay it.

#include <ndrt/graph/model.h>

#include <array>
#include <mutex>

#include "graph/passes/cache.h"
#include "graph/passes/program.h"
#include "runtime/internal/cuda_graph.h"

namespace ndrt::detail::plan {

class Plan {
 public:
  /// `names` is as for `read_graph`.
  Plan(const Graph& graph, const std::vector<std::string_view>& names, const ModelOptions& options, Cache& cache);

  /// Any thread may call it. The results are dense, and share their memory with nothing.
  std::vector<NDArray> operator()(Arrays inputs);

  /// The memory that it holds between calls, apart from what older plans held already.
  double held_bytes() const;

  /// A line for each step.
  std::string describe() const;

 private:
  /// A graph reads and writes arrays of its own, so its calls take turns. Each stream gets one, while they last.
  struct Replay {
    std::atomic<const cuda::Stream*> stream = nullptr;
    std::mutex mutex;
    NDArray turn;  ///< Each call writes it, which orders the call after the last. Undefined before the first.
    std::unique_ptr<CudaGraph> graph;
    std::vector<NDArray> inputs;
    std::vector<NDArray> outputs;
  };

  std::vector<NDArray> run_steps(Arrays inputs) const;
  Replay& replay_for(const cuda::Stream& stream);
  void capture(Replay& replay);

  Program program_;
  Context context_;
  std::atomic<bool> replays_graphs_;
  std::atomic<int> graphs_ = 0;
  std::array<Replay, 4> replays_;
};

}  // namespace ndrt::detail::plan
