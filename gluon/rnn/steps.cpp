#include "gluon/rnn/steps.h"

#include <ndrt/ops/creation.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/indexing.h>
#include <ndrt/ops/joining.h>
#include <ndrt/ops/views.h>

#include "ops/internal/promotion.h"

namespace ndrt::detail {

NDArray turned(const NDArray& steps, std::string_view layout) {
  return layout == "NTC" ? swapaxes(steps, 0, 1) : steps;
}

LayerResult take_steps(const NDArray& inputs, std::vector<NDArray> states, const NDArray& lengths,
                       const StepFunction& step) {
  if (inputs.shape(0) == 0) throw Error(ErrorKind::value, "expected a sequence of one step or more, got none");
  // A NaN in the padding would otherwise reach the weights' gradients.
  const auto masked = [&](const NDArray& steps) {
    return lengths.defined() ? sequence_mask(steps, lengths) : steps;
  };
  std::vector<NDArray> outputs;
  std::vector<std::vector<NDArray>> histories(lengths.defined() ? states.size() : 0);
  const auto remember = [&] {
    for (std::size_t i = 0; i < histories.size(); ++i) histories[i].push_back(states.at(i));
  };
  remember();
  for (const NDArray& x : split(masked(inputs), inputs.shape(0), {.axis = 0, .squeeze_axis = true})) {
    LayerResult result = step(x, states);
    outputs.push_back(result.output);
    states = std::move(result.states);
    remember();
  }
  for (std::size_t i = 0; i < histories.size(); ++i)
    states[i] = sequence_last(stack(histories[i]), with_dtype(lengths, DType::int64) + 1);
  return {masked(stack(outputs)), std::move(states)};
}

LstmGates lstm_gates(const NDArray& sums, const NDArray& cell, ActType candidate, ActType gate) {
  const std::vector<NDArray> parts = split(sums, 4);
  const NDArray kept = activation(parts[1], gate) * cell;
  const NDArray added = activation(parts[0], gate) * activation(parts[2], candidate);
  return {kept + added, activation(parts[3], gate)};
}

namespace {

NDArray clipped(const NDArray& cell, const gluon::rnn::LayerOptions& options) {
  if (!options.state_clip_min || !options.state_clip_max) return cell;
  return clip(options.state_clip_nan ? where(isnan(cell), *options.state_clip_min, cell) : cell,
              *options.state_clip_min, *options.state_clip_max);
}

}  // namespace

LayerResult run_lstm_stepwise(const LayerCall& call, const NDArray& data, const std::vector<NDArray>& states,
                              const NDArray& lengths, const gluon::rnn::LayerOptions& options) {
  const std::size_t parts = options.projection_size.value_or(0) == 0 ? 4 : 5;
  const std::size_t directions = options.bidirectional ? 2 : 1;
  NDArray rows = lengths.defined() ? sequence_mask(data, lengths) : data;
  std::vector<NDArray> outputs;
  std::vector<NDArray> ends[2];
  for (std::size_t set = 0; set * parts < call.declared().parameters.size(); ++set) {
    const auto weight = [&](std::size_t part) { return call.parameter(set * parts + part); };
    const auto directed = [&](const NDArray& x) {
      return set % directions == 0 ? x : sequence_reverse(x, lengths);
    };
    if (set > 0 && set % directions == 0) rows = dropout(rows, options.dropout);
    const NDArray sums = widened(fully_connected(directed(rows), weight(0), weight(2), {.flatten = false}));
    const NDArray h2h = widened(weight(1));
    const NDArray bias = widened(weight(3));
    const NDArray projection = parts == 5 ? widened(weight(4)) : NDArray();
    const auto start = [&](const NDArray& all, std::int64_t units) {
      return all.defined() ? with_dtype(all[static_cast<std::int64_t>(set)], sums.dtype())
                           : zeros({sums.shape(1), units}, sums.context(), sums.dtype());
    };
    const LayerResult result =
        take_steps(sums, {start(states[0], h2h.shape(1)), start(states[1], h2h.shape(0) / 4)}, lengths,
                   [&](const NDArray& x, const std::vector<NDArray>& last) {
                     const LstmGates gates = lstm_gates(x + fully_connected(last[0], h2h, bias), last[1]);
                     const NDArray cell = clipped(gates.cell, options);
                     NDArray state = gates.output * tanh(cell);
                     if (projection.defined()) state = fully_connected(state, projection);
                     return LayerResult{state, {state, cell}};
                   });
    for (const int i : {0, 1}) ends[i].push_back(result.states[i]);
    outputs.push_back(directed(result.output));
    if (outputs.size() < directions) continue;
    rows = directions == 1 ? outputs[0] : concat(outputs, 2);
    outputs.clear();
  }
  const DType dtype = promote(data.dtype(), call.parameter(0).dtype());
  return {with_dtype(rows, dtype), {with_dtype(stack(ends[0]), dtype), with_dtype(stack(ends[1]), dtype)}};
}

}  // namespace ndrt::detail
