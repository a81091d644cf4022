#pragma once

// A product and a kernel for each step, for any size and dtype. The state lives in the outputs for the last one.

#include "ops/engine/gemm/gemm.h"
#include "ops/engine/on_gpu.cuh"
#include "ops/rnn/scan.h"

namespace ndrt::detail::rnn::stepwise {

template <class Real>
struct Scratch {
  std::span<std::byte> for_cublas;
  Real* gates;    ///< (D, N, G * H).
  Real* carried;  ///< (D, N, H): the part of h's gradient that passes through the weights.
};

/// One element of the state.
template <class Cell>
struct Place {
  __device__ Place(const Layer<Cell>& layer, std::int64_t index)
      : direction(index / layer.units / layer.batch.samples),
        unit(index % layer.units),
        among_gates((index - unit) * Cell::kGates + unit),
        path(layer.batch.path(index / layer.units % layer.batch.samples, direction == 1)) {}

  std::int64_t direction;
  std::int64_t unit;
  std::int64_t among_gates;
  Path path;
};

/// Step -1 sets the first state.
template <class Cell, class Real>
struct ForwardStep {
  ForwardLayer<Cell> layer;
  const Real* gates;
  std::int64_t step;

  __device__ void operator()(std::int64_t index) const {
    if (step < 0) return layer.end(index, layer.start(index));
    const auto [direction, unit, among_gates, path] = Place<Cell>(layer, index);
    if (step >= path.length) return;
    State<Real> state{layer.end_h[index], layer.end_c[index]};
    const auto saved = layer.cell.forward(
        layer.input_sums(path[step], direction, unit) + layer.input_biases(direction, unit),
        Cell::Gates::load(gates + among_gates, layer.units) + layer.state_biases(direction, unit), state);
    layer.end(index, state);
    if (layer.saved == nullptr) return layer.template write<false>(path[step], direction, unit, state.h, saved);
    layer.template write<true>(path[step], direction, unit, state.h, saved);
  }
};

/// Step -1 only takes in what step 0 passed on.
template <class Cell, class Real>
struct BackwardStep {
  BackwardLayer<Cell> layer;
  Real* gates;
  const Real* carried;
  std::int64_t step;

  __device__ void operator()(std::int64_t index) const {
    const auto [direction, unit, among_gates, path] = Place<Cell>(layer, index);
    State<Real> grad = step + 1 < path.length ? State<Real>{layer.end_h[index] + carried[index], layer.end_c[index]}
                                              : layer.start(index);
    typename Cell::GateGrads grads{};
    if (step >= 0 && step < path.length) {
      grad.h += layer.output_grad(path[step], direction, unit);
      grads = layer.cell.backward(layer.saved_values(path[step], direction, unit), grad);
      layer.write(path[step], direction, unit, grads);
    }
    grads.of_state.store(gates + among_gates, layer.units);
    layer.end(index, grad);
  }
};

template <class Cell>
Matrices per_sample(const Layer<Cell>& layer, void* data, std::int64_t columns) {
  return {data, layer.batch.samples, columns, columns, 1, layer.batch.samples * columns};
}

template <class Cell, class Real>
void run(const KernelCall& call, const ForwardLayer<Cell>& layer, const Scratch<Real>& scratch) {
  const std::int64_t units = layer.units;
  const Gemm product{dtype_of<Real>,
                     layer.directions,
                     per_sample(layer, scratch.gates, layer.width()),
                     per_sample(layer, layer.end_h, units),
                     {const_cast<Real*>(layer.weights), units, layer.width(), 1, units, layer.width() * units}};
  for (std::int64_t step = -1; step < layer.batch.steps; ++step) {
    if (step >= 0) gemm_on_gpu(call, product, scratch.for_cublas);
    OnGpu::for_each(call, call.output(kEndState).size(), ForwardStep<Cell, Real>{layer, scratch.gates, step});
  }
}

template <class Cell, class Real>
void run(const KernelCall& call, const BackwardLayer<Cell>& layer, const Scratch<Real>& scratch) {
  const std::int64_t units = layer.units;
  const Gemm product{dtype_of<Real>,
                     layer.directions,
                     per_sample(layer, scratch.carried, units),
                     per_sample(layer, scratch.gates, layer.width()),
                     {const_cast<Real*>(layer.weights), layer.width(), units, units, 1, layer.width() * units}};
  for (std::int64_t step = layer.batch.steps - 1; step >= -1; --step) {
    OnGpu::for_each(call, call.output(kEndState).size(),
                    BackwardStep<Cell, Real>{layer, scratch.gates, scratch.carried, step});
    if (step >= 0) gemm_on_gpu(call, product, scratch.for_cublas);
  }
}

}  // namespace ndrt::detail::rnn::stepwise
