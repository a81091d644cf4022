#pragma once

// A cell takes one step of a sequence at a time. The layers of rnn.h take a whole sequence.

#include <ndrt/gluon/rnn.h>
#include <ndrt/ops/layers.h>

namespace ndrt::gluon::rnn {

struct UnrollOptions {
  std::vector<NDArray> begin_state = {};  ///< Without it, the cell's `begin_state`.
  std::string layout = "NTC";             ///< Or "TNC", for the input and the output.
  /// (N,), on the host or the device. Past its length a sample's output is 0, and its states stay.
  NDArray valid_length = {};
};

/// To write your own cell, derive from it and override `step` and `state_shapes`.
class NDRT_API RecurrentCell : public Block {
 public:
  using Block::Block;

  LayerResult operator()(const NDArray& x, const std::vector<NDArray>& states) const { return step(x, states); }
  /// `x` is (N, C).
  virtual LayerResult step(const NDArray& x, const std::vector<NDArray>& states) const = 0;
  virtual std::vector<Shape> state_shapes(std::int64_t batch_size) const = 0;

  std::vector<NDArray> begin_state(std::int64_t batch_size, Context context = Context::current()) const {
    return first_states(batch_size, context);
  }
  /// Makes it and its children forget what they keep from step to step, as `unroll` does first.
  virtual void reset() const;
  /// Takes a step for each position on the time axis of `inputs`.
  LayerResult unroll(const NDArray& inputs, const UnrollOptions& options = {}) const;

 protected:
  explicit RecurrentCell(const Block& block) : Block(block) {}

  /// What `begin_state` gives: by default zeros, of its first parameter's dtype.
  virtual std::vector<NDArray> first_states(std::int64_t batch_size, Context context) const;
  /// What `unroll` gives, once it has checked its arguments: by default, from `step`.
  virtual LayerResult run_sequence(const NDArray& inputs, const UnrollOptions& options) const;
};

struct CellOptions {
  ActType activation = ActType::tanh;
  ActType recurrent_activation = ActType::sigmoid;  ///< That of the gates.
  std::int64_t input_size = 0;                      ///< 0 takes it from the first input.
  // One that is empty takes the one given to `initialize`.
  init::Initializer i2h_weight_initializer = {};
  init::Initializer h2h_weight_initializer = {};
  init::Initializer i2h_bias_initializer = init::Zero();
  init::Initializer h2h_bias_initializer = init::Zero();
};

/// What RNNCell, LSTMCell and GRUCell have in common. The states are {h}, or {h, c} for an LSTMCell, and each is
/// (N, hidden_size). With the activations of a fused layer, `unroll` runs that layer's op.
class NDRT_API LayerCell : public RecurrentCell {
 public:
  LayerResult step(const NDArray& x, const std::vector<NDArray>& states) const final;
  std::vector<Shape> state_shapes(std::int64_t batch_size) const final;
  std::string describe() const override;

 protected:
  LayerCell(RNNMode mode, std::int64_t hidden_size, const CellOptions& options, const BlockOptions& block);

  /// Final, since the fused op starts from zeros by itself.
  std::vector<NDArray> first_states(std::int64_t batch_size, Context context) const final;
  LayerResult run_sequence(const NDArray& inputs, const UnrollOptions& options) const override;

 private:
  struct Core;
  explicit LayerCell(std::shared_ptr<const Core> core);

  std::shared_ptr<const Core> core_;
};

struct RNNCell : LayerCell {
  explicit RNNCell(std::int64_t hidden_size, const CellOptions& options = {}, const BlockOptions& block = {})
      : LayerCell(RNNMode::rnn_tanh, hidden_size, options, block) {}
};

struct LSTMCell : LayerCell {
  explicit LSTMCell(std::int64_t hidden_size, const CellOptions& options = {}, const BlockOptions& block = {})
      : LayerCell(RNNMode::lstm, hidden_size, options, block) {}
};

struct GRUCell : LayerCell {
  explicit GRUCell(std::int64_t hidden_size, const CellOptions& options = {}, const BlockOptions& block = {})
      : LayerCell(RNNMode::gru, hidden_size, options, block) {}
};

/// Dropout, with no states. `axes` are those of the array that it is given: a step, or in `unroll` the sequence.
class NDRT_API DropoutCell : public RecurrentCell {
 public:
  explicit DropoutCell(double rate, const Axes& axes = {}, const BlockOptions& block = {});

