#pragma once

// A whole scan in one launch for small layers, whose steps take as long as their latencies. A block holds the
// weights of 16 units in shared memory, as float32, and their states in registers. A team of blocks holds them all
// and takes a tile of samples through one direction, with a barrier at each step.

#include "ops/rnn/exchange.cuh"
#include "ops/rnn/scan.h"

namespace ndrt::detail::rnn::resident {

inline constexpr int kThreads = 256;
inline constexpr int kWarps = kThreads / 32;
inline constexpr int kUnits = 16;

/// Small tiles exchange so few floats that only the latency matters.
template <int Tile>
inline constexpr bool kIsTagged = Tile == 4;

/// The unit and sample whose state a thread keeps, if it keeps one.
template <int Tile>
struct StateOwner {
  template <class T>
  __device__ explicit StateOwner(const Layer<T>& layer) {
    const std::int64_t first = std::int64_t{blockIdx.y} * Tile;
    is_active = exists() && first + slot < layer.batch.samples && unit < layer.units;
    if (is_active) path = layer.batch.path(first + slot, direction == 1);
    state_index = layer.state_index(direction, first + slot, unit);
    for (std::int64_t sample = first; sample < smaller(first + Tile, layer.batch.samples); ++sample) {
      tile_steps = larger(tile_steps, layer.batch.path(sample).length);
    }
  }

  __device__ bool exists() const { return slot < Tile; }

