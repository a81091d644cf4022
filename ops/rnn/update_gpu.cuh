#pragma once

// What happens to one unit of one sample between two products with the weights, for the scans that keep their
// states in memory. A scan of L steps has the rounds 0 to L. Every round but the first begins with a product, whose
// operand the round before it made: h in forward, and the gates' gradients in backward.

#include "ops/rnn/scan.h"

namespace ndrt::detail::rnn {

struct Round {
  std::int64_t number;
  std::int64_t last;
};

/// What one sample does in one round.
struct Turn {
  template <class Pass>
  static __device__ Turn of(const Path& path, Round round) {
    const std::int64_t step = Pass::kIsForward ? round.number - 1 : round.last - 1 - round.number;
    return {path[step], 0, step >= 0 && step < path.length, step + 1 < path.length};
  }

  std::int64_t row;
  int sample;          ///< Set by the tiled scan.
  bool walks;          ///< Whether it takes a step, at `row`.
  bool has_next_step;  ///< If so, backward's product holds a part of its gradient.
};

template <class Real>
struct UpdatePlace {
  std::int64_t direction;
  std::int64_t unit;
  std::int64_t state_index;
  Turn turn;
  State<Real> state;

  template <class Pass>
  __device__ void load_state(const Pass& layer, Round round, const State<Real>* states) {
    state = round.number == 0 ? layer.start(state_index) : states[state_index];
  }
  template <class Pass>
  __device__ void store_state(const Pass& layer, Round round, State<Real>* states) const {
    if (round.number == round.last) return layer.end(state_index, state);
    states[state_index] = state;
  }
};

/// `load` only starts its loads and `advance` has no branch, so that several updates overlap. `advance` takes the
/// unit's part of the product, and gives its part of the next operand.
template <class Pass, class Cell>
struct Update;

template <class T, class Cell>
struct Update<ForwardLayer<T>, Cell> : UpdatePlace<Compute<T>> {
  using Sums = typename Cell::Gates;
  using Operand = PerUnit<Compute<T>, 1>;

  __device__ void load(const ForwardLayer<T>& layer, const Cell& cell) {
    if (!this->turn.walks) return;
    input_sums = layer.input_sums(cell, this->turn.row, this->direction, this->unit);
    input_biases = layer.input_biases(cell, this->direction, this->unit);
    state_biases = layer.state_biases(cell, this->direction, this->unit);
  }

  __device__ Operand advance(const Cell& cell, const Sums& sums) {
    auto next = this->state;
    saved = cell.forward(input_sums.widened() + input_biases.widened(), sums + state_biases.widened(), next);
    if (this->turn.walks) this->state = next;
    return {{this->state.h}};
  }

  __device__ void store(const ForwardLayer<T>& layer, const Cell&) const {
    if (!this->turn.walks) return;
    layer.write(this->turn.row, this->direction, this->unit, this->state.h, saved, layer.saved != nullptr);
  }

  PerUnit<T, Cell::kGates> input_sums;
  PerUnit<T, Cell::kGates> input_biases;
  PerUnit<T, Cell::kGates> state_biases;
  typename Cell::Saved saved;
};

template <class T, class Cell>
struct Update<BackwardLayer<T>, Cell> : UpdatePlace<Compute<T>> {
  using Sums = PerUnit<Compute<T>, 1>;
  using Operand = typename Cell::Gates;

  __device__ void load(const BackwardLayer<T>& layer, const Cell& cell) {
    if (!this->turn.walks) return;
    saved = layer.saved_values(cell, this->turn.row, this->direction, this->unit);
    output_grad = layer.output_grad(this->turn.row, this->direction, this->unit);
  }

  __device__ Operand advance(const Cell& cell, const Sums& sums) {
    if (this->turn.has_next_step) this->state.h += sums[0];
    auto next = this->state;
    next.h += output_grad;
    grads = cell.backward(saved.widened(), next);
    if (this->turn.walks) this->state = next;
    return grads.of_state;
  }

  __device__ void store(const BackwardLayer<T>& layer, const Cell& cell) const {
    if (this->turn.walks) layer.write(cell, this->turn.row, this->direction, this->unit, grads);
  }

  PerUnit<T, Cell::kSaved> saved;
  T output_grad;
  typename Cell::GateGrads grads;
};

}  // namespace ndrt::detail::rnn
