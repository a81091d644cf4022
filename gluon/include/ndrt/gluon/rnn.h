#pragma once

#include <ndrt/gluon/block.h>
#include <ndrt/ops/rnn.h>

namespace ndrt::gluon::rnn {

struct LayerOptions {
  std::string layout = "TNC";  ///< Or "NTC": the order of time, batch and features in the input and the output.
  double dropout = 0;          ///< Between layers, while training.
  bool bidirectional = false;
  std::int64_t input_size = 0;  ///< 0 takes it from the first input.
  // One that is empty takes the one given to `initialize`.
  init::Initializer i2h_weight_initializer = {};
  init::Initializer h2h_weight_initializer = {};
  init::Initializer i2h_bias_initializer = init::Zero();
  init::Initializer h2h_bias_initializer = init::Zero();
  std::optional<DType> dtype = std::nullopt;  ///< float32, or that of the parameters which it shares.
  // These are for an LSTM, which with a projection or a clip runs step by step.
  std::optional<std::int64_t> projection_size = std::nullopt;  ///< `h2r_weight` takes each h to this size.
  init::Initializer h2r_weight_initializer = {};
  std::optional<double> state_clip_min = std::nullopt;  ///< With state_clip_max, it bounds each c.
  std::optional<double> state_clip_max = std::nullopt;
  bool state_clip_nan = false;  ///< The clip turns a NaN into state_clip_min.
};

struct LayerResult {
  NDArray output;
  std::vector<NDArray> states;  ///< After each sample's last step.
};

/// What RNN, LSTM and GRU have in common. The states are {h}, or {h, c} for an LSTM, and each is
/// (layers * directions, N, hidden_size) in either layout.
class NDRT_API Layer : public LayerBlock {
 public:
  using Block::operator();
  /// Without states it starts from zeros. `sequence_length` is (N,), on the host or the device; past its length, a
  /// sample's output is 0.
  LayerResult operator()(const NDArray& x, const std::vector<NDArray>& states,
                         const NDArray& sequence_length = {}) const;

  std::vector<Shape> state_shapes(std::int64_t batch_size) const;
  /// Zeros, of the parameters' dtype.
  std::vector<NDArray> begin_state(std::int64_t batch_size, Context context = Context::current()) const;

 protected:
  using LayerBlock::LayerBlock;
};

struct NDRT_API RNN : Layer {
  /// `activation` is "relu" or "tanh".
  explicit RNN(std::int64_t hidden_size, std::int64_t num_layers = 1, std::string_view activation = "relu",
               const LayerOptions& options = {}, const BlockOptions& block = {});
};

struct NDRT_API LSTM : Layer {
  explicit LSTM(std::int64_t hidden_size, std::int64_t num_layers = 1, const LayerOptions& options = {},
                const BlockOptions& block = {});
};

struct NDRT_API GRU : Layer {
  explicit GRU(std::int64_t hidden_size, std::int64_t num_layers = 1, const LayerOptions& options = {},
               const BlockOptions& block = {});
};

}  // namespace ndrt::gluon::rnn
