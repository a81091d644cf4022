#include "graph/model/source.h"

#include <ndrt/runtime/placeholder.h>

#include <algorithm>
#include <unordered_set>

#include "graph/passes/layer_ops.h"
#include "graph/snapshot.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

std::string quoted(const std::vector<std::string>& names) {
  constexpr std::size_t kMost = 12;
  const std::span shown(names.data(), std::min(names.size(), kMost));
  return names.empty() ? "none"
                       : fmt::format("{:?}{}", fmt::join(shown, ", "), names.size() > kMost ? ", ..." : "");
}

Symbol runnable_part(const Symbol& symbol, const std::vector<std::string>& outputs) {
  Symbol part = outputs.empty() ? symbol : symbol.select(outputs);
  // A loss that is asked for by name keeps its label.
  if (Symbol predictions = part.for_inference(); predictions.heads().size() >= outputs.size())
    part = std::move(predictions);
  if (const std::vector<std::string> lacks = part.unsupported(); !lacks.empty())
    fail(ErrorKind::not_found, "model: ndrt lacks what this graph needs:\n  {}", fmt::join(lacks, "\n  "));
  return part;
}

/// A plan only narrows float32, so it would ignore `wanted` for other weights.
void check_stored_dtype(std::string_view name, DType stored, std::optional<DType> wanted) {
  if (!wanted || !is_floating(stored) || stored == DType::float32 || stored == *wanted) return;
  fail(ErrorKind::type,
       "model: a dtype is for layers in float32, but {:?} is {}; leave out the dtype {}, or convert the parameters",
       name, stored, *wanted);
}

}  // namespace

bool needs_checked_cast(DType from, DType to) {
  return from != to && !(is_floating(to) && (is_floating(from) || itemsize(from) == 1));
}

NamedArrays convert_integer_inputs(const Symbol& symbol, const NamedArrays& parameters, const NamedArrays& inputs) {
  const auto is_integer = [](const NamedArray& input) { return !is_floating(input.array.dtype()); };
  if (std::ranges::none_of(inputs, is_integer)) return {};
  std::vector<std::string> stored_names;
  for (const NamedArray& parameter : parameters) stored_names.push_back("arg:" + parameter.name);
  std::vector<std::string> names;
  for (const NamedArray& input : inputs) names.push_back(input.name);
  const Variables variables =
      sort_variables(symbol, stored_names, [&](std::size_t i) { return parameters[i].array; }, names);
  NamedArrays converted;
  for (const auto& [name, wanted] : variables.inputs) {
    const auto given = std::ranges::find(inputs, name, &NamedArray::name);
    if (!wanted || given == inputs.end() || !is_integer(*given)) continue;
    const NDArray& x = given->array;
    const DType dtype = widened(*wanted);
    converted.push_back({name, needs_checked_cast(x.dtype(), dtype) && !is_placeholder(x) ? checked_cast(x, dtype)
                                                                                          : with_dtype(x, dtype)});
  }
  return converted;
}

Source::Source(const Symbol& symbol, const std::vector<std::string>& stored_names,
               const std::function<NDArray(std::size_t)>& load, const ModelOptions& options)
    : context(options.context), function_(runnable_part(symbol, options.outputs)) {
  const Symbol& part = std::get<Symbol>(function_);
  output_names = options.outputs.empty() ? part.list_outputs() : options.outputs;
  std::vector<std::string_view> known;
  for (const Symbol::Node& node : symbol.nodes()) {
    if (node.op.empty()) known.push_back(positions_.emplace(node.name, kUnused).first->first);
  }
  for (const std::string& name : options.inputs) {
    if (positions_.contains(name)) continue;
    fail(ErrorKind::not_found, "model: the symbol has no variable {:?}{}", name, suggest(name, known));
  }
  Variables variables = sort_variables(part, stored_names, load, options.inputs);
  for (NamedArray& parameter : variables.parameters) {
    check_stored_dtype(parameter.name, parameter.array.dtype(), options.dtype);
    positions_.erase(parameter.name);
    parameters.add(std::move(parameter));
  }
  parameters.pack_weights(part);
  for (const Input& input : variables.inputs) add_input(input.name, input.dtype, context);
}

