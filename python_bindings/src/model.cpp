// Model, on dicts of arrays. _model.py adds positions, NumPy and files.

#include <ndrt/graph/model.h>

#include "graph/internal/variables.h"
#include "python_bindings/src/convert.h"

namespace ndrt::python {
namespace {

std::vector<std::string> to_texts(const nb::list& given) {
  std::vector<std::string> texts;
  for (const nb::handle text : given) texts.push_back(to_text(text));
  return texts;
}

nb::typed<nb::list, nb::str> to_strs(const std::vector<std::string>& texts) {
  nb::list strs;
  for (const std::string& text : texts) strs.append(to_str(text));
  return strs;
}

void make_options(ModelOptions* options, Context context, const nb::list& outputs, nb::handle dtype,
                  const nb::list& inputs, nb::handle memory_limit, bool cuda_graphs) {
  ModelOptions made{
      .context = context, .outputs = to_texts(outputs), .inputs = to_texts(inputs), .cuda_graphs = cuda_graphs};
  if (!dtype.is_none()) made.dtype = to_dtype(dtype);
  if (!memory_limit.is_none()) made.memory_limit = to_integer(memory_limit);
  std::construct_at(options, std::move(made));
}

Model from_arrays(const Symbol& symbol, const nb::dict& parameters, const ModelOptions& options) {
  const NamedArrays arrays = to_named_arrays(parameters, "each parameter");
  return without_gil([&] { return Model(symbol, arrays, options); });
}

Model from_file(const Symbol& symbol, const ArrayFile& parameters, const ModelOptions& options) {
  return without_gil([&] { return Model(symbol, parameters, options); });
}

Model from_graph(const Graph& graph, const nb::list& input_names, const nb::dict& names,
                 const ModelOptions& options) {
  return {graph, to_texts(input_names), to_named_arrays(names, "each parameter"), options};
}

template <auto Member>
auto on_inputs(const Model& model, const nb::dict& inputs) {
  const NamedArrays arrays = to_named_arrays(inputs, "each input of a model");
  return without_gil([&] { return (model.*Member)(arrays); });
}

std::vector<std::string> input_dtypes_of(const Model& model) {
  std::vector<std::string> names;
  for (const DType dtype : model.input_dtypes()) names.push_back(to_string(dtype));
  return names;
}

nb::dict to_dict(const NamedArrays& arrays) {
  nb::dict dict;
  for (const auto& [name, array] : arrays) dict[to_str(name)] = to_python(array);
  return dict;
}

nb::dict parameters_of(const Model& model) { return to_dict(model.parameters()); }

nb::dict convert_integer_inputs(const Symbol& symbol, const nb::dict& parameters, const nb::dict& inputs) {
  return to_dict(detail::convert_integer_inputs(symbol, to_named_arrays(parameters, "each parameter"),
                                                to_named_arrays(inputs, "each input")));
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<ModelOptions>(module, "ModelOptions", nb::is_final())
      .def("__init__", make_options, "context"_a, "outputs"_a, "dtype"_a.none(), "inputs"_a,
           "memory_limit"_a.none(), "cuda_graphs"_a);
  nb::class_<Model>(module, "Model", nb::is_final())
      .def_static("from_arrays", from_arrays)
      .def_static("from_file", from_file)
      .def_static("from_graph", from_graph)
      .def_static("convert_integer_inputs", convert_integer_inputs)
      .def("run", on_inputs<&Model::operator()>)
      .def("graph", on_inputs<&Model::graph>)
      .def("value_names",
           [](const Model& model, const nb::dict& inputs) {
             return to_strs(on_inputs<&Model::value_names>(model, inputs));
           })
      .def("describe_plan", on_inputs<&Model::describe_plan>)
      .def("save", &Model::save, ReleasesGil())
      .def_prop_ro("input_names", [](const Model& model) { return to_strs(model.input_names()); })
      .def_prop_ro("output_names", [](const Model& model) { return to_strs(model.output_names()); })
      .def_prop_ro("input_dtypes", input_dtypes_of)
      .def_prop_ro("dtype", [](const Model& model) { return to_string(model.dtype().value_or(DType::float32)); })
      .def_prop_ro("context", &Model::context)
      .def_prop_ro("parameters", parameters_of);
}

}  // namespace ndrt::python
