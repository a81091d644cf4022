#pragma once

// A whole scan in one launch, with the weights resident in shared memory. A block holds the weights of 16 units. A
// team of blocks holds them all and takes a tile of samples through one direction, with a barrier at each step.

#include "ops/rnn/scan.h"

namespace ndrt::detail::rnn::resident {

inline constexpr int kThreads = 256;
inline constexpr int kWarps = kThreads / 32;
inline constexpr int kUnits = 16;

/// Neighbours in memory that one instruction, or two, can move.
template <int Count>
struct alignas(Count == 1   ? 4
               : Count == 2 ? 8
                            : 16) Floats {
  float at[Count];
};

/// The grid is (blocks of a team, tiles, directions), and all of it must be resident at once.
class Team {
 public:
  __device__ explicit Team(unsigned* arrivals) : arrivals_(arrivals + index()) {}

  static __device__ int index() { return blockIdx.z * gridDim.y + blockIdx.y; }
  /// Rounded up to whole blocks.
  static __device__ int units() { return gridDim.x * kUnits; }

  /// This team's `floats` of `memory`, double-buffered: a step is written while a slower block may still read the
  /// previous step.
  static __device__ float* exchange_buffer(float* memory, std::int64_t step, int floats) {
    return memory + (2 * index() + static_cast<int>(step & 1)) * floats;
  }

  /// Publishes what the block has written.
  __device__ void arrive() {
    __syncthreads();
    if (threadIdx.x == 0) asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(arrivals_) : "memory");
    expected_ += gridDim.x;
  }

  __device__ void wait() const {
    if (threadIdx.x == 0) {
      unsigned seen = 0;
      do {
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(arrivals_) : "memory");
      } while (static_cast<int>(seen - expected_) < 0);
    }
    __syncthreads();
  }

 private:
  unsigned* arrivals_;
  unsigned expected_ = 0;
};

