// The base of the C++ cells, and those that have no parameters of their own.

#include <ndrt/ops/creation.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/indexing.h>
#include <ndrt/ops/joining.h>

#include "gluon/rnn/steps.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt::gluon::rnn {
namespace {

using detail::fail;
using detail::turned;

std::vector<const RecurrentCell*> cells_in(const Block& block) {
  std::vector<const RecurrentCell*> cells;
  for (const Block::Child& child : block.children()) {
    if (const auto* cell = dynamic_cast<const RecurrentCell*>(child.block.get())) cells.push_back(cell);
  }
  return cells;
}

template <class T>
void append(std::vector<T>& all, const std::vector<T>& more) {
  for (const T& entry : more) all.push_back(entry);
}

NDArray residual(const Block& cell, const NDArray& output, const NDArray& input) {
  const Shape& given = detail::view_of(input).shape();
  const Shape& made = detail::view_of(output).shape();
  if (given == made) return output + input;
  fail(ErrorKind::value, "ResidualCell '{}': cannot add an input of shape {} to an output of shape {}", cell.name(),
       given, made);
}

/// `next`, but while training each element is that of `last` with probability `rate`.
NDArray zoned_out(const NDArray& next, const NDArray& last, double rate) {
  if (rate == 0) return next;
  return where(dropout(ones_like(next), rate), next, last.defined() ? last : zeros_like(next));
}

}  // namespace

void RecurrentCell::reset() const {
  for (const RecurrentCell* cell : cells_in(*this)) cell->reset();
}

LayerResult RecurrentCell::unroll(const NDArray& inputs, const UnrollOptions& options) const {
  detail::check_choice("layout", options.layout, "NTC", "TNC");
  if (inputs.ndim() < 2) {
    fail(ErrorKind::value, "{} '{}': expected a sequence in the layout {}, got shape {}", type_name(), name(),
         options.layout, inputs.shape());
  }
  reset();
  return run_sequence(inputs, options);
}

std::vector<NDArray> RecurrentCell::first_states(std::int64_t batch_size, Context context) const {
  const ParameterDict parameters = collect_params();
  const DType dtype = parameters.size() == 0 ? DType::float32 : (*parameters.begin()).dtype();
  std::vector<NDArray> states;
  for (const Shape& shape : state_shapes(batch_size)) states.push_back(zeros(shape, context, dtype));
  return states;
}

LayerResult RecurrentCell::run_sequence(const NDArray& inputs, const UnrollOptions& options) const {
  const NDArray steps = turned(inputs, options.layout);
  const LayerResult result = detail::take_steps(
      steps, options.begin_state.empty() ? begin_state(steps.shape(1), steps.context()) : options.begin_state,
      options.valid_length, [&](const NDArray& x, const std::vector<NDArray>& states) { return step(x, states); });
  return {turned(result.output, options.layout), result.states};
}

DropoutCell::DropoutCell(double rate, const Axes& axes, const BlockOptions& block)
    : RecurrentCell("DropoutCell", {block.prefix, block.params, block.alias.empty() ? "dropout" : block.alias}),
      rate_(rate),
      axes_(axes) {
  detail::check_rate("rate", rate);
}

LayerResult DropoutCell::step(const NDArray& x, const std::vector<NDArray>& states) const {
  return {dropout(x, rate_, {.axes = axes_}), states};
}

LayerResult DropoutCell::run_sequence(const NDArray& inputs, const UnrollOptions& options) const {
  return step(inputs, options.begin_state);
}

std::string DropoutCell::describe() const { return fmt::format("{}(rate={}, axes={})", type_name(), rate_, axes_); }

std::vector<const RecurrentCell*> CompositeCell::cells() const { return cells_in(*this); }

std::vector<Shape> CompositeCell::state_shapes(std::int64_t batch_size) const {
  std::vector<Shape> shapes;
  for (const RecurrentCell* cell : cells()) append(shapes, cell->state_shapes(batch_size));
  return shapes;
}

std::vector<NDArray> CompositeCell::first_states(std::int64_t batch_size, Context context) const {
  std::vector<NDArray> states;
  for (const RecurrentCell* cell : cells()) append(states, cell->begin_state(batch_size, context));
  return states;
}

