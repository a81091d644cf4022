// The names that a block's parameters have in files.

#include <algorithm>
#include <set>

#include "gluon/internal/layer.h"
#include "params/internal/parameter_impl.h"
#include "params/internal/parameter_loading.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

/// A block, and the names of the children that lead to it, each followed by a dot.
struct Place {
  std::string path;
  const BlockTree* block;
};

std::vector<Place> places_in(const BlockTree& block, const std::string& path = "", std::vector<Place> places = {}) {
  places.push_back({path, &block});
  for (const BlockTree& child : block.children)
    places = places_in(child, path + child.name + ".", std::move(places));
  return places;
}

std::string without_prefix(const std::string& name, const std::string& prefix) {
  return name.starts_with(prefix) ? name.substr(prefix.size()) : name;
}

struct OwnParameter {
  std::string name;
  Parameter parameter;
  std::string saved_name;
};

/// The registered parameters, and then those that are only in the block's dict.
std::vector<OwnParameter> own_parameters(const BlockTree& block) {
  std::vector<OwnParameter> entries;
  for (const auto& [name, parameter] : block.registered) {
    entries.push_back({name, parameter, name});
    if (block.layer == nullptr) continue;
    const std::vector<ParameterDef>& defs = block.layer->declared().parameters;
    const auto def = std::ranges::find(defs, name, &ParameterDef::name);
    if (def != defs.end()) entries.back().saved_name = def->saved_name;
  }
  for (const Parameter& parameter : block.names->params) {
    if (std::ranges::count(entries, parameter, &OwnParameter::parameter) != 0) continue;
    const std::string name = without_prefix(parameter.name(), block.names->params.prefix());
    entries.push_back({name, parameter, name});
  }
  return entries;
}

/// One way in which MXNet named a block's parameters.
class Naming {
 public:
  /// Structural names without `strip_prefix`, else full names less that prefix.
  Naming(const std::vector<Place>& places, const std::optional<std::string>& strip_prefix) {
    std::map<const ParameterCell*, std::size_t> positions;
    for (const auto& [path, block] : places) {
      Flat flat;
      for (const auto& [name, parameter, saved_name] : own_parameters(*block)) {
        const std::size_t position = positions.emplace(&ParameterCell::of(parameter), targets.size()).first->second;
        if (position == targets.size()) targets.push_back({parameter, {}});
        std::vector<std::string>& names = targets[position].names;
        const std::string first =
            strip_prefix ? without_prefix(parameter.name(), *strip_prefix) : path + saved_name;
        if (std::ranges::count(names, first) == 0) names.push_back(first);
        if (!strip_prefix && name != saved_name) names.push_back(path + name);
        flat.parts.push_back(first);
      }
      const auto sizes = block->layer == nullptr ? std::nullopt : block->layer->declared().recurrent;
      if (!sizes || sizes->projection_size != 0) continue;
      flat.sizes = *sizes;
      const std::string stem = strip_prefix ? without_prefix(block->names->params.prefix(), *strip_prefix) : path;
      flat.names = {stem + "rnn_param", stem + "parameters"};
      flats_.push_back(std::move(flat));
    }
  }

  /// How many of the file's names it explains.
  std::size_t score(const IncomingArrays& incoming) const {
    std::size_t found = 0;
    const auto count = [&](const std::vector<std::string>& names) {
      for (const std::string& name : names) found += incoming.by_name.count(name);
    };
    for (const LoadTarget& target : targets) count(target.names);
    for (const Flat& flat : flats_) count(flat.names);
    return found;
  }

  /// Replaces each recurrent layer's flat vector by the weights and biases in it.
  void split_flat_vectors(IncomingArrays& incoming) const {
    for (const Flat& flat : flats_) {
      for (const std::string& name : flat.names) {
        if (incoming.by_name.contains(name)) split(flat, name, incoming);
      }
    }
  }

  std::vector<LoadTarget> targets;

 private:
  struct Flat {
    RecurrentSizes sizes;
    std::vector<std::string> names;
    std::vector<std::string> parts;
  };

  static void split(const Flat& flat, const std::string& name, IncomingArrays& incoming) {
    const IncomingArray whole = incoming.by_name.at(name);
    const NDArray& vector = whole.array;
    const auto& [mode, hidden_size, num_layers, bidirectional, projection_size] = flat.sizes;
    // The first layer's input size may not be known yet, so it is what the length leaves room for.
    const std::int64_t per_column = flat.sizes.directions() * flat.sizes.rows();
    const std::int64_t other_columns =
        num_layers * (hidden_size + 2) + (num_layers - 1) * flat.sizes.directions() * hidden_size;
    const std::int64_t length = vector.defined() && vector.ndim() == 1 ? vector.size() : 0;
    if (length % per_column != 0 || length / per_column <= other_columns) {
      return incoming.problems.push_back(
          fmt::format("{:?} should be a vector of {} * (input size + {}) values, but has shape {}", name,
                      per_column, other_columns, vector.defined() ? to_string(vector.shape()) : "None"));
    }
    incoming.by_name.erase(name);
    std::erase(incoming.names, name);
    auto part = flat.parts.begin();
    // The vector has all the weights, and then all the biases.
    std::int64_t next_weight = 0;
    std::int64_t next_bias = length - 2 * num_layers * per_column;
    const auto add = [&](const NDArray& array, std::int64_t& next) {
      incoming.add(*part++, whole.stretch(std::exchange(next, next + array.size()), array));
    };
    for (const auto& [i2h_weight, h2h_weight, i2h_bias, h2h_bias] : split_rnn_parameters(
             vector, mode, length / per_column - other_columns, hidden_size, num_layers, bidirectional)) {
      for (const NDArray& weight : {i2h_weight, h2h_weight}) add(weight, next_weight);
      for (const NDArray& bias : {i2h_bias, h2h_bias}) add(bias, next_bias);
    }
  }

  std::vector<Flat> flats_;
};

}  // namespace

void save_parameters(const BlockTree& block, const std::filesystem::path& path, bool deduplicate) {
  NamedArrays arrays;
  std::set<const ParameterCell*> seen;
  for (const Place& place : places_in(block)) {
    for (const OwnParameter& entry : own_parameters(*place.block)) {
      if (seen.insert(&ParameterCell::of(entry.parameter)).second || !deduplicate) {
        arrays.push_back({place.path + entry.saved_name, snapshot_of(entry.parameter)->mean_of_copies()});
      }
    }
  }
  save(path, arrays);
}

void load_parameters(const BlockTree& block, const ArrayFile& file, const LoadOptions& options) {
  IncomingArrays incoming(file, options);
  const std::vector<Place> places = places_in(block);
  std::vector<Naming> namings = {{places, std::nullopt}, {places, ""}, {places, block.names->params.prefix()}};
  // If none explains more than another, the first words the error. Names without a dot are likely full ones.
  const auto has_dot = [](const std::string& name) { return name.find('.') != std::string::npos; };
  if (std::ranges::none_of(incoming.names, has_dot)) std::swap(namings[0], namings[1]);
  const Naming& best =
      *std::ranges::max_element(namings, {}, [&](const Naming& naming) { return naming.score(incoming); });
  best.split_flat_vectors(incoming);
  load_targets(best.targets, incoming, options);
}

}  // namespace ndrt::detail
