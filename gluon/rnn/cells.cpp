// The records of the cells that have parameters.

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/views.h>

#include "gluon/rnn/steps.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

/// In the order of ActType.
constexpr const char* kActivations[] = {"relu", "sigmoid", "tanh", "softrelu", "softsign"};

struct Cell : gluon::rnn::CellOptions {
  RNNMode mode = RNNMode::rnn_tanh;  ///< That is an RNNCell's, whatever its activation.
  std::int64_t hidden_size = 1;

  RecurrentSizes sizes() const { return {mode, hidden_size, 1, false}; }

  /// The fused layer that computes the same, if there is one.
  std::optional<RNNMode> fused_mode() const {
    if (mode == RNNMode::rnn_tanh && activation == ActType::relu) return RNNMode::rnn_relu;
    if (activation == ActType::tanh && recurrent_activation == ActType::sigmoid) return mode;
    return std::nullopt;
  }

  void declare(Declaration& layer) const {
    check_size("hidden_size", hidden_size);
    check_size("input_size", input_size, 0);
    if (mode == RNNMode::rnn_tanh && recurrent_activation != ActType::sigmoid)
      fail(ErrorKind::value, "it has no gates, and so no recurrent_activation");
    layer.alias = mode == RNNMode::lstm ? "lstm" : mode == RNNMode::gru ? "gru" : "rnn";
    layer.recurrent = sizes();
    layer.inputs = {{.name = "inputs"}, {.name = "state"}, {.name = "state_cell"}};
    if (mode != RNNMode::lstm) layer.inputs.pop_back();
    const auto add = [&](const char* name, const Shape& shape, const init::Initializer& initializer) {
      layer.parameters.push_back({.name = name, .shape = shape, .init = initializer});
    };
    const std::int64_t rows = sizes().rows();
    add("i2h_weight", {rows, input_size}, i2h_weight_initializer);
    add("h2h_weight", {rows, hidden_size}, h2h_weight_initializer);
    add("i2h_bias", {rows}, i2h_bias_initializer);
    add("h2h_bias", {rows}, h2h_bias_initializer);
  }

  void check(const LayerCall& call) const {
    const Shape& shape = call.shape(0);
    if (shape.empty()) fail(ErrorKind::value, "{}: expected an input of (N, C), got a 0-d one", call.title());
    call.check_features(0, 1, checked_size({shape.begin() + 1, shape.end()}));
    const Shape expected{shape[0], hidden_size};
    for (std::size_t i = 1; i < call.declared().inputs.size(); ++i) {
      if (call.shape(i) == expected) continue;
      fail(ErrorKind::value, "{}: expected states of shape {} for an input of shape {}, got {}", call.title(),
           expected, shape, call.shape(i));
    }
  }

  std::vector<NDArray> new_states(const LayerCall& call, const NDArray& i2h, const NDArray& h2h) const {
    if (mode == RNNMode::rnn_tanh) return {ndrt::activation(i2h + h2h, activation)};
    if (mode == RNNMode::lstm) {
      const LstmGates gates = lstm_gates(i2h + h2h, call.input(2), activation, recurrent_activation);
      return {gates.output * ndrt::activation(gates.cell, activation), gates.cell};
    }
    const std::vector<NDArray> x = split(i2h, 3);
    const std::vector<NDArray> h = split(h2h, 3);
    const NDArray reset = ndrt::activation(x[0] + h[0], recurrent_activation);
    const NDArray update = ndrt::activation(x[1] + h[1], recurrent_activation);
    const NDArray candidate = ndrt::activation(x[2] + reset * h[2], activation);
    return {candidate + update * (call.input(1) - candidate)};
  }

  LayerResult forward(const LayerCall& call) const {
    check(call);
    const auto product = [&](std::size_t i) {
      const NDArray weight = call.parameter(i);
      return fully_connected(call.input(i), weight, call.parameter(i + 2));
    };
    const NDArray i2h = product(0);
    const NDArray h2h = product(1);
    std::vector<NDArray> states = new_states(call, widened(i2h), widened(h2h));
    for (NDArray& state : states) state = with_dtype(state, promote(i2h.dtype(), h2h.dtype()));
    return {states[0], states};
  }

  std::string describe(const Layer& layer) const {
    const std::string mapping = layer.describe_mapping(sizes().rows());
    return mode == RNNMode::rnn_tanh ? mapping + ", " + kActivations[static_cast<int>(activation)] : mapping;
  }
};

using Rnn = WithMode<Cell, RNNMode::rnn_tanh>;
using Lstm = WithMode<Cell, RNNMode::lstm>;
using Gru = WithMode<Cell, RNNMode::gru>;

