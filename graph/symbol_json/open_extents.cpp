#include "graph/symbol_json/open_extents.h"

#include <cmath>

#include "graph/symbol_json/rewrites/steps.h"

namespace ndrt::detail::symbol_json {
namespace {

/// The shape that an op gave to an open input of shape `own`.
Shape stretched(const Node& node, const Rewrite& rewrite, Shape own, Shape result) {
  if (rewrite.name() == "RNN" && own.size() == 3) return {own[0], result[1], own[2]};
  if (rewrite.name() == "Concat") {
    const std::int64_t axis = Attributes(node).integer("dim", 1);
    result[axis] = own[axis];
  }
  return rewrite.name() == "Concat" || rewrite.inputs.are_alike ? result : own;
}

void close_range(Node& node, std::int64_t length) {
  const Attributes range(node);
  const double terms = std::ceil(static_cast<double>(length) / range.real("repeat", 1));
  node.attrs["stop"] = fmt::to_string(range.real("start") + (terms - 0.5) * range.real("step", 1));
}

void close_shape(Node& node, std::int64_t batch) {
  Shape shape = Attributes(node).shape("shape");
  for (std::int64_t& extent : shape) extent = extent > 0 ? extent : batch;
  node.attrs["shape"] = to_string(shape);
}

}  // namespace

bool leaves_extent_open(const Node& node, const Rewrite* rewrite) {
  if (rewrite == nullptr || !node.inputs.empty()) return false;
  const Attributes attributes(node);
  if (rewrite->name() == "_arange") return attributes.flag("infer_range") && !attributes.has("stop");
  return has_word("_zeros _ones _full", rewrite->name()) &&
         std::ranges::any_of(attributes.shape("shape"), [](std::int64_t extent) { return extent <= 0; });
}

Symbol with_extents(const SymbolImpl& symbol, const std::vector<Results>& outputs, std::vector<bool> is_open) {
  std::vector<Node> nodes = symbol.nodes;
  const std::vector<bool> was_open = is_open;
  // Further back than one op, all that is known is the batch.
  const auto close_all_before = [&](std::size_t last, std::int64_t batch) {
    for (std::vector<std::size_t> left{last}; !left.empty();) {
      const std::size_t i = left.back();
      left.pop_back();
      if (!is_open[i]) continue;
      is_open[i] = false;
      if (nodes[i].inputs.empty()) close_shape(nodes[i], batch);
      for (const Entry& input : nodes[i].inputs) left.push_back(input.node);
    }
  };
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const auto& [from, index] : symbol.nodes[i].inputs) {
      if (was_open[i] || !is_open[from]) continue;
      const Shape& result = shape_of(outputs[i][0]);
      if (outputs[from].empty()) {
        close_range(nodes[from], result[0]);
        continue;
      }
      const Shape& own = shape_of(outputs[from][index]);
      const Shape shape = stretched(nodes[i], *symbol.facts[i].rewrite, own, result);
      const auto* grown = std::ranges::mismatch(shape, own).in1;
      close_all_before(from, grown == shape.end() ? 1 : *grown);
      if (nodes[from].inputs.empty()) nodes[from].attrs["shape"] = to_string(shape);
    }
  }
  return SymbolImpl::make(std::move(nodes), symbol.heads);
}

}  // namespace ndrt::detail::symbol_json
