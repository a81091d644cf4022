#include <ndrt/graph/model.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "cli/src/commands.h"
#include "params/internal/files/loading.h"

namespace ndrt::detail::cli {
namespace {

namespace fs = std::filesystem;

void check_paths(const RunRequest& request) {
  const std::string sources[] = {request.symbol, request.parameters, request.in};
  if (std::ranges::count(sources, kStandardStream) > 1)
    fail(ErrorKind::value, "only one file can be standard input");
  for (const std::string& source : sources) {
    std::error_code absent;
    if (request.out != kStandardStream && fs::equivalent(source, request.out, absent))
      fail(ErrorKind::value, "nothing was written, since the outputs would replace {}", quote(source));
  }
}

/// By name or, from a plain list or a file of one array, in order.
std::vector<std::size_t> entries_for(const std::vector<std::string>& inputs, const OpenFile& file,
                                     const ChosenArrays& chosen) {
  const bool has_names = file.has_names || chosen.is_renamed;
  if (chosen.indices.size() == inputs.size() && (!has_names || inputs.size() == 1)) return chosen.indices;
  std::map<std::string_view, std::size_t> by_name;
  for (std::size_t i = 0; i < chosen.names.size(); ++i) by_name.emplace(chosen.names[i], chosen.indices[i]);
  std::vector<std::size_t> indices;
  for (const std::string& name : inputs) {
    if (!by_name.contains(name)) {
      constexpr std::size_t kMostShown = 10;
      fail(ErrorKind::not_found, "{} has no array {}: the model's inputs are {}, and the file has {}{}",
           quote(file.input.path().string()), quote(name), fmt::join(inputs, ", "),
           fmt::join(std::span(chosen.names).first(std::min(chosen.names.size(), kMostShown)), ", "),
           chosen.names.size() > kMostShown ? " and more" : "");
    }
    indices.push_back(by_name.at(name));
  }
  return indices;
}

/// A name that repeats gets a number, since a file cannot have it twice.
NamedArrays with_unique_names(const std::vector<std::string>& names, const std::vector<NDArray>& arrays) {
  std::set<std::string> taken(names.begin(), names.end());
  std::map<std::string_view, int> uses;
  NamedArrays named;
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::string name = names[i];
    if (int& count = uses[names[i]]; count++ > 0) {
      while (!taken.insert(name = fmt::format("{}_{}", names[i], count)).second) ++count;
    }
    named.push_back({name, arrays[i]});
  }
  return named;
}

}  // namespace

void run_model(const RunRequest& request, const FileLimits& limits) {
  check_paths(request);
  const OpenFile file(request.in, limits);
  const ChosenArrays chosen = choose(file, request.naming);
  const Symbol symbol = Symbol::load(request.symbol);
  ModelOptions options{.context = request.context, .outputs = request.outputs, .dtype = request.dtype};
  // What is given is an input, even if the parameters' file holds it too.
  const std::set<std::string_view> given(chosen.names.begin(), chosen.names.end());
  for (const std::string& name : symbol.list_arguments()) {
    if (given.contains(name)) options.inputs.push_back(name);
  }
  const Model model(symbol, ArrayFile(request.parameters, limits), options);

  const std::vector<NDArray> arrays = load_entries(file, entries_for(model.input_names(), file, chosen), cpu());
  NamedArrays inputs;
  for (std::size_t i = 0; i < arrays.size(); ++i) inputs.push_back({model.input_names()[i], arrays[i]});
  const NamedArrays outputs = with_unique_names(model.output_names(), model(inputs));

  const fs::path ending = fs::path(request.out).extension();
  const bool names_format = ending == ".npy" || ending == ".params" || ending == ".safetensors";
  save(request.out, outputs, {.format = names_format ? std::nullopt : std::optional(FileFormat::npz)});
  if (request.out == kStandardStream) return;
  std::vector<Row> rows = {{{"output", "dtype", "shape"}}};
  for (const auto& [name, array] : outputs)
    rows.push_back({{name, to_string(array.dtype()), to_string(array.shape())}});
  std::cout << align(std::move(rows), 3)
            << fmt::format("wrote {} to {}\n", counted(outputs.size(), "array"), printable(request.out));
}

}  // namespace ndrt::detail::cli
