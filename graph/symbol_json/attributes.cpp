// Reads a node's attributes, and finds those that ndrt lacks.

#include <algorithm>

#include "graph/symbol_json/rewrite.h"
#include "ops/internal/fields.h"
#include "params/internal/text.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail::symbol_json {
namespace {

/// MXNet reads a boolean in any case, and R writes TRUE.
std::string_view normalized(std::string_view text) {
  const std::size_t first = std::min(text.find_first_not_of(' '), text.size());
  text = text.substr(first, text.find_last_not_of(' ') + 1 - first);
  return text == "TRUE" ? "True" : text == "FALSE" ? "False" : text;
}

Attr parsed(std::string_view text) {
  const std::optional<Attr> value = parse_attr(text, AttrType::reals);
  if (!value) fail(ErrorKind::value, "expected a number or a tuple");
  return *value;
}

bool is_choice(std::string_view text, std::string_view choice) {
  if (choice == "False") return has_word("False false 0", text);
  if (choice == "True") return has_word("True true 1", text);
  return choice == "*" || choice == text;
}

std::string_view name_in(std::string_view word) { return word.substr(0, word.find_first_of("=!")); }

void check_own(std::string_view word, std::string_view text) {
  if (const std::size_t mark = word.find('='); mark != std::string_view::npos) {
    const auto choices = words(word.substr(mark + 1), '|');
    if (std::ranges::none_of(choices, [&](std::string_view choice) { return is_choice(text, choice); }))
      fail(ErrorKind::value, "expected {}", fmt::join(choices, " or "));
  } else if (!name_in(word).ends_with("dtype")) {
    parsed(text);
  } else if (text != "None") {
    parse_dtype(text);
  }
}

/// Whether the rewrite knows the attribute. Throws if it cannot take the value.
bool check(const Rewrite& rewrite, const std::string& name, std::string_view text) {
  for (const std::string_view word : words(rewrite.own)) {
    if (name_in(word) != name) continue;
    check_own(word, text);
    return true;
  }
  if (!has_word(rewrite.passed, name)) return is_annotation(name);
  const OpDef& op = find_op(rewrite.op);
  const auto* field = std::ranges::find(op.options.fields, name, &Field::name);
  if (field == op.options.fields.end()) return false;
  set_field(op.name, *field, op.options.create(nullptr).get(), std::string(text));
  return true;
}

std::vector<std::string_view> required_attributes(const Rewrite& rewrite) {
  std::vector<std::string_view> names;
  for (const std::string_view word : words(rewrite.own)) {
    if (word.ends_with('!')) names.push_back(name_in(word));
  }
  if (*rewrite.op == '\0') return names;
  for (const Field& field : find_op(rewrite.op).options.fields) {
    if (field.required && has_word(rewrite.passed, field.name) && !has_word(rewrite.own, field.name))
      names.emplace_back(field.name);
  }
  return names;
}

}  // namespace

std::string_view Attributes::text(const char* name) const {
  const auto found = node.attrs.find(name);
  const std::string_view text = found == node.attrs.end() ? "" : normalized(found->second);
  return text == "None" ? "" : text;
}

template <class T>
T Attributes::read(const char* name, T otherwise) const try {
  if (has(name)) assign(otherwise, parsed(text(name)));
  return otherwise;
} catch (const Error& error) {
  fail(error.kind(), "attribute '{}' is {}: {}", name, quote(text(name)), error.what());
}

bool Attributes::flag(const char* name, bool otherwise) const { return read(name, otherwise); }
std::int64_t Attributes::integer(const char* name, std::int64_t otherwise) const { return read(name, otherwise); }
Shape Attributes::shape(const char* name) const { return read(name, Shape()); }
std::vector<double> Attributes::reals(const char* name) const { return read(name, std::vector<double>()); }

double Attributes::real(const char* name, double otherwise) const {
  // As a number that keeps its kind, since a mask's -10^18 may be written as an integer, and may be rounded.
  return to_operand(read(name, Attr(otherwise))).item<double>();
}

DType Attributes::dtype(const char* name, DType otherwise) const {
  return has(name) ? parse_dtype(text(name)) : otherwise;
}

Call::Call(const Node& node, const Rewrite& rewrite, Results inputs, Context context)
    : Attributes(node), rewrite(rewrite), inputs(std::move(inputs)), context(context) {}

NDArray Call::pass(const Attrs& own) const { return pass_all(inputs, own)[0]; }

Results Call::pass_all(const Results& arrays, const Attrs& own) const {
  Attrs attrs;
  for (const auto& [name, value] : node.attrs) {
    if (has_word(rewrite.passed, name)) attrs.push_back({name, std::string(normalized(value))});
  }
  attrs.insert(attrs.end(), own.begin(), own.end());
  return invoke_all(rewrite.op, arrays, attrs);
}

bool is_hidden_key(std::string_view name) {
  static constexpr std::string_view kKeys[] = {"ctx_group",       "lr_mult",      "wd_mult",
                                               "force_mirroring", "mirror_stage", "profiler_scope"};
  // An op may carry one for an input, as in weight_lr_mult.
  return std::ranges::any_of(kKeys, [&](std::string_view key) {
    return name == key || (name.ends_with(key) && name[name.size() - key.size() - 1] == '_');
  });
}

bool is_annotation(std::string_view name) {
  return (name.starts_with("__") && name.ends_with("__")) || is_hidden_key(name) ||
         has_word("workspace cudnn_off cudnn_tune num_args", name);
}

std::vector<std::string> problems_of(const Node& node, const Rewrite* rewrite) {
  std::vector<std::string> problems;
  if (node.op.empty()) return problems;
  const std::string op = "op " + quote(node.op);
  std::vector<std::string_view> required;
  if (rewrite == nullptr || !status_of([&] { required = required_attributes(*rewrite); })) {
    const std::string_view custom = Attributes(node).text("op_type");
    return {custom.empty() ? op : fmt::format("{} of op_type {}", op, quote(custom))};
  }
  if (node.inputs.size() < rewrite->inputs.least || node.inputs.size() > rewrite->inputs.most)
    problems.push_back(fmt::format("{} with {}", op, counted(node.inputs.size(), "input")));
  for (const std::string_view name : required) {
    if (!node.attrs.contains(std::string(name))) problems.push_back(fmt::format("{} without '{}'", op, name));
  }
  for (const auto& [name, value] : node.attrs) {
    try {
      if (!check(*rewrite, name, normalized(value)))
        problems.push_back(fmt::format("attribute {} of {}", quote(name), op));
    } catch (const Error&) {
      problems.push_back(fmt::format("{} with {} set to {}", op, quote(name), quote(value)));
    }
  }
  return problems;
}

}  // namespace ndrt::detail::symbol_json
