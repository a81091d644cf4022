#include <ndrt/ops/registry.h>

#include <algorithm>
#include <iostream>

#include "cli/src/commands.h"

namespace ndrt::detail::cli {
namespace {

void describe(const OpDef& op) {
  std::cout << op.name << ": " << op.doc << '\n';
  if (!op.aliases.empty())
    std::cout << fmt::format("also called {}\n", fmt::join(op.aliases.begin(), op.aliases.end(), ", "));
  std::vector<Row> rows = {{{"argument", "default"}}};
  for (const InputDef& input : op.inputs)
    rows.push_back(
        {{input.name, input.optional ? "None" : "-"}, input.variadic ? "One array or more." : "An array."});
  const Attrs defaults = default_attrs(op);
  for (const Field& field : op.options.fields) {
    const auto found = std::ranges::find(defaults, std::string_view(field.name), &NamedAttr::name);
    rows.push_back({{field.name, found == defaults.end() ? "-" : to_string(found->value)}, field.doc});
    if (!field.choices.empty())
      rows.back().remark += fmt::format(" One of {}.", fmt::join(field.choices.begin(), field.choices.end(), ", "));
  }
  std::cout << '\n' << align(std::move(rows), 2);
}

}  // namespace

void describe_ops(const std::optional<std::string>& name) {
  if (name) return describe(find_op(*name));
  std::vector<Row> rows;
  for (const OpDef* op : list_ops()) rows.push_back({{op->name}, op->doc});
  std::cout << align(std::move(rows), 1);
}

}  // namespace ndrt::detail::cli
