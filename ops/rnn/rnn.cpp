// A stack of layers. Each is one product over all steps, and then a scan.

#include <ndrt/ops/joining.h>
#include <ndrt/ops/layers.h>
#include <ndrt/ops/matmul.h>
#include <ndrt/ops/views.h>

#include "ops/core/families.h"
#include "ops/indexing/length_checks.h"
#include "ops/internal/contexts.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "ops/rnn/scan.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail::rnn {

int gate_count(RNNMode mode) {
  return visit_cell<float>(mode, []<class Cell>(Cell) { return Cell::kGates; });
}

namespace {

constexpr std::pair<const char*, NDArray RNNWeights::*> kParts[] = {{"i2h_weight", &RNNWeights::i2h_weight},
                                                                    {"h2h_weight", &RNNWeights::h2h_weight},
                                                                    {"i2h_bias", &RNNWeights::i2h_bias},
                                                                    {"h2h_bias", &RNNWeights::h2h_bias}};

/// In the order of kParts.
std::array<Shape, 4> part_shapes(RNNMode mode, std::int64_t inputs, std::int64_t units) {
  const std::int64_t width = gate_count(mode) * units;
  return {Shape{width, inputs}, Shape{width, units}, Shape{width}, Shape{width}};
}

void check_data(const NDArray& data) {
  if (data.ndim() != 3)
    fail(ErrorKind::value, "expected data of (steps, samples, inputs), got shape {}", data.shape());
}

NDArray join(const std::vector<NDArray>& parts) { return parts.size() == 1 ? parts[0] : concat(parts, 0); }

class Stack {
 public:
  Stack(const NDArray& data, const std::vector<RNNWeights>& weights, const RecurrentOptions& options)
      : data_(data),
        weights_(weights),
        options_(options),
        directions_(options.bidirectional ? 2 : 1),
        dtype_(data.dtype()) {
    check_data(data);
    admit(data, "data", data.shape());
    if (!(options.dropout >= 0 && options.dropout <= 1)) {
      fail(ErrorKind::value, "expected a dropout from 0 to 1, got {}", options.dropout);
    }
    if (weights.empty() || std::ssize(weights) % directions_ != 0) {
      fail(ErrorKind::value, "expected weights for {} of each layer, got {} sets",
           options.bidirectional ? "both directions" : "the one direction", weights.size());
    }
    const NDArray& square = weights[0].h2h_weight;
    units_ = square.ndim() == 0 ? 0 : square.shape().back();
    if (units_ < 0)
      fail(ErrorKind::deferred, "the last extent of l0_h2h_weight, which gives the units, is not known");
    for (std::int64_t i = 0; i < std::ssize(weights); ++i) {
      const auto shapes =
          part_shapes(options.mode, i < directions_ ? data.shape()[2] : directions_ * units_, units_);
      for (std::size_t part = 0; part < shapes.size(); ++part) {
        admit(weights[i].*kParts[part].second, kParts[part].first, shapes[part], i);
      }
    }
    if (options.state_cell.defined() && options.mode != RNNMode::lstm) {
      fail(ErrorKind::value, "only an LSTM has a state_cell");
    }
    const Shape states{std::ssize(weights), data.shape()[1], units_};
    if (options.state.defined()) admit(options.state, "state", states);
    if (options.state_cell.defined()) admit(options.state_cell, "state_cell", states);
  }

  std::vector<NDArray> run(bool with_states) const {
    const Batch batch = Batch::of(data_, options_.sequence_length);
    NDArray rows = batch.to_rows(computed(data_));
    std::vector<NDArray> states;
    std::vector<NDArray> cells;
    for (std::int64_t first = 0; first < std::ssize(weights_); first += directions_) {
      const RecurrentResult layer =
          scan(batch, options_.mode, layer_inputs(first == 0 ? rows : dropout(rows, options_.dropout), first));
      rows = layer.output;
      states.push_back(layer.state);
      cells.push_back(layer.state_cell);
    }
    std::vector<NDArray> results{batch.from_rows(rows)};
    if (with_states) results.push_back(join(states));
    if (with_states && options_.mode == RNNMode::lstm) results.push_back(join(cells));
    for (NDArray& result : results) result = with_dtype(result, dtype_);
    return results;
  }

