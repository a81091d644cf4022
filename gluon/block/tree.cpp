// Collecting and printing a tree of blocks.

#include <algorithm>

#include "gluon/internal/block_tree.h"
#include "params/internal/parameter_impl.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

/// Throws if a block that was given `shared` has parameters of its own in their place. `own` has all that it uses.
void check_sharing(const BlockTree& block, const ParameterDict& own, const ParameterDict& shared) {
  for (const Parameter& parameter : own) {
    const std::optional<Parameter> other = Sharing::find(shared, parameter.name());
    if (!other || *other == parameter || snapshot_of(parameter)->is_constant) continue;
    fail(
        ErrorKind::value,
        "block '{}' was given `params`, but has another parameter named '{}'; make its parameters with params.get, "
        "and its children in name_scope()",
        block.names.name(), parameter.name());
  }
  const auto is_used = [&](const Parameter& parameter) { return own.contains(parameter.name()); };
  if (std::ranges::all_of(shared, is_used)) return;
  const BlockTree* stranger = nullptr;
  for (const BlockTree& child : block.children) {
    for (const Parameter& parameter : collect_params(child)) {
      if (Sharing::find(shared, parameter.name())) return;
      if (!block.names->has_scope || !child.names->shared) stranger = &child;
    }
  }
  if (stranger == nullptr) return;
  fail(ErrorKind::value,
       "block '{}' was given `params`, but its child '{}' shares none of them, since they are found by name; give "
       "both blocks a prefix that is not empty, and make their children in name_scope()",
       block.names.name(), stranger->name);
}

void collect(const BlockTree& block, ParameterDict& all) {
  const std::optional<ParameterDict>& shared = block.names->shared;
  const bool is_checked = block.names->was_given_params;
  ParameterDict own = is_checked ? ParameterDict() : all;
  own.update(block.names->params);
  for (const auto& [name, parameter] : block.registered) own.add(parameter);
  for (const BlockTree& child : block.children) collect(child, own);
  if (!is_checked || !shared) return;
  check_sharing(block, own, *shared);
  all.update(own);
}

}  // namespace

ParameterDict collect_params(const BlockTree& block) {
  ParameterDict all(block.names->params.prefix());
  collect(block, all);
  return all;
}

std::string describe_children(const std::string& type_name,
                              const std::vector<std::pair<std::string, std::string>>& children) {
  std::vector<std::string> lines;
  for (const auto& [name, text] : children) {
    std::string& line = lines.emplace_back(fmt::format("  ({}): ", name));
    for (const char letter : text) line += letter == '\n' ? "\n  " : std::string(1, letter);
  }
  return fmt::format("{}(\n{}\n)", type_name, fmt::join(lines, "\n"));
}

}  // namespace ndrt::detail