Source::Source(const Graph& graph, const std::vector<std::string>& names_of_inputs, const NamedArrays& names,
               const ModelOptions& options)
    : context(Context::current()), function_(snapshot(graph)) {
  if (names_of_inputs.size() != graph.num_inputs())
    fail(ErrorKind::value, "model: expected names for {} inputs, got {}", graph.num_inputs(),
         names_of_inputs.size());
  if (std::ranges::count(graph.outputs(), Graph::ValueId()) != 0)
    fail(ErrorKind::value, "model: every result of the traced function must be an array");
  for (std::size_t i = 0; i < graph.num_inputs(); ++i) {
    if (positions_.contains(names_of_inputs[i]))
      fail(ErrorKind::value, "model: there are two inputs named {:?}", names_of_inputs[i]);
    add_input(names_of_inputs[i], graph.values()[i].like.dtype(), graph.values()[i].like.context());
  }
  // Lengths and indices may stay on the host.
  for (std::size_t id = 0; id < graph.values().size() && (id == 0 || !context.is_gpu()); ++id)
    context = graph.values()[id].like.context();
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) output_names.push_back(fmt::format("output{}", i));

  std::unordered_map<const ArrayImpl*, std::string_view> name_of;
  for (const auto& [name, array] : names) name_of[&ArrayImpl::of(array)] = name;
  for (std::size_t id = 0; id < graph.values().size(); ++id) {
    const NDArray& captured = graph.values()[id].captured;
    if (!captured.defined() || view_of(captured).is_number()) continue;
    const auto found = name_of.find(&ArrayImpl::of(captured));
    parameters.add({found != name_of.end() ? std::string(found->second) : fmt::format("constant{}", id),
                    std::get<Graph>(function_).values()[id].captured});
  }
  for (const Graph::Node& node : graph.nodes()) {
    if (!plan::is_layer_op(node.op->name) || node.outputs.empty()) continue;
    if (const Graph::ValueId id = node.outputs[0])
      check_stored_dtype(node.op->name, graph.values()[*id].like.dtype(), options.dtype);
  }
}

void Source::add_input(const std::string& name, std::optional<DType> dtype, Context where) {
  positions_[name] = input_names.size();
  input_names.push_back(name);
  dtypes_.push_back(dtype);
  contexts_.push_back(where);
}

DType Source::dtype_of_input(std::size_t i, DType given) const {
  const DType wanted = dtypes_[i].value_or(given);
  // A symbol's layers narrow their data by themselves, and a half type would round lengths and offsets.
  return wanted != given && std::holds_alternative<Symbol>(function_) ? widened(wanted) : wanted;
}

std::vector<NDArray> Source::order(const NamedArrays& inputs) const {
  std::vector<NDArray> ordered(input_names.size());
  for (const auto& [name, array] : inputs) {
    const auto found = positions_.find(name);
    if (found == positions_.end())
      fail(ErrorKind::not_found, "model: there is no input {:?}; its inputs are {}", name, quoted(input_names));
    if (found->second == kUnused) continue;
    if (ordered[found->second].defined()) fail(ErrorKind::value, "model: the input {:?} is given twice", name);
    ordered[found->second] = array;
  }
  for (std::size_t i = 0; i < ordered.size(); ++i) {
    if (!ordered[i].defined()) {
      fail(ErrorKind::value, "model: the input {:?} is missing; its inputs, for which it has no parameters, are {}",
           input_names[i], quoted(input_names));
    }
  }
  return ordered;
}

std::vector<NDArray> Source::evaluate(Arrays inputs, bool for_plan,
                                      const std::function<void(const NDArray&, std::string_view)>& on_result) const
    try {
  std::vector<NDArray> converted;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const NDArray input =
        storage_of(inputs[i]).context == contexts_[i] ? inputs[i] : inputs[i].copyto(contexts_[i]);
    converted.push_back(with_dtype(input, dtype_of_input(i, input.dtype())));
  }
  const ContextScope scope(context);
  if (const Graph* graph = std::get_if<Graph>(&function_)) return (*graph)(converted);
  const auto& symbol = std::get<Symbol>(function_);
  NamedArrays variables = for_plan ? parameters.for_plan() : parameters.plain();
  for (std::size_t i = 0; i < inputs.size(); ++i) variables.push_back({input_names[i], converted[i]});
  return symbol.evaluate(variables, [&](std::size_t node, Arrays results) {
    for (const NDArray& result : results) {
      if (on_result && result.defined()) on_result(result, symbol.nodes()[node].name);
    }
  });
} catch (const Error& error) {
  std::vector<std::string> shapes;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    shapes.push_back(fmt::format("{:?} of shape {}", input_names[i], view_of(inputs[i]).shape()));
  fail(error.kind(), "model: {}{}{}", error.what(), shapes.empty() ? "" : "; the model was given ",
       fmt::join(shapes, ", "));
}

ExportedModel Source::exported() const {
  if (const Graph* graph = std::get_if<Graph>(&function_))
    return to_symbol(*graph, input_names, parameters.plain());
  ExportedModel model{std::get<Symbol>(function_), parameters.plain()};
  const std::vector<std::string> states = model.symbol.list_auxiliary_states();
  const std::unordered_set<std::string_view> is_state(states.begin(), states.end());
  for (NamedArray& parameter : model.parameters)
    parameter.name.insert(0, is_state.contains(parameter.name) ? "aux:" : "arg:");
  return model;
}

}  // namespace ndrt::detail
