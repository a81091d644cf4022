// Chooses between the two ways to scan on the GPU.

#include "ops/engine/workspace.h"
#include "ops/rnn/resident_gpu.cuh"
#include "ops/rnn/stepwise_gpu.cuh"
#include "runtime/internal/cuda/faults.h"

namespace ndrt::detail::rnn {
namespace {

constexpr int kMostTeams = 1024;

template <class Real>
struct Buffers {
  Buffers(Workspace& workspace, std::int64_t directions, std::int64_t width, std::int64_t units,
          std::int64_t samples)
      : arrivals(workspace.take<unsigned>(kMostTeams)),
        scratch{{workspace.take<std::byte>(kCublasWorkspace), kCublasWorkspace},
                workspace.take<Real>(directions, samples, width),
                workspace.take<Real>(directions, samples, units)} {}

  unsigned* arrivals;
  stepwise::Scratch<Real> scratch;  ///< The resident kernels exchange states in cuBLAS's part.
};

void check(cudaError_t status) { cuda::check(status, "starting a recurrent layer"); }

/// False if the GPU cannot hold the whole grid, with at most `most_per_processor` blocks on each multiprocessor.
template <int Tile, class Pass>
bool run_resident(const KernelCall& call, const Pass& layer, const Buffers<float>& buffers,
                  int most_per_processor) {
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, call.context().device_id()));
    return value;
  };
  const std::int64_t blocks = ceil_div(layer.units, resident::kUnits);
  const std::int64_t tiles = ceil_div(layer.batch.samples, Tile);
  const std::int64_t teams = tiles * layer.directions;
  const resident::Needs needs = resident::needs<Tile>(layer, blocks * resident::kUnits);
  const int most_shared = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  if (teams > kMostTeams || needs.shared_bytes > most_shared ||
      2 * teams * needs.exchange_floats * std::int64_t{sizeof(float)} > kCublasWorkspace ||
      attribute(cudaDevAttrCooperativeLaunch) == 0) {
    return false;
  }
  const auto* kernel = reinterpret_cast<const void*>(resident::kernel_for<Tile>(layer));
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared));
  int per_processor = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_processor, kernel, resident::kThreads,
                                                      needs.shared_bytes));
  if (blocks * teams > smaller(per_processor, most_per_processor) * attribute(cudaDevAttrMultiProcessorCount)) {
    return false;
  }

  check(cudaMemsetAsync(buffers.arrivals, 0, teams * sizeof(unsigned), call.stream()));
  const void* exchange = buffers.scratch.for_cublas.data();
  const void* arguments[] = {&layer, &buffers.arrivals, &exchange};
  const cudaError_t status =
      cudaLaunchCooperativeKernel(kernel, dim3(blocks, tiles, layer.directions), resident::kThreads,
                                  const_cast<void**>(arguments), needs.shared_bytes, call.stream());
  if (status == cudaSuccess) return true;
  cudaGetLastError();
  // A process may have been given only some of the multiprocessors.
  if (status != cudaErrorCooperativeLaunchTooLarge) throw_launch_error(status);
  return false;
}

template <template <class> class Pass>
void run(const KernelCall& call) {
  visit_cell(call.options<ScanOptions>().mode, call.input(kWeights).dtype(), [&]<class Cell>(const Cell& cell) {
    using Real = typename Cell::Real;
    const Pass<Cell> layer(call, cell);
    Workspace workspace(call.workspace());
    const Buffers<Real> buffers(workspace, layer.directions, layer.width(), layer.units, layer.batch.samples);
    if constexpr (std::is_same_v<Real, float>) {
      if (run_resident<4>(call, layer, buffers, 1) || run_resident<16>(call, layer, buffers, INT_MAX)) return;
    }
    stepwise::run(call, layer, buffers.scratch);
  });
}

}  // namespace

void forward_on_gpu(const KernelCall& call) { run<ForwardLayer>(call); }
void backward_on_gpu(const KernelCall& call) { run<BackwardLayer>(call); }

std::int64_t gpu_workspace(const Shape& weights, std::int64_t samples, DType dtype) {
  return dtype == DType::float64
             ? Workspace::bytes_for<Buffers<double>>(weights[0], weights[1], weights[2], samples)
             : Workspace::bytes_for<Buffers<float>>(weights[0], weights[1], weights[2], samples);
}

}  // namespace ndrt::detail::rnn
