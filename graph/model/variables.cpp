#include "graph/internal/variables.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/model/dtype_ties.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

using FileNode = Symbol::Node;

bool is_one_of(const FileNode& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, node.op) != ops.end();
}

bool only_moves(const FileNode& node) {
  return is_one_of(node, {"Reshape", "reshape", "Flatten", "flatten", "transpose", "SwapAxis", "swapaxes",
                          "expand_dims", "squeeze", "slice", "slice_axis", "SliceChannel", "split", "_copy",
                          "identity", "BlockGrad", "stop_gradient", "_rnn_param_concat"});
}

/// Its parameters are float32 in a float16 model.
bool is_batch_norm(const FileNode& node) { return node.op.find("BatchNorm") != std::string::npos; }

bool takes_parameter(const FileNode& node, std::size_t position) {
  if (node.op == "RNN") return position == 1;
  if (const auto type = node.attrs.find("sample_type"); type != node.attrs.end())
    return position == 1 && type->second == "bilinear";
  return position > 0 && (is_batch_norm(node) ||
                          is_one_of(node, {"Convolution", "Convolution_v1", "Deconvolution", "FullyConnected",
                                           "Embedding", "LayerNorm", "InstanceNorm", "GroupNorm", "LeakyReLU"}));
}

/// "data", or "data" and a number, as Gluon names its inputs.
bool has_name_of_input(const FileNode& variable) {
  return variable.name.starts_with("data") && variable.name.find_first_not_of("0123456789", 4) == std::string::npos;
}

bool looks_like_parameter(const FileNode& variable) {
  const auto ends_name = [&](std::string_view end) { return variable.name.ends_with(end); };
  // Gluon exports every parameter with its multipliers.
  return variable.attrs.contains("__wd_mult__") || variable.attrs.contains("__lr_mult__") ||
         std::ranges::any_of(std::initializer_list<std::string_view>{"_gamma", "_beta"}, ends_name);
}

/// What the consumers of a node's result make of it.
struct Use {
  const FileNode* consumer = nullptr;
  const FileNode* parameter_of = nullptr;
  std::optional<DType> dtype;  ///< Of the first weights that it meets.
};

std::vector<Use> find_uses(const Symbol& symbol, const std::vector<NDArray>& parameters) {
  const std::vector<FileNode>& nodes = symbol.nodes();
  // RNN's flat weights are reshaped and joined first.
  std::vector<std::optional<DType>> weights(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (parameters[i].defined() && is_floating(parameters[i].dtype())) weights[i] = parameters[i].dtype();
    if (only_moves(nodes[i]) && !nodes[i].inputs.empty()) weights[i] = weights[nodes[i].inputs[0].node];
  }
  std::vector<Use> uses(nodes.size());
  for (std::size_t i = nodes.size(); i-- > 0;) {
    const FileNode& node = nodes[i];
    std::optional<DType> dtype = uses[i].dtype;
    for (const Symbol::Entry& entry : node.inputs) {
      if (weights[entry.node] && !is_batch_norm(node)) dtype = weights[entry.node];
    }
    for (std::size_t position = 0; position < node.inputs.size(); ++position) {
      Use& use = uses[node.inputs[position].node];
      use.consumer = &node;
      if (takes_parameter(node, position)) use.parameter_of = &node;
      if (only_moves(node) && uses[i].parameter_of != nullptr) use.parameter_of = uses[i].parameter_of;
      if (dtype && !takes_any_dtype(node, position)) use.dtype = dtype;
    }
  }
  return uses;
}

bool is_parameter(const FileNode& node, const Use& use) {
  return node.op.empty() && !has_name_of_input(node) && (use.parameter_of != nullptr || looks_like_parameter(node));
}

std::string_view without_kind(std::string_view stored) {
  return stored.substr(stored.starts_with("arg:") || stored.starts_with("aux:") ? 4 : 0);
}