template <class C>
struct Fields : InitializerFields<C> {
  static constexpr Field hidden = required(field<&C::hidden_size, C>("hidden_size", "The number of units."));
  static constexpr Field inputs = field<&C::input_size, C>("input_size", "0 takes it from the first call.");
  static constexpr Field act = field<&C::activation, C>("activation", "That of the new state.", kActivations);
};

using R = Fields<Rnn>;
constexpr LayerDef kRnnCell =
    layer_record<Rnn>("RNNCell", "One step of an Elman layer. The states are [h].", R::hidden, R::act,
                      R::i2h_weight, R::h2h_weight, R::i2h_bias, R::h2h_bias, R::inputs);

using L = Fields<Lstm>;
constexpr LayerDef kLstmCell =
    layer_record<Lstm>("LSTMCell", "One step of an LSTM, with the gates i, f, g, o. The states are [h, c].",
                       L::hidden, L::i2h_weight, L::h2h_weight, L::i2h_bias, L::h2h_bias, L::inputs, L::act,
                       field<&Lstm::recurrent_activation, Lstm>("recurrent_activation",
                                                                "That of the gates i, f and o.", kActivations));

using G = Fields<Gru>;
constexpr LayerDef kGruCell =
    layer_record<Gru>("GRUCell", "One step of a GRU, with the gates r, z, n. The states are [h].", G::hidden,
                      G::i2h_weight, G::h2h_weight, G::i2h_bias, G::h2h_bias, G::inputs);

Layer layer_of(const Cell& cell) {
  if (cell.mode == RNNMode::lstm) return Layer::of(kLstmCell, Lstm(cell));
  return cell.mode == RNNMode::gru ? Layer::of(kGruCell, Gru(cell)) : Layer::of(kRnnCell, Rnn(cell));
}

}  // namespace

std::vector<const LayerDef*> cell_records() { return {&kGruCell, &kLstmCell, &kRnnCell}; }

}  // namespace ndrt::detail

namespace ndrt::gluon::rnn {

/// A second handle to the cell's block, as a layer.
struct LayerCell::Core : LayerBlock {
  Core(const detail::Cell& cell, const BlockOptions& block)
      : LayerBlock(detail::layer_of(cell), block), sizes(cell.sizes()) {
    const std::optional<RNNMode> mode = cell.fused_mode();
    if (!mode) return;
    fused = detail::fused_layer(*mode, cell.hidden_size);
    detail::NamedParameters own;
    for (const detail::ParameterDef& def : fused->declared().parameters)
      own.emplace_back(def.name, parameter(own.size()));
    fused->bind(type_name(), name(), own);
  }

  using LayerBlock::layer;

  detail::RecurrentSizes sizes;
  std::optional<detail::Layer> fused;  ///< On the same parameters.
};

LayerCell::LayerCell(std::shared_ptr<const Core> core) : RecurrentCell(*core), core_(std::move(core)) {}

LayerCell::LayerCell(RNNMode mode, std::int64_t hidden_size, const CellOptions& options, const BlockOptions& block)
    : LayerCell(std::make_shared<const Core>(detail::Cell{options, mode, hidden_size}, block)) {}

LayerResult LayerCell::step(const NDArray& x, const std::vector<NDArray>& states) const {
  std::vector<NDArray> inputs{x};
  for (const NDArray& state : states) inputs.push_back(state);
  return core_->layer().run(inputs);
}

std::vector<Shape> LayerCell::state_shapes(std::int64_t batch_size) const {
  std::vector<Shape> shapes = core_->sizes.state_shapes(batch_size);
  for (Shape& shape : shapes) shape = {shape[1], shape[2]};
  return shapes;
}

std::string LayerCell::describe() const { return core_->describe(); }

std::vector<NDArray> LayerCell::first_states(std::int64_t batch_size, Context context) const {
  return RecurrentCell::first_states(batch_size, context);
}

LayerResult LayerCell::run_sequence(const NDArray& inputs, const UnrollOptions& options) const {
  const std::optional<detail::Layer>& fused = core_->fused;
  if (!fused || inputs.ndim() != 3) return RecurrentCell::run_sequence(inputs, options);
  std::vector<NDArray> arrays{detail::turned(inputs, options.layout), options.valid_length};
  for (const NDArray& state : options.begin_state) arrays.push_back(expand_dims(state, 0));
  LayerResult result = fused->run(arrays);
  for (NDArray& state : result.states) state = squeeze(state, 0);
  return {detail::turned(result.output, options.layout), result.states};
}

}  // namespace ndrt::gluon::rnn
