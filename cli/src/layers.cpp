#include "cli/src/layers.h"

#include <ndrt/runtime/placeholder.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "cli/src/window_check.h"
#include "graph/internal/variables.h"

namespace ndrt::detail::cli {
namespace {

Shape parse_shape(std::string_view text) {
  const std::string_view whole = text;
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  Shape shape;
  do {
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    std::int64_t extent = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), extent);
    const bool is_last = end == text.end();
    if (error != std::errc() || extent < 1 || (!is_last && *end != ',' && *end != 'x') || shape.size() == kMaxRank)
      fail(ErrorKind::value, "--shape: expected extents such as 1,3,224,224, got {}", quote(whole));
    shape.push_back(extent);
    text = {is_last ? end : end + 1, text.end()};
  } while (!text.empty());
  return shape;
}

/// A shape may be as large as it likes, since nothing is allocated.
std::int64_t saturated_sum(std::int64_t a, std::int64_t b) { return a + std::min(b, INT64_MAX - a); }

}  // namespace

Layers::Layers(const Symbol& file, const InspectRequest& request, const FileLimits& limits)
    : symbol(file.for_inference()),
      problems(symbol.unsupported()),
      is_parameter_(find_parameters(symbol)),
      outputs_(nodes().size()) {
  compare_with(file);
  const std::map<std::string, Shape> shapes = parse_shapes(request.shapes);
  if (shapes.empty() && problems.empty()) problems = problems_of_windows(symbol);
  if (request.parameters) take_parameters(OpenFile(*request.parameters, limits), shapes);
  if (shapes.empty() || (request.check && !problems.empty())) return;
  if (!problems.empty()) fail(ErrorKind::not_found, "cannot find the shapes: {}", fmt::join(problems, "; "));
  infer_shapes(shapes);
}

void Layers::compare_with(const Symbol& file) {
  std::set<std::string_view> names;
  std::set<std::pair<std::string_view, std::string_view>> kept;
  for (const Symbol::Node& node : nodes()) {
    names.insert(node.name);
    kept.emplace(node.name, node.op);
  }
  for (const Symbol::Node& node : file.nodes()) {
    if (!names.contains(node.name)) {
      training_only.push_back(node.name);
    } else if (!kept.contains({node.name, node.op})) {
      replaced_.emplace(node.name, node);
    }
  }
}

const Symbol::Node& Layers::as_written(std::size_t node) const {
  const auto found = is_layer(node) ? replaced_.find(nodes()[node].name) : replaced_.end();
  return found == replaced_.end() ? nodes()[node] : found->second;
}

void Layers::take_parameters(const OpenFile& file, const std::map<std::string, Shape>& shapes) {
  std::map<std::string, const FileEntry*> entries;
  for (const FileEntry& entry : file.entries) {
    if (entry.defined && !is_foreign(entry)) entries.emplace(without_tag(entry.name), &entry);
  }
  std::vector<bool> is_missing(nodes().size());
  for (std::size_t i = 0; i < nodes().size(); ++i) {
    const Symbol::Node& node = nodes()[i];
    for (const Symbol::Entry input : node.inputs) {
      if (!is_missing[input.node]) continue;
      is_missing[input.node] = false;
      problems.push_back(fmt::format("node {} needs the parameter {}, which is not in the file", quote(node.name),
                                     quote(nodes()[input.node].name)));
    }
    // Some checkpoints hold the batch that the network was last bound to.
    if (is_layer(i) || shapes.contains(node.name) || node.name == "data") continue;
    const auto found = entries.find(node.name);
    is_missing[i] = found == entries.end() && is_parameter_[i];
    if (found == entries.end()) continue;
    is_parameter_[i] = true;
    outputs_[i] = {placeholder(found->second->shape, cpu(), found->second->dtype)};
  }
}

std::map<std::string, Shape> Layers::parse_shapes(const std::vector<std::string>& texts) const {
  std::vector<std::string> names;
  for (const std::size_t i : inputs()) names.push_back(nodes()[i].name);
  std::set<std::string_view> variables(training_only.begin(), training_only.end());
  for (std::size_t i = 0; i < nodes().size(); ++i) {
    if (!is_layer(i)) variables.insert(nodes()[i].name);
  }
  std::map<std::string, Shape> shapes;
  for (const std::string& text : texts) {
    const std::size_t sign = text.rfind('=');
    const bool is_named = sign != std::string::npos;
    const std::string name = is_named || names.size() != 1 ? text.substr(0, sign) : names[0];
    if (!variables.contains(name)) {
      fail(ErrorKind::not_found,
           "--shape: expected NAME=EXTENTS with the name of an input, got {}; the inputs are {}", quote(text),
           fmt::join(names, ", "));
    }
    if (!shapes.emplace(name, parse_shape(text.substr(is_named ? sign + 1 : 0))).second)
      fail(ErrorKind::value, "--shape: {} is given twice", quote(name));
  }
  return shapes;
}

void Layers::infer_shapes(const std::map<std::string, Shape>& shapes) {
  std::map<std::string, NDArray> known;
  for (std::size_t i = 0; i < nodes().size(); ++i) {
    const Symbol::Node& node = nodes()[i];
    if (!is_layer(i) && shapes.contains(node.name))
      outputs_[i] = {placeholder(shapes.at(node.name), cpu(), declared_dtype(node).value_or(DType::float32))};
    if (!outputs_[i].empty()) known.emplace(node.name, outputs_[i][0]);
  }
  NamedArrays variables;
  for (const auto& [name, array] : known) variables.push_back({name, array});
  const auto keep = [&](std::size_t node, Arrays outputs) {
    outputs_[node].assign(outputs.begin(), outputs.end());
  };
  try {
    symbol.evaluate(variables, keep, /*infers_parameters=*/true);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::deferred) throw;
    fail(ErrorKind::value, "give --shape for every input, or PARAMS for the parameters: {}", error.what());
  }
}

std::vector<std::size_t> Layers::inputs() const {
  std::set<std::string_view> seen;
  std::vector<std::size_t> firsts;
  for (std::size_t i = 0; i < nodes().size(); ++i) {
    if (is_input(i) && seen.insert(nodes()[i].name).second) firsts.push_back(i);
  }
  return firsts;
}

NDArray Layers::like(Symbol::Entry entry) const {
  const std::vector<NDArray>& outputs = outputs_[entry.node];
  const bool has_shape =
      entry.index < outputs.size() && outputs[entry.index].defined() && is_known(outputs[entry.index].shape());
  return has_shape ? outputs[entry.index] : NDArray();
}

std::optional<std::int64_t> Layers::parameters_of(std::size_t node) const {
  std::int64_t count = 0;
  for (const Symbol::Entry input : nodes()[node].inputs) {
    if (!is_parameter(input.node)) continue;
    if (!like(input).defined()) return std::nullopt;
    count = saturated_sum(count, like(input).size());
  }
  return count;
}

Layers::Totals Layers::totals() const {
  Totals totals;
  std::set<std::string_view> seen;
  for (std::size_t i = 0; i < nodes().size(); ++i) {
    if (is_layer(i)) ++totals.layers;
    if (!is_parameter(i) || !seen.insert(nodes()[i].name).second) continue;
    ++totals.arrays;
    const NDArray array = like({i, 0});
    if (!array.defined()) totals.parameters.reset();
    if (!totals.parameters) continue;
    totals.parameters = saturated_sum(*totals.parameters, array.size());
    totals.bytes = saturated_sum(totals.bytes, array.nbytes());
  }
  return totals;
}

}  // namespace ndrt::detail::cli