/// For each node, its parameter if one is stored.
std::vector<NDArray> load_parameters(const Symbol& symbol, const std::vector<std::string>& stored_names,
                                     const std::function<NDArray(std::size_t)>& load,
                                     const std::function<bool(const FileNode&)>& is_input, NamedArrays& loaded) {
  constexpr std::size_t kTwice = SIZE_MAX;
  std::unordered_map<std::string_view, std::size_t> positions;
  for (std::size_t i = 0; i < stored_names.size(); ++i) {
    if (const auto [entry, is_new] = positions.try_emplace(without_kind(stored_names[i]), i); !is_new)
      entry->second = kTwice;
  }
  std::vector<NDArray> stored(stored_names.size());
  std::vector<NDArray> parameters(symbol.nodes().size());
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const FileNode& node = symbol.nodes()[i];
    const auto found = node.op.empty() && !is_input(node) ? positions.find(node.name) : positions.end();
    if (found == positions.end()) continue;
    if (found->second == kTwice) fail(ErrorKind::value, "model: there are two parameters named {:?}", node.name);
    NDArray& array = stored[found->second];
    if (!array.defined()) {
      array = load(found->second);
      if (array.defined()) loaded.push_back({node.name, array});
    }
    parameters[i] = array;
  }
  return parameters;
}

}  // namespace

std::optional<DType> declared_dtype(const Symbol::Node& variable) {
  const auto found = variable.attrs.find("__dtype__");
  for (int flag = 0; found != variable.attrs.end() && flag < kDTypeCount; ++flag) {
    if (found->second == std::to_string(flag)) return static_cast<DType>(flag);
  }
  return std::nullopt;
}

std::vector<bool> find_parameters(const Symbol& symbol) {
  const std::vector<Use> uses = find_uses(symbol, std::vector<NDArray>(symbol.nodes().size()));
  std::vector<bool> found;
  for (std::size_t i = 0; i < uses.size(); ++i) found.push_back(is_parameter(symbol.nodes()[i], uses[i]));
  return found;
}

Variables sort_variables(const Symbol& symbol, const std::vector<std::string>& stored_names,
                         const std::function<NDArray(std::size_t)>& load, const std::vector<std::string>& inputs) {
  const std::unordered_set<std::string_view> named_inputs(inputs.begin(), inputs.end());
  // Some checkpoints hold the batch that the network was last bound to.
  const auto is_input = [&](const FileNode& node) {
    return named_inputs.contains(node.name) || node.name == "data";
  };
  Variables variables;
  const std::vector<NDArray> parameters =
      load_parameters(symbol, stored_names, load, is_input, variables.parameters);
  const std::vector<Use> uses = find_uses(symbol, parameters);
  const std::vector<bool> is_tied = find_tied_to_floats(symbol, parameters);
  const auto is_real = [](const NamedArray& parameter) { return is_floating(parameter.array.dtype()); };
  const bool has_weights = std::ranges::any_of(variables.parameters, is_real);

  std::unordered_set<std::string_view> seen;
  std::vector<std::size_t> missing;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const FileNode& node = symbol.nodes()[i];
    if (!node.op.empty() || parameters[i].defined() || !seen.insert(node.name).second) continue;
    const Use& use = uses[i];
    if (!is_input(node) && is_parameter(node, use)) {
      missing.push_back(i);
      continue;
    }
    std::optional<DType> dtype = declared_dtype(node);
    // Gluon declares float32 for the input of a network that was cast.
    if (!dtype || (is_floating(*dtype) && use.dtype)) dtype = use.dtype;
    if (!dtype && is_tied[i] && has_weights) dtype = DType::float32;
    variables.inputs.push_back({node.name, dtype});
  }
  if (missing.empty()) return variables;

  const Use& use = uses[missing[0]];
  const FileNode* consumer = use.parameter_of != nullptr ? use.parameter_of : use.consumer;
  const std::string& name = symbol.nodes()[missing[0]].name;
  std::vector<std::string_view> unused;
  for (const NamedArray& parameter : variables.parameters) seen.insert(parameter.name);
  for (const std::string& stored : stored_names) {
    if (!seen.contains(without_kind(stored))) unused.push_back(without_kind(stored));
  }
  fail(ErrorKind::not_found, "model: node {:?} needs the parameter {:?}, which is not among the {} given{}{}",
       consumer != nullptr ? consumer->name : name, name, stored_names.size(),
       missing.size() > 1 ? fmt::format(", and {} more are missing", missing.size() - 1) : "",
       suggest(name, unused));
}

}  // namespace ndrt::detail
