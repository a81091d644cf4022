// Chooses among the three ways to scan on the GPU.

#include <algorithm>

#include "ops/rnn/resident_gpu.cuh"
#include "ops/rnn/stepwise_gpu.cuh"
#include "ops/rnn/tiled_gpu.h"

namespace ndrt::detail::rnn {
namespace {

constexpr int kMostTeams = 1024;
constexpr std::int64_t kExchangeBytes = 32 << 20;

struct ResidentBuffers {
  explicit ResidentBuffers(Workspace& workspace)
      : arrivals(workspace.take<unsigned>(kMostTeams)), exchange(workspace.take<std::byte>(kExchangeBytes)) {}

  unsigned* arrivals;
  void* exchange;
};

/// False if the GPU cannot hold the whole grid, or if that has too few blocks.
template <int Tile, class Pass>
bool run_resident(const KernelCall& call, const Pass& layer, const Processors& processors, int fewest_blocks = 0) {
  return visit_cell<float>(layer.mode, [&]<class Cell>(const Cell& cell) {
    const std::int64_t blocks = ceil_div(layer.units, resident::kUnits);
    const std::int64_t tiles = ceil_div(layer.batch.samples, Tile);
    const std::int64_t teams = tiles * layer.directions;
    const resident::Needs needs = resident::needs<Tile, Cell>(layer, blocks * resident::kUnits);
    constexpr bool kIsTagged = resident::kIsTagged<Tile>;
    const std::int64_t exchange_bytes =
        2 * teams * needs.exchange_floats * sizeof(typename resident::Exchange<kIsTagged>::Word);
    if (blocks * teams < fewest_blocks || teams > kMostTeams || needs.shared_bytes > processors.shared_bytes ||
        exchange_bytes > kExchangeBytes) {
      return false;
    }
    const auto kernel = resident::kernel_for<Tile, Cell>(layer);
    processors.allow_all_shared_memory(kernel);
    int per_processor = 0;
    check_start(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_processor, kernel, resident::kThreads,
                                                              needs.shared_bytes));
    if (blocks * teams > per_processor * processors.count) return false;

    Workspace workspace(call.workspace());
    const ResidentBuffers buffers(workspace);
    check_start(kIsTagged ? cudaMemsetAsync(buffers.exchange, 0, exchange_bytes, call.stream())
                          : cudaMemsetAsync(buffers.arrivals, 0, teams * sizeof(unsigned), call.stream()));
    const LaunchShape shape{dim3(blocks, tiles, layer.directions), resident::kThreads,
                            static_cast<std::size_t>(needs.shared_bytes)};
    return launch_cooperative(kernel, shape, call.stream(), layer, cell, buffers.arrivals, buffers.exchange);
  });
}

tiled::Problem problem_of(bool is_forward, const Shape& weights, std::int64_t samples, DType dtype) {
  return {is_forward, itemsize(dtype), weights[0], weights[1] / weights[2], weights[2], samples};
}

/// The mean length as a share of the steps. It is a guess if only the device knows the lengths.
double fill_of(const Samples& batch) {
  if (!batch.has_lengths) return 1;
  return batch.has_padding() ? 0.75
                             : static_cast<double>(batch.rows) / static_cast<double>(batch.steps * batch.samples);
}

template <class Pass>
bool run_in_one_launch(const KernelCall& call, const Pass& layer) {
  using T = typename Pass::Stored;
  const Processors processors(call);
  // The sizes up to which the resident kernels are faster than the tiled ones, on an H100.
  if (layer.units <= (kIsHalf<T> ? 512 : 768) && run_resident<4>(call, layer, processors)) return true;
  if constexpr (!kIsHalf<T>) {
    // With longer steps, tiles of 16 must nearly fill the GPU.
    const int fewest_blocks = layer.units <= 256 ? 0 : processors.count * 3 / 4;
    if (layer.units <= 512 && run_resident<16>(call, layer, processors, fewest_blocks)) return true;
  }
  const tiled::Problem problem =
      problem_of(Pass::kIsForward, call.input(kWeights).shape(), layer.batch.samples, dtype_of<T>);
  const std::optional<tiled::Tiling> tiling = tiled::choose_tiling(problem, layer.batch.steps, fill_of(layer.batch),
                                                                   processors.count, processors.shared_bytes);
  return tiling && tiled::run(call, problem, *tiling);
}

template <template <class> class Pass>
void run(const KernelCall& call) {
  visit_domain<Domain::real>(call.input(kWeights).dtype(), [&]<class T>(T) {
    const Pass<T> layer(call);
    if constexpr (!std::is_same_v<T, double>) {
      if (run_in_one_launch(call, layer)) return;
    }
    stepwise::run(call, layer);
  });
}

}  // namespace

void forward_on_gpu(const KernelCall& call) { run<ForwardLayer>(call); }
void backward_on_gpu(const KernelCall& call) { run<BackwardLayer>(call); }

std::int64_t gpu_workspace(bool is_forward, const Shape& weights, std::int64_t samples, DType dtype) {
  std::int64_t bytes = 0;
  visit_domain<Domain::real>(
      dtype, [&]<class T>(T) { bytes = Workspace::bytes_for<stepwise::Buffers<T>>(weights, samples); });
  if (dtype == DType::float64 || weights[2] == 0) return bytes;
  return std::max({bytes, Workspace::bytes_for<ResidentBuffers>(),
                   tiled::workspace_bytes(problem_of(is_forward, weights, samples, dtype))});
}

}  // namespace ndrt::detail::rnn
