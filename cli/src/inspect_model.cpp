// `inspect` of a symbol file: as tables, as JSON, as a drawing, or as a check.

#include <algorithm>

#include "cli/src/layers.h"
#include "cli/src/output.h"

namespace ndrt::detail::cli {
namespace {

std::string shape_text(const NDArray& like) { return like.defined() ? to_string(like.shape()) : "?"; }

Row row_of(const std::string& name, const NDArray& like, bool has_shapes) {
  return has_shapes ? Row{{name, like.defined() ? to_string(like.dtype()) : "?", shape_text(like)}} : Row{{name}};
}

/// The op, with the few attributes by which people know a layer, as in "Convolution 3x3/2".
std::string describe_op(const Symbol::Node& node) {
  const auto value = [&](const char* key) { return node.attrs.contains(key) ? node.attrs.at(key) : ""; };
  const auto extents = [&](const char* key) {
    std::string text = value(key);
    std::erase_if(text, [](char letter) { return letter != ',' && (letter < '0' || letter > '9'); });
    if (text.ends_with(',')) text.pop_back();
    std::ranges::replace(text, ',', 'x');
    return text;
  };
  std::string text = node.op;
  for (const char* key : {"act_type", "pool_type", "mode"}) {
    if (!value(key).empty()) text += ' ' + value(key);
  }
  if (value("global_pool") == "True" || value("global_pool") == "1") return text + " global";
  if (extents("kernel").empty()) return text;
  const std::string stride = extents("stride");
  const bool is_one = stride.find_first_not_of("1x") == std::string::npos && stride.find("11") == std::string::npos;
  return text + ' ' + extents("kernel") + (is_one ? "" : " /" + stride);
}

/// The layers and inputs that a layer reads.
std::vector<std::string> sources_of(const Layers& layers, std::size_t node) {
  std::vector<std::string> names;
  for (const auto [source, index] : layers.nodes()[node].inputs) {
    if (!layers.is_parameter(source))
      names.push_back(layers.nodes()[source].name + (index == 0 ? "" : fmt::format("[{}]", index)));
  }
  return names;
}

std::string layer_table(const Layers& layers, bool has_shapes, bool has_counts) {
  std::vector<Row> rows = {{{"layer", "op"}, "from"}};
  if (has_shapes) rows[0].cells.emplace_back("shape");
  const std::size_t text_columns = rows[0].cells.size();
  if (has_counts) rows[0].cells.emplace_back("parameters");
  for (std::size_t i = 0; i < layers.nodes().size(); ++i) {
    if (!layers.is_layer(i)) continue;
    Row& row = rows.emplace_back(Row{{layers.nodes()[i].name, describe_op(layers.as_written(i))},
                                     fmt::to_string(fmt::join(sources_of(layers, i), ", "))});
    if (has_shapes) {
      const std::size_t count = layers.outputs_of(i).size();
      row.cells.push_back(shape_text(layers.like({i, 0})) +
                          (count > 1 ? fmt::format(" and {} more", count - 1) : ""));
    }
    const std::optional<std::int64_t> count = layers.parameters_of(i);
    if (has_counts) row.cells.push_back(!count ? "?" : *count == 0 ? "" : fmt::to_string(*count));
  }
  return align(std::move(rows), text_columns);
}

void print_tables(const Layers& layers, const InspectRequest& request) {
  const bool has_shapes = !request.shapes.empty();
  const auto header = [&](const char* title) { return has_shapes ? Row{{title, "dtype", "shape"}} : Row{{title}}; };
  std::vector<Row> ends = {header("input")};
  for (const std::size_t i : layers.inputs())
    ends.push_back(row_of(layers.nodes()[i].name, layers.like({i, 0}), has_shapes));
  ends.insert(ends.end(), {Row(), header("output")});
  const std::vector<std::string> names = layers.symbol.list_outputs();
  for (std::size_t i = 0; i < names.size(); ++i)
    ends.push_back(row_of(names[i], layers.like(layers.symbol.heads()[i]), has_shapes));
  std::cout << align(std::move(ends), 3) << '\n'
            << layer_table(layers, has_shapes, has_shapes || request.parameters);

  const Layers::Totals totals = layers.totals();
  std::cout << counted(totals.layers, "layer") << ", ";
  if (totals.parameters) {
    std::cout << fmt::format("{} in {}, {}\n", counted(*totals.parameters, "parameter"),
                             counted(totals.arrays, "array"), describe_bytes(totals.bytes));
  } else {
    std::cout << counted(totals.arrays, "array") << " of parameters\n";
  }
  if (!layers.training_only.empty())
    std::cout << printable(fmt::format("only for training: {}", fmt::join(layers.training_only, ", "))) << '\n';
  for (const std::string& problem : layers.problems) std::cout << "cannot run: " << printable(problem) << '\n';
}

Json json_of(const NDArray& like) {
  if (!like.defined()) return {{"dtype", nullptr}, {"shape", nullptr}};
  return {{"dtype", to_string(like.dtype())}, {"shape", std::vector(like.shape().begin(), like.shape().end())}};
}

Json json_of(const std::string& name, const NDArray& like) {
  Json json = json_of(like);
  json["name"] = json_text(name);
  return json;
}

Json json_of(const std::vector<std::string>& texts) {
  Json json = Json::array();
  for (const std::string& text : texts) json.push_back(json_text(text));
  return json;
}

Json json_of(std::optional<std::int64_t> count) { return count ? Json(*count) : Json(); }

Json to_json(const Layers& layers) {
  Json json = {{"training_only", json_of(layers.training_only)}, {"problems", json_of(layers.problems)}};
  for (const char* key : {"inputs", "outputs", "parameters", "layers"}) json[key] = Json::array();
  for (const std::size_t i : layers.inputs())
    json["inputs"].push_back(json_of(layers.nodes()[i].name, layers.like({i, 0})));
  for (std::size_t i = 0; i < layers.nodes().size(); ++i) {
    const Symbol::Node& node = layers.as_written(i);
    if (layers.is_parameter(i)) json["parameters"].push_back(json_of(node.name, layers.like({i, 0})));
    if (!layers.is_layer(i)) continue;
    Json& layer = json["layers"].emplace_back(Json{{"name", json_text(node.name)},
                                                   {"op", json_text(node.op)},
                                                   {"from", json_of(sources_of(layers, i))},
                                                   {"parameters", json_of(layers.parameters_of(i))}});
    layer["attrs"] = Json::object();
    for (const auto& [key, value] : node.attrs)
      layer["attrs"][json_text(key).get<std::string>()] = json_text(value);
    layer["outputs"] = Json::array();
    for (std::size_t k = 0; k < layers.outputs_of(i).size(); ++k)
      layer["outputs"].push_back(json_of(layers.like({i, k})));
  }
  const std::vector<std::string> names = layers.symbol.list_outputs();
  for (std::size_t i = 0; i < names.size(); ++i)
    json["outputs"].push_back(json_of(names[i], layers.like(layers.symbol.heads()[i])));
  const Layers::Totals totals = layers.totals();
  json["totals"] = {{"layers", totals.layers},
                    {"arrays", totals.arrays},
                    {"parameters", json_of(totals.parameters)},
                    {"bytes", totals.parameters ? Json(totals.bytes) : Json()}};
  return json;
}

/// One line of a quoted label. Graphviz reads escapes and HTML's entities there, and refuses a very long one.
std::string dot_text(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  std::string escaped;
  for (const char letter : printable(text.substr(0, kLongest))) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
    if (letter == '&') escaped += "amp;";
  }
  return escaped + (text.size() > kLongest ? "..." : "");
}

/// Nodes go by their numbers, since names may repeat.
void print_dot(const Layers& layers) {
  const auto print_edge = [&](Symbol::Entry from, const std::string& to) {
    const NDArray like = layers.like(from);
    std::cout << fmt::format("  n{} -> {}{};\n", from.node, to,
                             like.defined() ? fmt::format(" [label=\" {}\"]", like.shape()) : "");
  };
  std::cout << "digraph model {\n  node [shape=box, fontname=sans];\n  edge [fontname=sans, fontsize=10];\n";
  for (std::size_t i = 0; i < layers.nodes().size(); ++i) {
    const Symbol::Node& node = layers.as_written(i);
    if (layers.is_input(i)) std::cout << fmt::format("  n{} [label=\"{}\", shape=oval];\n", i, dot_text(node.name));
    if (!layers.is_layer(i)) continue;
    std::cout << fmt::format("  n{} [label=\"{}\\n{}\"];\n", i, dot_text(node.name), dot_text(describe_op(node)));
    for (const Symbol::Entry input : layers.nodes()[i].inputs) {
      if (!layers.is_parameter(input.node)) print_edge(input, fmt::format("n{}", i));
    }
  }
  const std::vector<std::string> names = layers.symbol.list_outputs();
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::cout << fmt::format("  out{} [label=\"{}\", shape=oval];\n", i, dot_text(names[i]));
    if (!layers.is_parameter(layers.symbol.heads()[i].node))
      print_edge(layers.symbol.heads()[i], fmt::format("out{}", i));
  }
  std::cout << "}\n";
}

}  // namespace

bool inspect_model(const Symbol& symbol, const InspectRequest& request, const FileLimits& limits) {
  if (request.stats || request.values || request.naming.select)
    fail(ErrorKind::value, "--stats, --values and --select are for a file of arrays, and this is a symbol");
  const Layers layers(request.outputs.empty() ? symbol : symbol.select(request.outputs), request, limits);
  if (request.json) {
    print_json(to_json(layers));
  } else if (request.dot) {
    print_dot(layers);
  } else if (!request.check) {
    print_tables(layers, request);
  } else {
    for (const std::string& problem : layers.problems) std::cout << printable(problem) << '\n';
    if (layers.problems.empty()) std::cout << "every op and attribute that inference needs is supported\n";
  }
  return !request.check || layers.problems.empty();
}

}  // namespace ndrt::detail::cli
