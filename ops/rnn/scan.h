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

/// What forward and backward share. All arrays are dense.
template <class Cell>
struct Layer {
  using Real = typename Cell::Real;

  Layer(const KernelCall& call, const Cell& chosen)
      : cell(chosen),
        batch(call, call.options<ScanOptions>()),
        directions(call.input(kWeights).shape()[0]),
        units(call.input(kWeights).shape()[2]),
        weights(call.input(kWeights).data<Real>()),
        start_h(call.has_input(kState) ? call.input(kState).data<Real>() : nullptr),
        start_c(call.has_input(kCell) ? call.input(kCell).data<Real>() : nullptr),
        end_h(call.output(kEndState).data<Real>()),
        end_c(call.output(kEndCell).data<Real>()) {}

  NDRT_INLINE std::int64_t width() const { return Cell::kGates * units; }
  NDRT_INLINE const Real* weights_of(std::int64_t direction) const { return weights + direction * width() * units; }

  /// Where a row's values for one direction begin, in an array that has `count` for each unit.
  NDRT_INLINE std::int64_t offset(std::int64_t row, std::int64_t direction, int count = 1) const {
    return (row * directions + direction) * count * units;
  }

  NDRT_INLINE std::int64_t state_index(std::int64_t direction, std::int64_t sample, std::int64_t unit) const {
    return (direction * batch.samples + sample) * units + unit;
  }
  NDRT_INLINE State<Real> start(std::int64_t index) const {
    return {start_h == nullptr ? 0 : start_h[index], start_c == nullptr ? 0 : start_c[index]};
  }
  NDRT_INLINE void end(std::int64_t index, const State<Real>& state) const {
    end_h[index] = state.h;
    end_c[index] = state.c;
  }

  Cell cell;
  Samples batch;
  std::int64_t directions;
  std::int64_t units;
  const Real* weights;
  const Real* start_h;
  const Real* start_c;
  Real* end_h;
  Real* end_c;
};

template <class Cell>
struct ForwardLayer : Layer<Cell> {
  using Real = typename Cell::Real;
  using Gates = typename Cell::Gates;

  ForwardLayer(const KernelCall& call, const Cell& chosen)
      : Layer<Cell>(call, chosen),
        projected(call.input(kProjected).data<Real>()),
        biases(call.input(kBiases).data<Real>()),
        output(call.output(kOutput).data<Real>()),
        saved(call.num_outputs() > kToSave ? call.output(kToSave).data<Real>() : nullptr) {}

  NDRT_INLINE Gates input_sums(std::int64_t row, std::int64_t direction, std::int64_t unit) const {
    return Gates::load(projected + this->offset(row, direction, Cell::kGates) + unit, this->units);
  }
  NDRT_INLINE Gates input_biases(std::int64_t direction, std::int64_t unit) const {
    return Gates::load(biases + this->offset(0, direction, Cell::kGates) + unit, this->units);
  }
  NDRT_INLINE Gates state_biases(std::int64_t direction, std::int64_t unit) const {
    return Gates::load(biases + this->offset(1, direction, Cell::kGates) + unit, this->units);
  }

  /// `Saves` says whether `saved` is set.
  template <bool Saves>
  NDRT_INLINE void write(std::int64_t row, std::int64_t direction, std::int64_t unit, Real h,
                         const typename Cell::Saved& values) const {
    output[this->offset(row, direction) + unit] = h;
    if (Saves) values.store(saved + this->offset(row, direction, Cell::kSaved) + unit, this->units);
  }

  const Real* projected;
  const Real* biases;
  Real* output;
  Real* saved;
};

template <class Cell>
struct BackwardLayer : Layer<Cell> {
  using Real = typename Cell::Real;

  BackwardLayer(const KernelCall& call, const Cell& chosen)
      : Layer<Cell>(call, chosen),
        output_grads(call.input(kOutputGrad).data<Real>()),
        saved(call.input(kSavedValues).data<Real>()),
        input_sum_grads(call.output(kInputSumGrads).data<Real>()),
        state_sum_grads(Cell::kSumsDiffer ? call.output(kStateSumGrads).data<Real>() : nullptr) {}

  NDRT_INLINE Real output_grad(std::int64_t row, std::int64_t direction, std::int64_t unit) const {
    return output_grads[this->offset(row, direction) + unit];
  }
  NDRT_INLINE typename Cell::Saved saved_values(std::int64_t row, std::int64_t direction, std::int64_t unit) const {
    return Cell::Saved::load(saved + this->offset(row, direction, Cell::kSaved) + unit, this->units);
  }

  NDRT_INLINE void write(std::int64_t row, std::int64_t direction, std::int64_t unit,
                         const typename Cell::GateGrads& grads) const {
    const std::int64_t first = this->offset(row, direction, Cell::kGates) + unit;
    grads.of_input.store(input_sum_grads + first, this->units);
    if (Cell::kSumsDiffer) grads.of_state.store(state_sum_grads + first, this->units);
  }

  const Real* output_grads;
  const Real* saved;
  Real* input_sum_grads;
  Real* state_sum_grads;
};

// The kernels write no padding.
void forward_on_cpu(const KernelCall& call);
void backward_on_cpu(const KernelCall& call);
void forward_on_gpu(const KernelCall& call);
void backward_on_gpu(const KernelCall& call);

/// For forward and backward alike, from the shape of the weights.
std::int64_t cpu_workspace(const Shape& weights, std::int64_t samples, DType dtype);
std::int64_t gpu_workspace(const Shape& weights, std::int64_t samples, DType dtype);

}  // namespace ndrt::detail::rnn