std::vector<std::vector<NDArray>> CompositeCell::shares_of(const std::vector<NDArray>& states) const {
  if (const std::size_t expected = CompositeCell::state_shapes(0).size();
      !states.empty() && states.size() != expected)
    fail(ErrorKind::value, "{}: expected {} states, got {}", type_name(), expected, states.size());
  std::vector<std::vector<NDArray>> shares;
  auto next = states.begin();
  for (const RecurrentCell* cell : cells()) {
    const auto end = states.empty() ? next : next + std::ssize(cell->state_shapes(0));
    shares.emplace_back(next, end);
    next = end;
  }
  return shares;
}

LayerResult SequentialRNNCell::step(const NDArray& x, const std::vector<NDArray>& states) const {
  const auto shares = shares_of(states);
  LayerResult result{x, {}};
  for (auto share = shares.begin(); const RecurrentCell* cell : cells()) {
    const LayerResult own = cell->step(result.output, *share++);
    result.output = own.output;
    append(result.states, own.states);
  }
  return result;
}

LayerResult SequentialRNNCell::run_sequence(const NDArray& inputs, const UnrollOptions& options) const {
  const auto shares = shares_of(options.begin_state);
  LayerResult result{inputs, {}};
  for (auto share = shares.begin(); const RecurrentCell* cell : cells()) {
    const LayerResult own = cell->unroll(result.output, {*share++, options.layout, options.valid_length});
    result.output = own.output;
    append(result.states, own.states);
  }
  return result;
}

std::string SequentialRNNCell::describe() const {
  std::string text = type_name() + "(\n";
  for (const Child& child : children()) {
    text += fmt::format("({}): ", child.name);
    for (const char letter : child.block->describe()) text.append(1, letter).append(letter == '\n' ? "  " : "");
    text += '\n';
  }
  return text + (size() == 0 ? "\n)" : ")");
}

LayerResult BidirectionalCell::step(const NDArray& /*x*/, const std::vector<NDArray>& /*states*/) const {
  fail(ErrorKind::state, "a BidirectionalCell needs the whole sequence; call unroll");
}

LayerResult BidirectionalCell::run_sequence(const NDArray& inputs, const UnrollOptions& options) const {
  const auto reversed = [&](const NDArray& x) {
    return turned(sequence_reverse(turned(x, options.layout), options.valid_length), options.layout);
  };
  const auto shares = shares_of(options.begin_state);
  LayerResult left = cells()[0]->unroll(inputs, {shares[0], options.layout, options.valid_length});
  const LayerResult right = cells()[1]->unroll(reversed(inputs), {shares[1], options.layout, options.valid_length});
  append(left.states, right.states);
  return {concat({left.output, reversed(right.output)}, 2), left.states};
}

std::string BidirectionalCell::describe() const {
  return fmt::format("{}(forward={}, backward={})", type_name(), cells()[0]->describe(), cells()[1]->describe());
}

std::string ModifierCell::describe() const { return fmt::format("{}({})", type_name(), base_cell().describe()); }

LayerResult ResidualCell::step(const NDArray& x, const std::vector<NDArray>& states) const {
  const LayerResult result = base_cell().step(x, states);
  return {residual(*this, result.output, x), result.states};
}

LayerResult ResidualCell::run_sequence(const NDArray& inputs, const UnrollOptions& options) const {
  const LayerResult result = base_cell().unroll(inputs, options);
  const NDArray sums = residual(*this, result.output, inputs);
  if (!options.valid_length.defined()) return {sums, result.states};
  return {sequence_mask(sums, options.valid_length, {.axis = options.layout == "NTC" ? 1 : 0}), result.states};
}

void ZoneoutCell::check_rates() const {
  detail::check_rate("zoneout_outputs", outputs_);
  detail::check_rate("zoneout_states", states_);
}

LayerResult ZoneoutCell::step(const NDArray& x, const std::vector<NDArray>& states) const {
  LayerResult result = base_cell().step(x, states);
  result.output = zoned_out(result.output, *last_output_, outputs_);
  for (std::size_t i = 0; i < result.states.size(); ++i)
    result.states[i] = zoned_out(result.states[i], states.at(i), states_);
  *last_output_ = result.output;
  return result;
}

void ZoneoutCell::reset() const {
  RecurrentCell::reset();
  *last_output_ = NDArray();
}

std::string ZoneoutCell::describe() const {
  return fmt::format("{}(p_out={}, p_state={}, {})", type_name(), detail::float_text(outputs_),
                     detail::float_text(states_), base_cell().describe());
}

}  // namespace ndrt::gluon::rnn