 private:
  /// For a weight or a bias, `set` is the position of its RNNWeights.
  void admit(const NDArray& array, const char* role, const Shape& shape, std::int64_t set = -1) {
    const auto name = [&] {
      return set < 0 ? role : fmt::format("{}{}_{}", set % directions_ == 0 ? 'l' : 'r', set / directions_, role);
    };
    if (!is_floating(array.dtype())) fail(ErrorKind::type, "expected floating {}, got {}", name(), array.dtype());
    if (!match_shape(array, shape)) {
      fail(ErrorKind::value, "expected {} of shape {} for data of shape {}, got {}", name(), shape, data_.shape(),
           array.shape());
    }
    if (!can_mix(array.context(), data_.context())) {
      fail(ErrorKind::value, "'data' is on {} but '{}' is on {}; move one with as_in_context", data_.context(),
           name(), array.context());
    }
    dtype_ = promote(dtype_, array.dtype());
  }

  /// A GPU multiplies half types on its tensor cores.
  NDArray computed(const NDArray& x) const {
    return with_dtype(x, data_.context().is_gpu() ? dtype_ : widened(dtype_));
  }

  ScanInputs layer_inputs(const NDArray& rows, std::int64_t first) const {
    const auto joined = [&](std::initializer_list<NDArray RNNWeights::*> members) {
      std::vector<NDArray> parts;
      for (const auto member : members) {
        for (std::int64_t i = first; i < first + directions_; ++i) parts.push_back(computed(weights_[i].*member));
      }
      return join(parts);
    };
    const auto own = [&](const NDArray& all) {
      return all.defined() ? computed(all[Slice{first, first + directions_}]) : all;
    };
    return {matmul(rows, transpose(joined({&RNNWeights::i2h_weight}))),
            reshape_exactly(joined({&RNNWeights::h2h_weight}),
                            {directions_, gate_count(options_.mode) * units_, units_}),
            joined({&RNNWeights::i2h_bias, &RNNWeights::h2h_bias}), own(options_.state), own(options_.state_cell)};
  }

  const NDArray& data_;
  const std::vector<RNNWeights>& weights_;
  const RecurrentOptions& options_;
  std::int64_t directions_;
  std::int64_t units_ = 0;
  DType dtype_;
};

struct Attributes {
  std::int64_t state_size = 0;
  std::int64_t num_layers = 1;
  bool bidirectional = false;
  RNNMode mode = RNNMode::lstm;
  double p = 0;
  bool state_outputs = false;
  std::optional<bool> use_sequence_length;
};

constexpr InputDef kStateInput = {.name = "state", .optional = true, .parameter = true};
constexpr InputDef kCellInput = {.name = "state_cell", .optional = true, .parameter = true};
constexpr Field kBidirectionalField =
    field<&Attributes::bidirectional>("bidirectional", "Each layer also runs backwards.");
constexpr Field kModeField =
    field<&Attributes::mode>("mode", "The kind of cell.", {"rnn_relu", "rnn_tanh", "lstm", "gru"});
constexpr Field kDropoutField = field<&Attributes::p>("p", "The dropout between layers, while training.");

/// `first` is the position of `state`, which the other two optional inputs follow.
std::vector<NDArray> run_stack(const Forward& call, const std::vector<RNNWeights>& weights, std::size_t first) {
  const auto& attributes = call.options<Attributes>();
  const auto given = [&](std::size_t i) { return call.has_input(first + i) ? call.input(first + i) : NDArray(); };
  const RecurrentOptions options{attributes.mode, attributes.bidirectional, attributes.p, given(0), given(1),
                                 given(2)};
  return Stack(call.input(0), weights, options).run(attributes.state_outputs);
}

std::vector<NDArray> run_with_flat_parameters(const Forward& call) {
  const auto& attributes = call.options<Attributes>();
  check_length_flag(attributes.use_sequence_length, call.has_input(4));
  check_data(call.input(0));
  return run_stack(call,
                   split_rnn_parameters(call.input(1), attributes.mode, call.input(0).shape()[2],
                                        attributes.state_size, attributes.num_layers, attributes.bidirectional),
                   2);
}

constexpr OpDef kRnn = {
    .name = "rnn",
    .aliases = {"RNN"},
    .doc =
        "Recurrent layers over data (steps, samples, inputs), with all the weights and then all the biases in one "
        "vector.",
    .inputs = {{.name = "data"}, {.name = "parameters", .parameter = true}, kStateInput, kCellInput, kLengthsInput},
    .options = describe_options<Attributes>(
        required(field<&Attributes::state_size>("state_size", "The units of a layer in one direction.")),
        field<&Attributes::num_layers>("num_layers", "How many layers there are."), kBidirectionalField, kModeField,
        kDropoutField, field<&Attributes::state_outputs>("state_outputs", "The last states are outputs too."),
        field<&Attributes::use_sequence_length>("use_sequence_length",
                                                "If set, it must say whether lengths are given.")),
    .forward = run_with_flat_parameters,
    .several_outputs = true,
};

std::vector<NDArray> run_with_separate_weights(const Forward& call) {
  std::vector<RNNWeights> weights;
  for (std::size_t i = 4; call.has_input(i); i += 4) {
    weights.push_back({call.input(i), call.input(i + 1), call.input(i + 2), call.input(i + 3)});
  }
  return run_stack(call, weights, 1);
}

constexpr OpDef kRecurrent = {
    .name = "recurrent",
    .inputs = {{.name = "data"},
               kStateInput,
               kCellInput,
               kLengthsInput,
               {.name = "weights", .variadic = true, .parameter = true}},
    .options = describe_options<Attributes>(kBidirectionalField, kModeField, kDropoutField),
    .forward = run_with_separate_weights,
    .error_name = "rnn",
};

}  // namespace
}  // namespace detail::rnn

