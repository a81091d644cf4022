#pragma once

// The sequential part of a layer, in both of its D directions: all but the product with the inputs.

#include "ops/rnn/cells.h"
#include "ops/rnn/rows.h"

namespace ndrt::detail::rnn {

struct ScanInputs {
  NDArray projected;  ///< (rows, D * G * H): the inputs times their weights.
  NDArray weights;    ///< (D, G * H, H).
  NDArray biases;     ///< (2 * D * G * H,): those of the inputs, then those of the state.
  NDArray state;      ///< (D, N, H), or undefined for zeros.
  NDArray state_cell;
};

/// The output is (rows, D * H).
RecurrentResult scan(const Batch& batch, RNNMode mode, const ScanInputs& inputs);

struct ScanOptions : BatchSize {
  RNNMode mode = RNNMode::lstm;
};

// The inputs of both kernels, after the batch's. In backward, the states are the last ones' gradients.
enum { kWeights = 2, kState, kCell };
enum { kProjected = kCell + 1, kBiases };
enum { kOutputGrad = kCell + 1, kSavedValues };
// Their outputs. In backward, the states are the first ones' gradients.
enum { kEndState, kEndCell };
enum { kOutput = kEndCell + 1, kToSave };
enum { kInputSumGrads = kEndCell + 1, kStateSumGrads };

/// What forward and backward share. All arrays are dense, and hold T. States and sums are Real.
template <class T>
struct Layer {
  using Stored = T;
  using Real = Compute<T>;

  explicit Layer(const KernelCall& call)
      : mode(call.options<ScanOptions>().mode),
        batch(call, call.options<ScanOptions>()),
        directions(call.input(kWeights).shape()[0]),
        width(call.input(kWeights).shape()[1]),
        units(call.input(kWeights).shape()[2]),
        weights(call.input(kWeights).data<T>()),
        start_h(call.has_input(kState) ? call.input(kState).data<T>() : nullptr),
        start_c(call.has_input(kCell) ? call.input(kCell).data<T>() : nullptr),
        end_h(call.output(kEndState).data<T>()),
        end_c(call.output(kEndCell).data<T>()) {}

  NDRT_INLINE const T* weights_of(std::int64_t direction) const { return weights + direction * width * units; }

  /// Where a row's values for one direction begin, in an array that has `count` for each unit.
  NDRT_INLINE std::int64_t offset(std::int64_t row, std::int64_t direction, int count = 1) const {
    return (row * directions + direction) * count * units;
  }
  template <int Count>
  NDRT_INLINE PerUnit<T, Count> read(const T* array, std::int64_t row, std::int64_t direction,
                                     std::int64_t unit) const {
    return PerUnit<T, Count>::load(array + offset(row, direction, Count) + unit, units);
  }

  NDRT_INLINE std::int64_t state_index(std::int64_t direction, std::int64_t sample, std::int64_t unit) const {
    return (direction * batch.samples + sample) * units + unit;
  }
  NDRT_INLINE State<Real> start(std::int64_t index) const {
    return {start_h == nullptr ? 0 : Real(start_h[index]), start_c == nullptr ? 0 : Real(start_c[index])};
  }
  NDRT_INLINE void end(std::int64_t index, const State<Real>& state) const {
    end_h[index] = static_cast<T>(state.h);
    end_c[index] = static_cast<T>(state.c);
  }

  RNNMode mode;
  Samples batch;
  std::int64_t directions;
  std::int64_t width;  ///< The gates of all units.
  std::int64_t units;
  const T* weights;
  const T* start_h;
  const T* start_c;
  T* end_h;
  T* end_c;
};

template <class T>
struct ForwardLayer : Layer<T> {
  static constexpr bool kIsForward = true;

  explicit ForwardLayer(const KernelCall& call)
      : Layer<T>(call),
        projected(call.input(kProjected).data<T>()),
        biases(call.input(kBiases).data<T>()),
        output(call.output(kOutput).data<T>()),
        saved(call.num_outputs() > kToSave ? call.output(kToSave).data<T>() : nullptr) {}

  template <class Cell>
  NDRT_INLINE auto input_sums(const Cell&, std::int64_t row, std::int64_t direction, std::int64_t unit) const {
    return this->template read<Cell::kGates>(projected, row, direction, unit);
  }
  template <class Cell>
  NDRT_INLINE auto input_biases(const Cell&, std::int64_t direction, std::int64_t unit) const {
    return this->template read<Cell::kGates>(biases, 0, direction, unit);
  }
  template <class Cell>
  NDRT_INLINE auto state_biases(const Cell&, std::int64_t direction, std::int64_t unit) const {
    return this->template read<Cell::kGates>(biases, 1, direction, unit);
  }

  /// `saves` says whether `saved` is set. The host's loops vectorise only if it is a constant.
  template <class Saved>
  NDRT_INLINE void write(std::int64_t row, std::int64_t direction, std::int64_t unit, Compute<T> h,
                         const Saved& values, bool saves) const {
    output[this->offset(row, direction) + unit] = static_cast<T>(h);
    if (saves) values.store(saved + this->offset(row, direction, Saved::kCount) + unit, this->units);
  }

  const T* projected;
  const T* biases;
  T* output;
  T* saved;
};

template <class T>
struct BackwardLayer : Layer<T> {
  static constexpr bool kIsForward = false;

  explicit BackwardLayer(const KernelCall& call)
      : Layer<T>(call),
        output_grads(call.input(kOutputGrad).data<T>()),
        saved(call.input(kSavedValues).data<T>()),
        input_sum_grads(call.output(kInputSumGrads).data<T>()),
        state_sum_grads(call.num_outputs() > kStateSumGrads ? call.output(kStateSumGrads).data<T>() : nullptr) {}

  NDRT_INLINE T output_grad(std::int64_t row, std::int64_t direction, std::int64_t unit) const {
    return output_grads[this->offset(row, direction) + unit];
  }
  template <class Cell>
  NDRT_INLINE auto saved_values(const Cell&, std::int64_t row, std::int64_t direction, std::int64_t unit) const {
    return this->template read<Cell::kSaved>(saved, row, direction, unit);
  }

  template <class Cell>
  NDRT_INLINE void write(const Cell&, std::int64_t row, std::int64_t direction, std::int64_t unit,
                         const typename Cell::GateGrads& grads) const {
    const std::int64_t first = this->offset(row, direction, Cell::kGates) + unit;
    grads.of_input.store(input_sum_grads + first, this->units);
    if (Cell::kSumsDiffer) grads.of_state.store(state_sum_grads + first, this->units);
  }

  const T* output_grads;
  const T* saved;
  T* input_sum_grads;
  T* state_sum_grads;
};

// The kernels write no padding. The CPU's take float32 and float64.
void forward_on_cpu(const KernelCall& call);
void backward_on_cpu(const KernelCall& call);
void forward_on_gpu(const KernelCall& call);
void backward_on_gpu(const KernelCall& call);

// From the shape of the weights.
std::int64_t cpu_workspace(const Shape& weights, std::int64_t samples, DType dtype);
std::int64_t gpu_workspace(bool is_forward, const Shape& weights, std::int64_t samples, DType dtype);

}  // namespace ndrt::detail::rnn
