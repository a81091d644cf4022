#include <ndrt/graph/model.h>

#include <algorithm>

#include "c_api/src/boundary.h"
#include "ops/internal/fields.h"

using namespace ndrt;
using namespace ndrt::detail::c;

struct ndrt_model {
  explicit ndrt_model(Model loaded) : model(std::move(loaded)) {
    for (const std::string& name : model.input_names()) input_names.push_back(name.c_str());
    for (const std::string& name : model.output_names()) output_names.push_back(name.c_str());
  }

  Model model;
  std::vector<const char*> input_names;
  std::vector<const char*> output_names;
};

namespace {

ModelOptions options_of(ndrt_device device, const ndrt_attr* given, size_t count) {
  ModelOptions options{.context = context_of(device)};
  for (const ndrt_attr& option : list_of(given, count, "options")) {
    const std::string_view name = text_of(option.name, "a name");
    const char* value = text_of(option.value, "a value");
    if (name == "output" || name == "input") {
      (name == "output" ? options.outputs : options.inputs).emplace_back(value);
    } else if (name == "dtype") {
      detail::assign(options.dtype, value);
    } else if (name == "memory_limit") {
      detail::assign(options.memory_limit, detail::parse_attr(value).value_or(value));
    } else if (name == "cuda_graphs") {
      detail::assign(options.cuda_graphs, detail::parse_attr(value).value_or(value));
    } else {
      const std::string hint = detail::suggest(name, {"output", "input", "dtype", "memory_limit", "cuda_graphs"});
      throw BadArgument(ErrorKind::not_found, fmt::format("there is no option {:?}{}", name, hint));
    }
  }
  return options;
}

ndrt_status give_names(const char* function, const ndrt_model* model, std::vector<const char*> ndrt_model::* which,
                       const char* const** names, size_t* count) {
  return guarded(function, [&] {
    present(names, "names") = (present(model, "model").*which).data();
    present(count, "count") = (model->*which).size();
  });
}

void check_count(const char* role, size_t expected, size_t given) {
  if (given != expected)
    throw BadArgument(ErrorKind::value, fmt::format("the model has {} {}, not {}", expected, role, given));
}

}  // namespace

ndrt_status ndrt_model_load(const char* symbol_path, const char* parameters_path, ndrt_device device,
                            const ndrt_attr* options, size_t num_options, ndrt_model** model) {
  return give(__func__, model, [&] {
    return new ndrt_model(Model::load(text_of(symbol_path, "symbol_path"),
                                      text_of(parameters_path, "parameters_path"),
                                      options_of(device, options, num_options)));
  });
}

ndrt_status ndrt_model_load_bytes(const void* symbol, size_t symbol_size, const void* parameters,
                                  size_t parameters_size, ndrt_device device, const ndrt_attr* options,
                                  size_t num_options, ndrt_model** model) {
  return give(__func__, model, [&] {
    const std::span json = list_of(static_cast<const char*>(symbol), symbol_size, "symbol");
    const std::span bytes = list_of(static_cast<const std::byte*>(parameters), parameters_size, "parameters");
    return new ndrt_model(
        Model::from_memory({json.data(), json.size()}, bytes, options_of(device, options, num_options)));
  });
}

ndrt_status ndrt_model_input_names(const ndrt_model* model, const char* const** names, size_t* count) {
  return give_names(__func__, model, &ndrt_model::input_names, names, count);
}

ndrt_status ndrt_model_output_names(const ndrt_model* model, const char* const** names, size_t* count) {
  return give_names(__func__, model, &ndrt_model::output_names, names, count);
}

ndrt_status ndrt_model_run(const ndrt_model* model, const char* const* names, ndrt_array* const* inputs,
                           size_t num_inputs, ndrt_array** outputs, size_t num_outputs) {
  if (outputs != nullptr) std::fill_n(outputs, num_outputs, nullptr);
  return on_streams(__func__, [&] {
    const std::span places = list_of(outputs, num_outputs, "outputs");
    check_count("outputs", present(model, "model").output_names.size(), num_outputs);
    if (names == nullptr) check_count("inputs", model->input_names.size(), num_inputs);
    const std::vector<NDArray> arrays = arrays_of(inputs, num_inputs, "inputs");
    NamedArrays named;
    for (size_t i = 0; i < num_inputs; ++i)
      named.push_back({names == nullptr ? model->model.input_names()[i] : text_of(names[i], "a name"), arrays[i]});
    std::vector<std::unique_ptr<ndrt_array>> handles;
    for (const NDArray& result : model->model(named)) handles.push_back(std::make_unique<ndrt_array>(result));
    for (size_t i = 0; i < num_outputs; ++i) places[i] = handles[i].release();
  });
}

ndrt_status ndrt_model_save(const ndrt_model* model, const char* symbol_path, const char* parameters_path) {
  return on_streams(__func__, [&] {
    present(model, "model")
        .model.save(text_of(symbol_path, "symbol_path"), text_of(parameters_path, "parameters_path"));
  });
}

void ndrt_model_free(ndrt_model* model) { delete model; }
