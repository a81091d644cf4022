// An op checks its attributes only when it is called. So each node is called alone, on a roomy placeholder.

#include "cli/src/window_check.h"

#include <ndrt/runtime/placeholder.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "cli/src/output.h"

namespace ndrt::detail::cli {
namespace {

std::string text_of(const Symbol::Node& node, const char* key) {
  return node.attrs.contains(key) ? node.attrs.at(key) : "";
}

Shape roomy_shape(const Symbol::Node& node) {
  int axes = 0;
  bool was_digit = false;
  for (const unsigned char letter : text_of(node, "kernel")) {
    const bool is_digit = std::isdigit(letter) != 0;
    axes += is_digit && !was_digit ? 1 : 0;
    was_digit = is_digit;
  }
  axes = axes == 0 ? 2 : std::min(axes, 3);
  const std::string groups = text_of(node, "num_group");
  int channels = 1;
  std::from_chars(groups.data() + std::min(groups.find_first_of("0123456789"), groups.size()),
                  groups.data() + groups.size(), channels);
  Shape shape{1};
  shape.resize(axes + 2, std::int64_t{1} << (24 / axes));
  shape[text_of(node, "layout").ends_with('C') ? axes + 1 : 1] = std::max(channels, 1);
  return shape;
}

Symbol alone(const Symbol::Node& node) {
  Json nodes = Json::array();
  Json layer = {
      {"op", node.op}, {"name", json_text(node.name)}, {"inputs", Json::array()}, {"attrs", Json::object()}};
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    nodes.push_back({{"op", "null"},
                     {"name", i == 0   ? "data"
                              : i == 1 ? "weight"
                                       : "bias"},
                     {"inputs", Json::array()}});
    layer["inputs"].push_back(Json::array({i, 0, 0}));
  }
  for (const auto& [key, value] : node.attrs) {
    // A target shape fits only the real input.
    if (key != "target_shape") layer["attrs"][json_text(key).get<std::string>()] = json_text(value);
  }
  nodes.push_back(std::move(layer));
  const Json heads = Json::array({Json::array({node.inputs.size(), 0, 0})});
  return Symbol::parse(Json{{"nodes", std::move(nodes)}, {"arg_nodes", Json::array()}, {"heads", heads}}.dump());
}

}  // namespace

std::vector<std::string> problems_of_windows(const Symbol& symbol) {
  std::vector<std::string> problems;
  for (const Symbol::Node& node : symbol.nodes()) {
    if (!node.op.starts_with("Convolution") && node.op != "Deconvolution" && !node.op.starts_with("Pooling"))
      continue;
    // Its kernel and strides do not count, and so do not tell the number of axes.
    const std::string global = text_of(node, "global_pool");
    if (global == "True" || global == "true" || global == "1") continue;
    try {
      alone(node).evaluate({{"data", placeholder(roomy_shape(node), cpu(), DType::float32)}}, {},
                           /*infers_parameters=*/true);
    } catch (const Error& error) {
      problems.push_back(fmt::format("on a trial input, {}", error.what()));
    }
  }
  return problems;
}

}  // namespace ndrt::detail::cli
