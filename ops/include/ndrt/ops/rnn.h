#pragma once

#include <ndrt/runtime/ndarray.h>

#include <vector>

namespace ndrt {

/// LSTM's gates are in the order i, f, g, o, and GRU's in the order r, z, n.
enum class RNNMode { rnn_relu, rnn_tanh, lstm, gru };

namespace detail::rnn {
int gate_count(RNNMode mode);
}  // namespace detail::rnn

/// One direction of one layer, with G gates, H units and I inputs.
struct RNNWeights {
  NDArray i2h_weight;  ///< (G * H, I).
  NDArray h2h_weight;  ///< (G * H, H).
  NDArray i2h_bias;    ///< (G * H,).
  NDArray h2h_bias;    ///< (G * H,).
};

struct RecurrentOptions {
  RNNMode mode = RNNMode::lstm;
  bool bidirectional = false;
  double dropout = 0;       ///< Between layers, while training.
  NDArray state = {};       ///< (layers * directions, N, H). Without it, zeros.
  NDArray state_cell = {};  ///< The same, for an LSTM.
  /// (N,), on the host or the device. Past its length a sample's output is 0 and its input is ignored.
  NDArray sequence_length = {};
};

struct RecurrentResult {
  NDArray output;      ///< (T, N, directions * H), with the forward half first.
  NDArray state;       ///< Each sample's last.
  NDArray state_cell;  ///< Undefined but for an LSTM.
};

/// Runs recurrent layers over `data`, which is (T, N, I). `weights` has each layer's forward direction, and then
/// its reverse one if there is one.
NDRT_API RecurrentResult recurrent(const NDArray& data, const std::vector<RNNWeights>& weights,
                                   const RecurrentOptions& options = {});

/// Views of MXNet's flat vector, which holds all the weights and then all the biases.
NDRT_API std::vector<RNNWeights> split_rnn_parameters(const NDArray& parameters, RNNMode mode,
                                                      std::int64_t input_size, std::int64_t state_size,
                                                      std::int64_t num_layers, bool bidirectional);

}  // namespace ndrt
