// The records of the recurrent layers.

#include <ndrt/gluon/rnn.h>
#include <ndrt/ops/creation.h>

#include "gluon/rnn/steps.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {

std::int64_t RecurrentSizes::rows() const { return checked_size({rnn::gate_count(mode), hidden_size}); }

std::vector<Shape> RecurrentSizes::state_shapes(std::int64_t batch_size) const {
  const Shape shape{num_layers * directions(), batch_size, hidden_size};
  if (mode != RNNMode::lstm) return {shape};
  return {projection_size == 0 ? shape : Shape{shape[0], batch_size, projection_size}, shape};
}

namespace {

struct Recurrent : gluon::rnn::LayerOptions {
  enum Input { kData, kLengths, kState, kCell };

  RNNMode mode = RNNMode::rnn_relu;  ///< That is an RNN's, whatever its activation.
  std::int64_t hidden_size = 1;
  std::int64_t num_layers = 1;
  std::string activation = "relu";
  bool use_sequence_length = false;

  RecurrentSizes sizes() const {
    return {activation == "tanh" ? RNNMode::rnn_tanh : mode, hidden_size, num_layers, bidirectional,
            projection_size.value_or(0)};
  }
  bool is_stepwise() const { return sizes().projection_size != 0 || state_clip_min || state_clip_max; }

  void declare(Declaration& layer) const {
    if (is_stepwise() && mode != RNNMode::lstm)
      fail(ErrorKind::value, "only an LSTM has a projection_size and clipped states");
    if ((state_clip_min || state_clip_max) &&
        !(state_clip_min && state_clip_max && *state_clip_min <= *state_clip_max))
      fail(ErrorKind::value, "expected both state_clip_min and state_clip_max, and the first no greater");
    check_size("projection_size", sizes().projection_size, 0);
    check_choice("activation", activation, "relu", "tanh");
    check_choice("layout", layout, "TNC", "NTC");
    check_size("hidden_size", hidden_size);
    check_size("num_layers", num_layers);
    check_size("input_size", input_size, 0);
    check_rate("dropout", dropout);
    layer.recurrent = sizes();
    layer.inputs = {{.name = "inputs"},
                    {.name = "sequence_length", .optional = true, .index = true},
                    {.name = "state", .optional = true},
                    {.name = "state_cell", .optional = true}};
    const std::int64_t rows = sizes().rows();
    const std::int64_t outputs = sizes().state_shapes(0)[0][2];
    for (std::int64_t depth = 0; depth < num_layers; ++depth) {
      for (const char side : std::string_view(bidirectional ? "lr" : "l")) {
        const std::string cell = bidirectional ? fmt::format("{}_cell.", side) : "";
        const auto add = [&](const char* part, const Shape& shape, const init::Initializer& initializer) {
          layer.parameters.push_back({.name = fmt::format("{}{}_{}", side, depth, part),
                                      .shape = shape,
                                      .init = initializer,
                                      .dtype = dtype,
                                      .init_option = fmt::format("{}_initializer", part),
                                      .saved_name = fmt::format("_unfused.{}.{}{}", depth, cell, part)});
        };
        add("i2h_weight", {rows, depth == 0 ? input_size : sizes().directions() * outputs}, i2h_weight_initializer);
        add("h2h_weight", {rows, outputs}, h2h_weight_initializer);
        add("i2h_bias", {rows}, i2h_bias_initializer);
        add("h2h_bias", {rows}, h2h_bias_initializer);
        if (sizes().projection_size != 0) add("h2r_weight", {outputs, hidden_size}, h2r_weight_initializer);
      }
    }
  }

  void check(const LayerCall& call) const {
    if (use_sequence_length && !call.input(kLengths).defined())
      fail(ErrorKind::value, "{} was made with use_sequence_length, but got no sequence_length", call.title());
    const Shape& shape = call.shape(kData);
    if (shape.size() != 3) {
      fail(ErrorKind::value, "{}: expected an input with the three axes {}, got shape {}", call.title(), layout,
           shape);
    }
    std::vector<Shape> given;
    for (const Input state : {kState, kCell}) {
      if (call.input(state).defined()) given.push_back(call.shape(state));
    }
    if (const std::int64_t samples = shape[layout.find('N')];
        !given.empty() && given != sizes().state_shapes(samples)) {
      fail(ErrorKind::value, "{}: expected states of shapes [{}], got [{}]", call.title(),
           fmt::join(sizes().state_shapes(samples), ", "), fmt::join(given, ", "));
    }
    call.check_features(0, 1, shape[2]);
  }

  LayerResult forward(const LayerCall& call) const {
    check(call);
    const NDArray data = turned(call.input(kData), layout);
    if (is_stepwise()) {
      const LayerResult result =
          run_lstm_stepwise(call, data, {call.input(kState), call.input(kCell)}, call.input(kLengths), *this);
      return {turned(result.output, layout), result.states};
    }
    std::vector<RNNWeights> weights;
    for (std::size_t i = 0; i < call.declared().parameters.size(); i += 4)
      weights.push_back({call.parameter(i), call.parameter(i + 1), call.parameter(i + 2), call.parameter(i + 3)});
    const RecurrentResult result = recurrent(data, weights,
                                             {.mode = sizes().mode,
                                              .bidirectional = bidirectional,
                                              .dropout = dropout,
                                              .state = call.input(kState),
                                              .state_cell = call.input(kCell),
                                              .sequence_length = call.input(kLengths)});
    LayerResult all{turned(result.output, layout), {result.state}};
    if (mode == RNNMode::lstm) all.states.push_back(result.state_cell);
    return all;
  }