/// The unit and sample whose state a thread keeps, if it keeps one.
template <int Tile>
struct StateOwner {
  template <class Cell>
  __device__ explicit StateOwner(const Layer<Cell>& layer) {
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

template <class Cell>
__device__ float weight_or_zero(const Layer<Cell>& layer, int gate, int own_unit, int column) {
  const int unit = blockIdx.x * kUnits + own_unit;
  if (unit >= layer.units || column >= layer.units) return 0;
  return layer.weights_of(blockIdx.z)[(gate * layer.units + unit) * layer.units + column];
}

/// What a launch needs, for a layer of `units` that are a multiple of kUnits.
struct Needs {
  std::int64_t shared_bytes;
  std::int64_t exchange_floats;
};

template <int Tile, class Cell>
constexpr Needs needs(const ForwardLayer<Cell>&, std::int64_t units) {
  constexpr std::int64_t kGateBytes = sizeof(Floats<Cell::kGates>);
  return {(units + kWarps * Tile) * kUnits * kGateBytes + units * Tile * 4, units * Tile};
}

/// Each warp multiplies a part of h with the weights, and the warps' sums are added in shared memory.
template <int Tile, class Cell>
__global__ void __launch_bounds__(kThreads, 1)
    forward_kernel(const __grid_constant__ ForwardLayer<Cell> layer, unsigned* arrivals, float* exchange) {
  constexpr int kGates = Cell::kGates;
  constexpr int kHalf = Tile / 2;
  using Gates = typename Cell::Gates;
  extern __shared__ float4 shared[];
  const int units = Team::units();
  float4* h = shared;                                                       // [units][Tile]
  auto* weights = reinterpret_cast<Floats<kGates>*>(h + units * Tile / 4);  // [units][kUnits]
  Floats<kGates>* sums = weights + units * kUnits;                          // [kWarps][Tile][kUnits]
  for (int i = threadIdx.x; i < units * kUnits; i += kThreads) {
    for (int gate = 0; gate < kGates; ++gate)
      weights[i].at[gate] = weight_or_zero(layer, gate, i % kUnits, i / kUnits);
  }

  Team team(arrivals);
  const StateOwner<Tile> owner(layer);
  State<float> state{};
  Gates input_biases{};
  Gates state_biases{};
  if (owner.is_active) {
    state = layer.start(owner.state_index);
    input_biases = layer.input_biases(owner.direction, owner.unit);
    state_biases = layer.state_biases(owner.direction, owner.unit);
  }
  const auto publish = [&](std::int64_t step) {
    if (owner.exists())
      __stcg(Team::exchange_buffer(exchange, step, units * Tile) + owner.unit * Tile + owner.slot, state.h);
    team.arrive();
  };
  publish(0);

  const int warp = threadIdx.x / 32;
  const int lane_unit = threadIdx.x % 32 / 2;
  const int lane_half = threadIdx.x % 2;
  for (std::int64_t step = 0; step < owner.tile_steps; ++step) {
    const bool walks = step < owner.path.length;
    const Gates input_sums = walks ? layer.input_sums(owner.path[step], owner.direction, owner.unit) : Gates{};
    team.wait();
    const auto* published = reinterpret_cast<const float4*>(Team::exchange_buffer(exchange, step, units * Tile));
    for (int first = threadIdx.x; first < units * Tile / 4; first += kHalf * kThreads) {
      float4 values[kHalf];
#pragma unroll
      for (int i = 0; i < kHalf; ++i) {
        if (first + i * kThreads < units * Tile / 4) values[i] = __ldcg(published + first + i * kThreads);
      }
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
      saved = layer.cell.forward(input_sums + input_biases, state_sums, state);
    }
    publish(step + 1);
    // These stores come after the barrier's arrival, which would otherwise wait for them.
    if (walks && layer.saved != nullptr) {
      layer.template write<true>(owner.path[step], owner.direction, owner.unit, state.h, saved);
    } else if (walks) {
      layer.template write<false>(owner.path[step], owner.direction, owner.unit, state.h, saved);
    }
  }
  if (owner.is_active) layer.end(owner.state_index, state);
}

template <int Tile, class Cell>
constexpr Needs needs(const BackwardLayer<Cell>&, std::int64_t units) {
  return {Cell::kGates * kUnits * (units + Tile) * 4, units / kUnits * Tile * units};
}

/// A block multiplies its own gates' gradients with its weights, which gives every unit a part of h's gradient.
/// That moves a quarter of the bytes that sharing an LSTM's gates would.
template <int Tile, class Cell>
__global__ void __launch_bounds__(kThreads, 1)
    backward_kernel(const __grid_constant__ BackwardLayer<Cell> layer, unsigned* arrivals, float* exchange) {
  constexpr int kRows = Cell::kGates * kUnits;
  constexpr int kHalf = Tile / 2;
  constexpr int kInFlight = 2 * Tile;
  extern __shared__ float4 shared[];
  const int units = Team::units();
  auto* gates = reinterpret_cast<float*>(shared);  // [kRows][Tile]
  float* weights = gates + kRows * Tile;           // [kRows][units]
  for (int i = threadIdx.x; i < kRows * units; i += kThreads) {
    weights[i] = weight_or_zero(layer, i / units / kUnits, i / units % kUnits, i % units);
  }

  Team team(arrivals);
  const StateOwner<Tile> owner(layer);
  State<float> grad = owner.is_active ? layer.start(owner.state_index) : State<float>{};
  typename Cell::Saved saved{};
  float output_grad = 0;
  const auto fetch = [&](std::int64_t step) {
    if (step < 0 || step >= owner.path.length) return;
    saved = layer.saved_values(owner.path[step], owner.direction, owner.unit);
    output_grad = layer.output_grad(owner.path[step], owner.direction, owner.unit);
  };
  fetch(owner.tile_steps - 1);

  const int blocks = gridDim.x;
  const int lane_half = threadIdx.x % 2;
  for (std::int64_t step = owner.tile_steps - 1; step >= 0; --step) {
    const bool walks = step < owner.path.length;
    typename Cell::GateGrads grads{};
    if (walks) {
      grad.h += output_grad;
      grads = layer.cell.backward(saved, grad);
    }
    if (owner.exists()) grads.of_state.store(gates + owner.own_unit * Tile + owner.slot, kUnits * Tile);
    __syncthreads();

    float* parts = Team::exchange_buffer(exchange, step, blocks * Tile * units);  // [blocks][Tile][units]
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
      for (int i = 0; i < kHalf; ++i) {
        const float(&part)[4] = partial[i].at;
        __stcg(reinterpret_cast<float4*>(parts + (blockIdx.x * Tile + lane_half * kHalf + i) * units + column),
               make_float4(part[0], part[1], part[2], part[3]));
      }
    }
    team.arrive();
    if (walks) layer.write(owner.path[step], owner.direction, owner.unit, grads);
    fetch(step - 1);
    team.wait();

    for (int first = 0; walks && first < blocks; first += kInFlight) {
      float values[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        values[i] = first + i < blocks ? __ldcg(parts + ((first + i) * Tile + owner.slot) * units + owner.unit) : 0;
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) grad.h += values[i];
    }
  }
  if (owner.is_active) layer.end(owner.state_index, grad);
}

template <int Tile, class Cell>
auto* kernel_for(const ForwardLayer<Cell>&) {
  return forward_kernel<Tile, Cell>;
}

template <int Tile, class Cell>
auto* kernel_for(const BackwardLayer<Cell>&) {
  return backward_kernel<Tile, Cell>;
}

}  // namespace ndrt::detail::rnn::resident