  LayerResult step(const NDArray& x, const std::vector<NDArray>& states) const override;
  std::vector<Shape> state_shapes(std::int64_t /*batch_size*/) const override { return {}; }
  std::string describe() const override;

 protected:
  LayerResult run_sequence(const NDArray& inputs, const UnrollOptions& options) const override;

 private:
  double rate_;
  Axes axes_;
};

/// A cell that is made of others. Its states are theirs, in order.
class NDRT_API CompositeCell : public RecurrentCell {
 public:
  std::vector<Shape> state_shapes(std::int64_t batch_size) const override;

 protected:
  using RecurrentCell::RecurrentCell;

  std::vector<NDArray> first_states(std::int64_t batch_size, Context context) const override;
  /// The children that are cells.
  std::vector<const RecurrentCell*> cells() const;
  /// Each cell's share of `states`.
  std::vector<std::vector<NDArray>> shares_of(const std::vector<NDArray>& states) const;
};

/// Gives each cell the output of the one before.
class NDRT_API SequentialRNNCell : public CompositeCell {
 public:
  explicit SequentialRNNCell(const BlockOptions& block = {}) : CompositeCell("SequentialRNNCell", block) {}

  template <std::derived_from<RecurrentCell>... Cells>
  void add(const Cells&... added) const {
    (register_child(std::to_string(size()), added), ...);
  }
  std::size_t size() const { return children().size(); }

  LayerResult step(const NDArray& x, const std::vector<NDArray>& states) const override;
  std::string describe() const override;

 protected:
  LayerResult run_sequence(const NDArray& inputs, const UnrollOptions& options) const override;
};

/// Runs one cell forwards and one backwards, and joins their features. It has only `unroll`.
class NDRT_API BidirectionalCell : public CompositeCell {
 public:
  template <std::derived_from<RecurrentCell> Left, std::derived_from<RecurrentCell> Right>
  BidirectionalCell(const Left& l_cell, const Right& r_cell) : CompositeCell("BidirectionalCell", {.prefix = ""}) {
    register_child("l_cell", l_cell);
    register_child("r_cell", r_cell);
  }

  LayerResult step(const NDArray& x, const std::vector<NDArray>& states) const override;
  std::string describe() const override;

 protected:
  LayerResult run_sequence(const NDArray& inputs, const UnrollOptions& options) const override;
};

/// A cell that changes what another does. Derive from it and override `step`.
class NDRT_API ModifierCell : public CompositeCell {
 public:
  const RecurrentCell& base_cell() const { return *cells().front(); }
  std::string describe() const override;

 protected:
  /// Its prefix is that of `base`, and then `alias`.
  template <std::derived_from<RecurrentCell> Base>
  ModifierCell(std::string type_name, const std::string& alias, const Base& base)
      : CompositeCell(std::move(type_name), {.prefix = base.prefix() + alias}) {
    register_child("base_cell", base);
  }
};

/// Adds a cell's input to its output.
class NDRT_API ResidualCell : public ModifierCell {
 public:
  template <std::derived_from<RecurrentCell> Base>
  explicit ResidualCell(const Base& base) : ModifierCell("ResidualCell", "residualcell", base) {}

  LayerResult step(const NDArray& x, const std::vector<NDArray>& states) const override;

 protected:
  LayerResult run_sequence(const NDArray& inputs, const UnrollOptions& options) const override;
};

/// While training, each element of the output and of the states keeps its last value with that probability.
class NDRT_API ZoneoutCell : public ModifierCell {
 public:
  template <std::derived_from<RecurrentCell> Base>
  explicit ZoneoutCell(const Base& base, double zoneout_outputs = 0, double zoneout_states = 0)
      : ModifierCell("ZoneoutCell", "zoneout", base), outputs_(zoneout_outputs), states_(zoneout_states) {
    check_rates();
  }

  LayerResult step(const NDArray& x, const std::vector<NDArray>& states) const override;
  void reset() const override;
  std::string describe() const override;

 private:
  void check_rates() const;

  double outputs_;
  double states_;
  std::shared_ptr<NDArray> last_output_ = std::make_shared<NDArray>();  ///< Copies of the handle share it.
};

}  // namespace ndrt::gluon::rnn
