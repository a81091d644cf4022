#include "graph/symbol_json/spelling.h"

#include "ops/internal/fields.h"
#include "ops/internal/tape.h"
#include "params/internal/text.h"

namespace ndrt::detail::symbol_json {
namespace {

std::string text_of(const Attr& attr) {
  if (const auto* text = std::get_if<std::string>(&attr.value())) return *text;
  if (const auto* dtype = std::get_if<DType>(&attr.value())) return to_string(*dtype);
  return to_string(attr);
}

void check_dtype(DType dtype) {
  if (dtype > DType::bool_ && dtype != DType::bfloat16) fail(ErrorKind::type, "MXNet has no {}", dtype);
}

template <class T>
T value_of(const Attr& attr) {
  T value{};
  assign(value, attr);
  return value;
}

}  // namespace

std::string Writer::new_name(const std::string& stem) {
  while (true) {
    std::string name = stem + std::to_string(counts_[stem]++);
    if (names.insert(name).second) return name;
  }
}

Term Writer::variable(const std::string& name, const NDArray& like, bool is_parameter) {
  check_dtype(like.dtype());
  const Shape shape = like.ndim() == 0 ? Shape{1} : shape_of(like);
  Node& node = nodes.emplace_back(Node{.name = name});
  node.attrs["__dtype__"] = std::to_string(static_cast<int>(like.dtype()));
  if (is_parameter) node.attrs["__shape__"] = to_string(shape);
  return {{nodes.size() - 1, 0}, placeholder(shape, cpu(), like.dtype())};
}

Terms Writer::add_all(std::string_view op, const Terms& inputs, const Attrs& attrs) {
  const Rewrite& rewrite = *find_rewrite(op);
  Node node{std::string(op), new_name(lower_case(op.substr(op.find_first_not_of('_'))) + "_")};
  Call call(node, rewrite, {}, cpu());
  for (const Term& input : inputs) {
    if (!input.like.defined()) continue;
    if (view_of(input.like).is_number()) fail(ErrorKind::value, "{} takes no plain number", op);
    node.inputs.push_back(input.entry);
    call.inputs.push_back(input.like);
    call.is_open.push_back(input.is_open);
  }
  for (const auto& [name, value] : attrs) node.attrs[name] = text_of(value);
  if (rewrite.inputs.most == kMany || op == "Crop") node.attrs["num_args"] = std::to_string(node.inputs.size());
  if (const std::vector<std::string> problems = problems_of(node, &rewrite); !problems.empty())
    fail(ErrorKind::value, "it would need {}", problems[0]);
  Terms outputs;
  for (const NDArray& output : rewrite(call)) {
    check_dtype(output.dtype());
    outputs.push_back({{nodes.size(), outputs.size()}, output.ndim() == 0 ? reshape(output, {1}) : output});
  }
  nodes.push_back(std::move(node));
  return outputs;
}

Term Writer::add(std::string_view op, const Terms& inputs, const Attrs& attrs) {
  return add_all(op, inputs, attrs)[0];
}

Term Writer::as(const Term& term, DType dtype) {
  if (dtype == DType::bool_) dtype = DType::float32;
  if (!term.like.defined() || view_of(term.like).is_number() || term.like.dtype() == dtype) return term;
  return add("Cast", {term}, {{"dtype", dtype}});
}

Traced::Traced(Writer& writer, const Graph& graph, const Graph::Node& node)
    : writer(writer), graph(graph), node(node), attrs(node.attrs()) {}

const Attr& Traced::attr(std::string_view name) const {
  const auto found = std::ranges::find(attrs, name, &NamedAttr::name);
  if (found == attrs.end()) fail(ErrorKind::not_found, "it has no attribute '{}'", name);
  return found->value;
}

std::int64_t Traced::integer(std::string_view name) const { return value_of<std::int64_t>(attr(name)); }
Shape Traced::shape(std::string_view name) const { return value_of<Shape>(attr(name)); }
bool Traced::flag(std::string_view name) const { return value_of<bool>(attr(name)); }
std::string Traced::text(std::string_view name) const { return text_of(attr(name)); }

Term Traced::operand(std::size_t i, std::optional<DType> dtype) const {
  return has_input(i) ? writer.as(terms[i], dtype ? *dtype : output().dtype()) : Term();
}

Term Traced::add(std::string_view op, const Terms& inputs, const Attrs& options) const {
  return writer.add(op, inputs, options);
}

Terms Traced::pass(const Attrs& own) const {
  Terms inputs;
  for (std::size_t i = 0; i < terms.size(); ++i)
    inputs.push_back(input_def(*node.op, i).index ? terms[i] : operand(i));
  return pass(inputs, own);
}

Terms Traced::pass(const Terms& inputs, const Attrs& own) const {
  const Rewrite* rewrite = find_rewrite(*node.op);
  if (rewrite == nullptr) fail(ErrorKind::not_found, "MXNet has no such op");
  const Attrs defaults = default_attrs(*node.op);
  Attrs written;
  for (const NamedAttr& attr : attrs) {
    if (std::ranges::count(own, attr.name, &NamedAttr::name) > 0 || is_annotation(attr.name) || attr.name == "ctx")
      continue;
    const std::string value = text_of(attr.value);
    const auto usual = std::ranges::find(defaults, attr.name, &NamedAttr::name);
    const bool is_usual = usual != defaults.end() && text_of(usual->value) == value;
    if (!has_word(rewrite->passed, attr.name)) {
      if (!is_usual) fail(ErrorKind::value, "{} has no '{}' of {}", rewrite->name(), attr.name, value);
    } else if (!is_usual || !has_word("None ()", value)) {
      written.push_back(attr);
    }
  }
  for (const NamedAttr& attr : own) {
    if (text_of(attr.value) != "None") written.push_back(attr);
  }
  return writer.add_all(rewrite->name(), inputs, written);
}

}  // namespace ndrt::detail::symbol_json
