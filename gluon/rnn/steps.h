#pragma once

// What the cells and the fused layers share.

#include <ndrt/gluon/rnn_cell.h>

#include <functional>

#include "gluon/internal/layer.h"

namespace ndrt::detail {

using StepFunction = std::function<LayerResult(const NDArray& x, const std::vector<NDArray>& states)>;

/// Calls `step` along the first axis of `inputs`. Past its length, a sample's input is ignored and its output is 0.
LayerResult take_steps(const NDArray& inputs, std::vector<NDArray> states, const NDArray& lengths,
                       const StepFunction& step);

struct LstmGates {
  NDArray cell;    ///< The new cell state.
  NDArray output;  ///< The output gate.
};

/// `sums` is (N, 4 H), and `cell` is (N, H).
LstmGates lstm_gates(const NDArray& sums, const NDArray& cell, ActType candidate = ActType::tanh,
                     ActType gate = ActType::sigmoid);

/// What a fused LSTM's op lacks, step by step: a projection and clipped states. `data` is (T, N, C), and `states`
/// has two arrays, which may be undefined. `call` has the parameters.
LayerResult run_lstm_stepwise(const LayerCall& call, const NDArray& data, const std::vector<NDArray>& states,
                              const NDArray& lengths, const gluon::rnn::LayerOptions& options);

/// One fused layer in the layout TNC.
Layer fused_layer(RNNMode mode, std::int64_t hidden_size);

std::vector<const LayerDef*> cell_records();

/// From a layout to TNC, or back.
NDArray turned(const NDArray& steps, std::string_view layout);

/// Each record needs a type of its own, whose default says which kind of layer it is.
template <class Options, RNNMode Mode>
struct WithMode : Options {
  WithMode() { this->mode = Mode; }
  explicit WithMode(const Options& options) : Options(options) {}
};

template <class Options>
struct InitializerFields {
  static constexpr Field i2h_weight =
      initializer_field<&Options::i2h_weight_initializer, Options>("i2h_weight_initializer");
  static constexpr Field h2h_weight =
      initializer_field<&Options::h2h_weight_initializer, Options>("h2h_weight_initializer");
  static constexpr Field i2h_bias =
      initializer_field<&Options::i2h_bias_initializer, Options>("i2h_bias_initializer");
  static constexpr Field h2h_bias =
      initializer_field<&Options::h2h_bias_initializer, Options>("h2h_bias_initializer");
};

}  // namespace ndrt::detail
