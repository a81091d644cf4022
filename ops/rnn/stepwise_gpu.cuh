#pragma once

// A product of cuBLAS and a kernel for each step, for any size and dtype.

#include <ndrt/runtime/launch.cuh>

#include "ops/engine/gemm/gemm.h"
#include "ops/engine/workspace.h"
#include "ops/rnn/update_gpu.cuh"

namespace ndrt::detail::rnn::stepwise {

inline constexpr int kUnits = 64;
inline constexpr int kSamples = 4;

/// Backward has a product for each gate, and adds them up: one that long and narrow would leave most of a GPU idle.
template <class T>
struct Buffers {
  Buffers(Workspace& workspace, const Shape& weights, std::int64_t samples)
      : for_cublas(workspace.take<std::byte>(kCublasWorkspace)),
        states(workspace.take<State<Compute<T>>>(weights[0], samples, weights[2])),
        operand(workspace.take<T>(weights[0], samples, weights[1])),
        sums(workspace.take<T>(weights[0], samples, weights[1])) {}

  std::byte* for_cublas;
  State<Compute<T>>* states;
  T* operand;  ///< (D, N, H) in forward, and (D, G, N, H) in backward.
  T* sums;     ///< (D, N, G * H) in forward, and (D, G, N, H) in backward.
};

/// The grid is (samples, units, directions).
template <class Pass, class T = typename Pass::Stored>
__global__ void __launch_bounds__(kUnits* kSamples)
    update_kernel(const __grid_constant__ Pass layer, const __grid_constant__ Buffers<T> buffers, Round round) {
  const std::int64_t direction = blockIdx.z;
  const std::int64_t sample = std::int64_t{blockIdx.x} * kSamples + threadIdx.y;
  const std::int64_t unit = std::int64_t{blockIdx.y} * kUnits + threadIdx.x;
  if (sample >= layer.batch.samples || unit >= layer.units) return;
  const std::int64_t plane = layer.batch.samples * layer.units;
  const std::int64_t in_plane = sample * layer.units + unit;
  const Turn turn = Turn::of<Pass>(layer.batch.path(sample, direction == 1), round);
  visit_cell<Compute<T>>(layer.mode, [&]<class Cell>(const Cell& cell) {
    using Step = Update<Pass, Cell>;
    Step update{{direction, unit, direction * plane + in_plane, turn}};
    update.load_state(layer, round, buffers.states);
    update.load(layer, cell);
    typename Step::Sums sums{};
    if (round.number > 0) {
      const T* all = buffers.sums + direction * Cell::kGates * plane;
      if constexpr (Pass::kIsForward) {
        sums = PerUnit<T, Cell::kGates>::load(all + sample * layer.width + unit, layer.units).widened();
      } else {
        for (int gate = 0; gate < Cell::kGates; ++gate) sums.at[0] += all[gate * plane + in_plane];
      }
    }
    update.advance(cell, sums).store(buffers.operand + direction * Step::Operand::kCount * plane + in_plane, plane);
    update.store_state(layer, round, buffers.states);
    update.store(layer, cell);
  });
}

template <class Pass, class T = typename Pass::Stored>
void run(const KernelCall& call, const Pass& layer) {
  Workspace workspace(call.workspace());
  const std::int64_t samples = layer.batch.samples;
  const Buffers<T> buffers(workspace, call.input(kWeights).shape(), samples);
  const std::int64_t units = layer.units;
  const auto dense = [](const T* data, std::int64_t rows, std::int64_t columns) {
    return Matrices{const_cast<T*>(data), rows, columns, columns, 1, rows * columns};
  };
  const Matrices operand = dense(buffers.operand, samples, units);
  const Gemm product =
      Pass::kIsForward
          ? Gemm{dtype_of<T>, layer.directions, dense(buffers.sums, samples, layer.width), operand,
                 Matrices{const_cast<T*>(layer.weights), units, layer.width, 1, units, layer.width * units}}
          : Gemm{dtype_of<T>, layer.directions * layer.width / units, dense(buffers.sums, samples, units), operand,
                 dense(layer.weights, units, units)};
  const dim3 grid(ceil_div(samples, kSamples), ceil_div(units, kUnits), layer.directions);
  for (Round round{0, layer.batch.steps}; round.number <= round.last; ++round.number) {
    if (round.number > 0) gemm_on_gpu(call, product, {buffers.for_cublas, kCublasWorkspace});
    launch(update_kernel<Pass>, {grid, {kUnits, kSamples}}, call.stream(), layer, buffers, round);
  }
}

}  // namespace ndrt::detail::rnn::stepwise
