#include <ndrt/gluon/rnn.h>
#include <ndrt/ops/creation.h>
#include <ndrt/ops/views.h>

#include "gluon/internal/block_state.h"
#include "ops/internal/gates.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

std::int64_t ndrt::detail::RecurrentSizes::rows() const {
  return checked_size({rnn::gate_count(mode), hidden_size});
}

namespace ndrt::gluon::rnn {
namespace {

using detail::BlockState;
using detail::fail;
using detail::parameter_at;
using detail::RecurrentSizes;

// NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor sets it.
const RecurrentSizes& sizes_of(const Layer& layer) { return *BlockState::of(layer).recurrent; }

}  // namespace

Layer::Layer(const char* type_name, RNNMode mode, std::int64_t hidden_size, std::int64_t num_layers,
             const LayerOptions& options, const BlockOptions& block)
    : Block(type_name, block),
      batch_first_(!detail::is_first_choice(type_name, "layout", options.layout, "TNC", "NTC")),
      dropout_(options.dropout) {
  detail::check_size(*this, "hidden_size", hidden_size);
  detail::check_size(*this, "num_layers", num_layers);
  detail::check_size(*this, "input_size", options.input_size, 0);
  detail::check_rate(*this, "dropout", options.dropout);
  BlockState& state = BlockState::of(*this);
  const RecurrentSizes& sizes =
      state.recurrent.emplace(RecurrentSizes{mode, hidden_size, num_layers, options.bidirectional});
  for (std::int64_t layer = 0; layer < num_layers; ++layer) {
    for (const char side : std::string_view("lr", sizes.directions())) {
      const auto add = [&](const char* part, const Shape& shape, const init::Initializer& initializer) {
        detail::add_parameter(*this, fmt::format("{}{}_{}", side, layer, part), shape,
                              {.dtype = options.dtype, .init = initializer});
        state.registered.back().saved_name =
            fmt::format("_unfused.{}.{}{}", layer, sizes.bidirectional ? fmt::format("{}_cell.", side) : "", part);
      };
      add("i2h_weight", {sizes.rows(), layer == 0 ? options.input_size : sizes.directions() * hidden_size},
          options.i2h_weight_initializer);
      add("h2h_weight", {sizes.rows(), hidden_size}, options.h2h_weight_initializer);
      add("i2h_bias", {sizes.rows()}, options.i2h_bias_initializer);
      add("h2h_bias", {sizes.rows()}, options.h2h_bias_initializer);
    }
  }
}

std::vector<Shape> Layer::state_shapes(std::int64_t batch_size) const {
  const RecurrentSizes& sizes = sizes_of(*this);
  const Shape shape{sizes.num_layers * sizes.directions(), batch_size, sizes.hidden_size};
  return sizes.mode == RNNMode::lstm ? std::vector{shape, shape} : std::vector{shape};
}

std::vector<NDArray> Layer::begin_state(std::int64_t batch_size, Context context) const {
  std::vector<NDArray> states;
  for (const Shape& shape : state_shapes(batch_size)) {
    states.push_back(zeros(shape, context, parameter_at(*this, 0).dtype()));
  }
  return states;
}

LayerResult Layer::operator()(const NDArray& x, const std::vector<NDArray>& states,
                              const NDArray& sequence_length) const {
  if (x.ndim() != 3) {
    fail(ErrorKind::value, "{} '{}': expected an input with the three axes {}, got shape {}", type_name(), name(),
         batch_first_ ? "NTC" : "TNC", x.shape());
  }
  if (!states.empty()) {
    const std::vector<Shape> expected = state_shapes(x.shape()[batch_first_ ? 0 : 1]);
    std::vector<Shape> given;
    for (const NDArray& state : states) given.push_back(state.shape());
    if (given != expected) {
      fail(ErrorKind::value, "{} '{}': expected states of shapes [{}], got [{}]", type_name(), name(),
           fmt::join(expected, ", "), fmt::join(given, ", "));
    }
  }
  const RecurrentSizes& sizes = sizes_of(*this);
  const auto data = [&](std::int64_t position) { return parameter_at(*this, position).data(x.context()); };
  std::vector<RNNWeights> weights;
  for (std::int64_t cell = 0; cell < sizes.num_layers * sizes.directions(); ++cell) {
    const std::int64_t first = 4 * cell;
    weights.push_back({cell < sizes.directions()
                           ? detail::data_for_input(*this, parameter_at(*this, first), x, x.shape()[2])
                           : data(first),
                       data(first + 1), data(first + 2), data(first + 3)});
  }
  const auto turned = [&](const NDArray& steps) { return batch_first_ ? swapaxes(steps, 0, 1) : steps; };
  const RecurrentResult result = recurrent(turned(x), weights,
                                           {.mode = sizes.mode,
                                            .bidirectional = sizes.bidirectional,
                                            .dropout = dropout_,
                                            .state = states.empty() ? NDArray() : states[0],
                                            .state_cell = states.size() < 2 ? NDArray() : states[1],
                                            .sequence_length = sequence_length});
  LayerResult returned{turned(result.output), {result.state}};
  if (sizes.mode == RNNMode::lstm) returned.states.push_back(result.state_cell);
  return returned;
}

std::string Layer::describe() const {
  const RecurrentSizes& sizes = sizes_of(*this);
  return fmt::format(
      "{}({}, {}{}{}{})", type_name(),
      detail::describe_mapping(parameter_at(*this, 0).shape()[1], sizes.hidden_size), batch_first_ ? "NTC" : "TNC",
      sizes.num_layers == 1 ? "" : fmt::format(", num_layers={}", sizes.num_layers),
      dropout_ == 0 ? "" : fmt::format(", dropout={}", dropout_), sizes.bidirectional ? ", bidirectional" : "");
}

RNN::RNN(std::int64_t hidden_size, std::int64_t num_layers, std::string_view activation,
         const LayerOptions& options, const BlockOptions& block)
    : Layer("RNN",
            detail::is_first_choice("RNN", "activation", activation, "relu", "tanh") ? RNNMode::rnn_relu
                                                                                     : RNNMode::rnn_tanh,
            hidden_size, num_layers, options, block) {}

}  // namespace ndrt::gluon::rnn