  int direction = blockIdx.z;
  int slot = threadIdx.x / kUnits;
  int own_unit = threadIdx.x % kUnits;
  int unit = blockIdx.x * kUnits + own_unit;
  bool is_active;
  Path path;
  std::int64_t state_index;
  std::int64_t tile_steps = 0;
};

template <class T>
__device__ float weight_or_zero(const Layer<T>& layer, int gate, int own_unit, int column) {
  const int unit = blockIdx.x * kUnits + own_unit;
  if (unit >= layer.units || column >= layer.units) return 0;
  return layer.weights_of(blockIdx.z)[(gate * layer.units + unit) * layer.units + column];
}

/// What a launch needs, for a layer of `units` that are a multiple of kUnits.
struct Needs {
  std::int64_t shared_bytes;
  std::int64_t exchange_floats;
};

template <int Tile, class Cell, class T>
constexpr Needs needs(const ForwardLayer<T>&, std::int64_t units) {
  constexpr std::int64_t kGateBytes = sizeof(Floats<Cell::kGates>);
  return {(units + kWarps * Tile) * kUnits * kGateBytes + units * Tile * 4, units * Tile};
}

/// Each warp multiplies a part of h with the weights, and the warps' sums are added in shared memory.
template <int Tile, class Cell, class T>
__global__ void __launch_bounds__(kThreads, 1)
    forward_kernel(const __grid_constant__ ForwardLayer<T> layer, Cell cell, unsigned* arrivals, void* memory) {
  constexpr int kGates = Cell::kGates;
  constexpr int kHalf = Tile / 2;
  using Gates = typename Cell::Gates;
  extern __shared__ float4 shared[];
  const int units = gridDim.x * kUnits;
  auto* h = reinterpret_cast<Floats<4>*>(shared);                           // [units][Tile]
  auto* weights = reinterpret_cast<Floats<kGates>*>(h + units * Tile / 4);  // [units][kUnits]
  Floats<kGates>* sums = weights + units * kUnits;                          // [kWarps][Tile][kUnits]
  for (int i = threadIdx.x; i < units * kUnits; i += kThreads) {
    for (int gate = 0; gate < kGates; ++gate)
      weights[i].at[gate] = weight_or_zero(layer, gate, i % kUnits, i / kUnits);
  }

  Exchange<kIsTagged<Tile>> exchange(arrivals, memory, units * Tile);
  const StateOwner<Tile> owner(layer);
  State<float> state{};
  Gates input_biases{};
  Gates state_biases{};
  if (owner.is_active) {
    state = layer.start(owner.state_index);
    input_biases = layer.input_biases(cell, owner.direction, owner.unit).widened();
    state_biases = layer.state_biases(cell, owner.direction, owner.unit).widened();
  }
  const auto publish = [&] {
    if (owner.exists()) exchange.put(owner.unit * Tile + owner.slot, Floats<1>{{state.h}});
    exchange.arrive();
  };
  publish();

  const int warp = threadIdx.x / 32;
  const int lane_unit = threadIdx.x % 32 / 2;
  const int lane_half = threadIdx.x % 2;
  for (std::int64_t step = 0; step < owner.tile_steps; ++step) {
    const bool walks = step < owner.path.length;
    PerUnit<T, kGates> input_sums{};
    if (walks) input_sums = layer.input_sums(cell, owner.path[step], owner.direction, owner.unit);
    exchange.wait();
    for (int first = threadIdx.x; first < units * Tile / 4; first += kHalf * kThreads) {
      Floats<4> values[kHalf];
      exchange.get(values, first * 4, kThreads * 4, units * Tile);
#pragma unroll
      for (int i = 0; i < kHalf; ++i) {
        if (first + i * kThreads < units * Tile / 4) h[first + i * kThreads] = values[i];
      }
    }
    __syncthreads();

    Floats<kGates> partial[kHalf] = {};
#pragma unroll 8
    for (int column = warp; column < units; column += kWarps) {
      const Floats<kGates> factors = weights[column * kUnits + lane_unit];
      const Floats<kHalf> values = reinterpret_cast<const Floats<kHalf>*>(h)[2 * column + lane_half];
#pragma unroll
      for (int i = 0; i < kHalf * kGates; ++i)
        partial[i / kGates].at[i % kGates] += factors.at[i % kGates] * values.at[i / kGates];
    }
#pragma unroll
    for (int i = 0; i < kHalf; ++i) sums[(warp * Tile + lane_half * kHalf + i) * kUnits + lane_unit] = partial[i];
    __syncthreads();

    typename Cell::Saved saved;
    if (walks) {
      Gates state_sums = state_biases;
#pragma unroll
      for (int from = 0; from < kWarps; ++from) {
        const Floats<kGates> part = sums[from * Tile * kUnits + threadIdx.x];
        state_sums = state_sums + Gates::load(part.at, 1);
      }
      saved = cell.forward(input_sums.widened() + input_biases, state_sums, state);
    }
    publish();
    // These stores come after the barrier's arrival, which would otherwise wait for them.
    if (walks) layer.write(owner.path[step], owner.direction, owner.unit, state.h, saved, layer.saved != nullptr);
  }
  if (owner.is_active) layer.end(owner.state_index, state);
}

template <int Tile, class Cell, class T>
constexpr Needs needs(const BackwardLayer<T>&, std::int64_t units) {
  return {Cell::kGates * kUnits * (units + Tile) * 4, units / kUnits * Tile * units};
}

/// A block multiplies its own gates' gradients with its weights, which gives every unit a part of h's gradient.
/// That moves a quarter of the bytes that sharing an LSTM's gates would.
template <int Tile, class Cell, class T>
__global__ void __launch_bounds__(kThreads, 2)
    backward_kernel(const __grid_constant__ BackwardLayer<T> layer, Cell cell, unsigned* arrivals, void* memory) {
  constexpr int kRows = Cell::kGates * kUnits;
  constexpr int kHalf = Tile / 2;
  constexpr int kInFlight = Tile == 4 ? 16 : 32;
  extern __shared__ float4 shared[];
  const int units = gridDim.x * kUnits;
  auto* gates = reinterpret_cast<float*>(shared);  // [kRows][Tile]
  float* weights = gates + kRows * Tile;           // [kRows][units]
  for (int i = threadIdx.x; i < kRows * units; i += kThreads) {
    weights[i] = weight_or_zero(layer, i / units / kUnits, i / units % kUnits, i % units);
  }

  const int blocks = gridDim.x;
  Exchange<kIsTagged<Tile>> exchange(arrivals, memory, blocks * Tile * units);  // [blocks][Tile][units]
  const StateOwner<Tile> owner(layer);
  State<float> grad = owner.is_active ? layer.start(owner.state_index) : State<float>{};
  PerUnit<T, Cell::kSaved> saved{};
  T output_grad{};
  const auto fetch = [&](std::int64_t step) {
    if (step < 0 || step >= owner.path.length) return;
    saved = layer.saved_values(cell, owner.path[step], owner.direction, owner.unit);
    output_grad = layer.output_grad(owner.path[step], owner.direction, owner.unit);
  };
  fetch(owner.tile_steps - 1);

  const int lane_half = threadIdx.x % 2;
  for (std::int64_t step = owner.tile_steps - 1; step >= 0; --step) {
    const bool walks = step < owner.path.length;
    typename Cell::GateGrads grads{};
    if (walks) {
      grad.h += output_grad;
      grads = cell.backward(saved.widened(), grad);
    }
    if (owner.exists()) grads.of_state.store(gates + owner.own_unit * Tile + owner.slot, kUnits * Tile);
    __syncthreads();

    for (int column = threadIdx.x / 2 * 4; column < units; column += 2 * kThreads) {
      Floats<4> partial[kHalf] = {};
#pragma unroll 16
      for (int row = 0; row < kRows; ++row) {
        const Floats<4> factors = *reinterpret_cast<const Floats<4>*>(weights + row * units + column);
        const Floats<kHalf> values = reinterpret_cast<const Floats<kHalf>*>(gates)[2 * row + lane_half];
#pragma unroll
        for (int i = 0; i < kHalf * 4; ++i) partial[i / 4].at[i % 4] += factors.at[i % 4] * values.at[i / 4];
      }
#pragma unroll
      for (int i = 0; i < kHalf; ++i)
        exchange.put((blockIdx.x * Tile + lane_half * kHalf + i) * units + column, partial[i]);
    }
    exchange.arrive();
    if (walks) layer.write(cell, owner.path[step], owner.direction, owner.unit, grads);
    fetch(step - 1);
    exchange.wait();

    for (int first = 0; walks && first < blocks; first += kInFlight) {
      Floats<1> values[kInFlight];
      exchange.get(values, (first * Tile + owner.slot) * units + owner.unit, Tile * units, blocks * Tile * units);
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) grad.h += values[i].at[0];
    }
  }
  if (owner.is_active) layer.end(owner.state_index, grad);
}

template <int Tile, class Cell, class T>
auto* kernel_for(const ForwardLayer<T>&) {
  return forward_kernel<Tile, Cell, T>;
}

template <int Tile, class Cell, class T>
auto* kernel_for(const BackwardLayer<T>&) {
  return backward_kernel<Tile, Cell, T>;
}

}  // namespace ndrt::detail::rnn::resident