  std::string describe(const Layer& layer) const {
    return fmt::format("{}, {}{}{}{}", layer.describe_mapping(hidden_size), layout,
                       num_layers == 1 ? "" : fmt::format(", num_layers={}", num_layers),
                       dropout == 0 ? "" : fmt::format(", dropout={}", dropout),
                       bidirectional ? ", bidirectional" : "");
  }
};

using Rnn = WithMode<Recurrent, RNNMode::rnn_relu>;
using Lstm = WithMode<Recurrent, RNNMode::lstm>;
using Gru = WithMode<Recurrent, RNNMode::gru>;

/// The fields that all three have, though MXNet gives them in different orders.
template <class R>
struct Fields : InitializerFields<R> {
  static constexpr Field hidden =
      required(field<&R::hidden_size, R>("hidden_size", "The units of each direction."));
  static constexpr Field layers = field<&R::num_layers, R>("num_layers", "How many layers there are.");
  static constexpr Field layout = field<&R::layout, R>("layout", "TNC or NTC, for the input and the output.");
  static constexpr Field dropout = field<&R::dropout, R>("dropout", "Between layers, while training.");
  static constexpr Field both = field<&R::bidirectional, R>("bidirectional", "Each layer also runs backwards.");
  static constexpr Field inputs = field<&R::input_size, R>("input_size", "0 takes it from the first call.");
  static constexpr Field lengths =
      field<&R::use_sequence_length, R>("use_sequence_length", "A call without `sequence_length` is an error.");
};

using R = Fields<Rnn>;
constexpr LayerDef kRnn = layer_record<Rnn>("RNN", "Elman layers. The states are [h].", R::hidden, R::layers,
                                            field<&Rnn::activation, Rnn>("activation", "relu or tanh."), R::layout,
                                            R::dropout, R::both, R::i2h_weight, R::h2h_weight, R::i2h_bias,
                                            R::h2h_bias, R::inputs, kDTypeField<Rnn>, R::lengths);

using L = Fields<Lstm>;
constexpr Field kLstmFields[] = {
    L::hidden,
    L::layers,
    L::layout,
    L::dropout,
    L::both,
    L::inputs,
    L::i2h_weight,
    L::h2h_weight,
    L::i2h_bias,
    L::h2h_bias,
    field<&Lstm::projection_size, Lstm>("projection_size", "If set, `h2r_weight` takes each h to this size."),
    initializer_field<&Lstm::h2r_weight_initializer, Lstm>("h2r_weight_initializer"),
    field<&Lstm::state_clip_min, Lstm>("state_clip_min", "The least that c may be, at each step."),
    field<&Lstm::state_clip_max, Lstm>("state_clip_max", "The most. Give both bounds or neither."),
    field<&Lstm::state_clip_nan, Lstm>("state_clip_nan", "The clip turns a NaN into `state_clip_min`."),
    kDTypeField<Lstm>,
    L::lengths};
constexpr LayerDef kLstm =
    layer_record<Lstm>("LSTM", "LSTM layers, with the gates i, f, g, o. The states are [h, c].", kLstmFields);

using G = Fields<Gru>;
constexpr LayerDef kGru = layer_record<Gru>(
    "GRU", "GRU layers, with the gates r, z, n. The states are [h].", G::hidden, G::layers, G::layout, G::dropout,
    G::both, G::inputs, G::i2h_weight, G::h2h_weight, G::i2h_bias, G::h2h_bias, kDTypeField<Gru>, G::lengths);

Layer layer_of(const Recurrent& layer) {
  if (layer.mode == RNNMode::lstm) return Layer::of(kLstm, Lstm(layer));
  return layer.mode == RNNMode::gru ? Layer::of(kGru, Gru(layer)) : Layer::of(kRnn, Rnn(layer));
}

}  // namespace

Layer fused_layer(RNNMode mode, std::int64_t hidden_size) {
  return layer_of({{}, mode, hidden_size, 1, mode == RNNMode::rnn_tanh ? "tanh" : "relu"});
}

std::vector<const LayerDef*> rnn_records() {
  std::vector<const LayerDef*> records = cell_records();
  records.insert(records.begin(), {&kGru, &kLstm, &kRnn});
  return records;
}

}  // namespace ndrt::detail

namespace ndrt::gluon::rnn {

std::vector<Shape> Layer::state_shapes(std::int64_t batch_size) const {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): each of the three records declares it.
  return layer().declared().recurrent->state_shapes(batch_size);
}

std::vector<NDArray> Layer::begin_state(std::int64_t batch_size, Context context) const {
  std::vector<NDArray> states;
  for (const Shape& shape : state_shapes(batch_size)) states.push_back(zeros(shape, context, parameter(0).dtype()));
  return states;
}

LayerResult Layer::operator()(const NDArray& x, const std::vector<NDArray>& states,
                              const NDArray& sequence_length) const {
  std::vector<NDArray> inputs{x, sequence_length};
  inputs.insert(inputs.end(), states.begin(), states.end());
  return layer().run(inputs);
}

RNN::RNN(std::int64_t hidden_size, std::int64_t num_layers, std::string_view activation,
         const LayerOptions& options, const BlockOptions& block)
    : Layer(detail::layer_of({options, RNNMode::rnn_relu, hidden_size, num_layers, std::string(activation)}),
            block) {}

LSTM::LSTM(std::int64_t hidden_size, std::int64_t num_layers, const LayerOptions& options,
           const BlockOptions& block)
    : Layer(detail::layer_of({options, RNNMode::lstm, hidden_size, num_layers}), block) {}

GRU::GRU(std::int64_t hidden_size, std::int64_t num_layers, const LayerOptions& options, const BlockOptions& block)
    : Layer(detail::layer_of({options, RNNMode::gru, hidden_size, num_layers}), block) {}

}  // namespace ndrt::gluon::rnn