namespace detail {
OpList rnn_ops() { return {&rnn::kRnn}; }
}  // namespace detail

RecurrentResult recurrent(const NDArray& data, const std::vector<RNNWeights>& weights,
                          const RecurrentOptions& options) {
  using namespace detail::rnn;
  std::vector<NDArray> inputs{data, options.state, options.state_cell, options.sequence_length};
  for (const RNNWeights& set : weights) {
    for (const auto& [name, member] : kParts) inputs.push_back(set.*member);
  }
  std::vector<NDArray> results = call_op_all(kRecurrent, inputs,
                                             Attributes{.bidirectional = options.bidirectional,
                                                        .mode = options.mode,
                                                        .p = options.dropout,
                                                        .state_outputs = true});
  results.resize(3);
  return {results[0], results[1], results[2]};
}

std::vector<RNNWeights> split_rnn_parameters(const NDArray& parameters, RNNMode mode, std::int64_t input_size,
                                             std::int64_t state_size, std::int64_t num_layers, bool bidirectional) {
  using namespace detail;
  if (input_size < 0 || state_size < 1 || num_layers < 1) {
    fail(ErrorKind::value, "expected at least 0 inputs, 1 unit and 1 layer, got {}, {} and {}", input_size,
         state_size, num_layers);
  }
  const std::int64_t directions = bidirectional ? 2 : 1;
  // In floating point, so that absurd sizes cannot overflow.
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  const double units = real(state_size);
  const double expected =
      real(directions * rnn::gate_count(mode)) * units *
      (real(input_size) + real(num_layers - 1) * real(directions) * units + real(num_layers) * (units + 2));
  if (!(expected < 0x1p59) || !match_shape(parameters, {static_cast<std::int64_t>(expected)})) {
    fail(ErrorKind::value,
         "expected a vector of {:.0f} parameters for {} inputs, {} units and {} layers, got shape {}", expected,
         input_size, state_size, num_layers, parameters.shape());
  }
  std::vector<RNNWeights> weights(num_layers * directions);
  std::int64_t next = 0;
  for (const std::size_t first_part : {0, 2}) {
    for (std::int64_t i = 0; i < std::ssize(weights); ++i) {
      const auto shapes = rnn::part_shapes(mode, i < directions ? input_size : directions * state_size, state_size);
      for (const std::size_t part : {first_part, first_part + 1}) {
        const std::int64_t size = shapes[part][0] * (first_part == 0 ? shapes[part][1] : 1);
        weights[i].*rnn::kParts[part].second = reshape_exactly(parameters[Slice{next, next + size}], shapes[part]);
        next += size;
      }
    }
  }
  return weights;
}

}  // namespace ndrt
