// Writes NAME-symbol.json as MXNet 1.9.1 does, whichever version wrote the symbol.

#include <nlohmann/json.hpp>

#include "graph/symbol_json/rewrite.h"
#include "params/internal/files/atomic_file.h"

namespace ndrt {
namespace detail::symbol_json {
namespace {

std::string in_json(std::string_view text) {
  if (!is_utf8(text)) fail(ErrorKind::value, "cannot write {} in JSON, since it is not UTF-8", quote(text));
  return nlohmann::json(text).dump();
}

/// The third number counts the writes to a variable.
std::string listed(const std::vector<Entry>& entries, const Rewrite* user) {
  std::vector<std::string> items;
  for (const auto& [node, index] : entries)
    items.push_back(fmt::format("[{}, {}, {:d}]", node, index, is_state(user, items.size())));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string written(const Node& node, const Rewrite* rewrite) {
  if (node.attrs.contains(kSubgraphs))
    fail(ErrorKind::value, "cannot write {}, since ndrt does not keep its subgraphs", describe(node));
  std::map<std::string, std::string_view> attrs;
  for (const auto& [name, value] : node.attrs)
    attrs.emplace(is_hidden_key(name) ? "__" + name + "__" : name, value);
  std::vector<std::string> items;
  for (const auto& [name, value] : attrs) items.push_back(in_json(name) + ": " + in_json(value));
  const std::string_view op = rewrite != nullptr ? rewrite->name() : node.op;
  return fmt::format(R"(    {{"op": {}, "name": {}, {}"inputs": {}}})", in_json(op.empty() ? "null" : op),
                     in_json(node.name),
                     items.empty() ? "" : fmt::format(R"("attrs": {{{}}}, )", fmt::join(items, ", ")),
                     listed(node.inputs, rewrite));
}

}  // namespace
}  // namespace detail::symbol_json

// node_row_ptr is left out. MXNet counts hidden outputs in it, and needs it only to write it again.
std::string Symbol::to_json() const {
  using namespace detail::symbol_json;
  std::vector<std::string> lines;
  std::vector<std::string> variables;
  for (std::size_t i = 0; i < nodes().size(); ++i) {
    lines.push_back(written(nodes()[i], impl_->facts[i].rewrite));
    if (nodes()[i].op.empty()) variables.push_back(std::to_string(i));
  }
  return fmt::format(R"({{
  "nodes": [
{}
  ],
  "arg_nodes": [{}],
  "heads": {},
  "attrs": {{"mxnet_version": ["int", 10901]}}
}}
)",
                     fmt::join(lines, ",\n"), fmt::join(variables, ", "), listed(heads(), nullptr));
}

void Symbol::save(const std::filesystem::path& path) const {
  const std::string text = to_json();
  detail::AtomicFile file(path);
  file.write_text(text);
  file.commit();
}

}  // namespace ndrt
