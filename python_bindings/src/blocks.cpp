// What ndrt/gluon builds its blocks from: names, a view of the tree, and the records of layers and losses.

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <ndrt/ops/autograd.h>
#include <ndrt/params/parameter_dict.h>

#include <algorithm>

#include "gluon/internal/layer.h"
#include "ops/internal/tape.h"
#include "python_bindings/src/records.h"
#include "runtime/internal/array_impl.h"

namespace ndrt::python {
namespace {

using detail::BlockNames;
using detail::BlockTree;
using detail::Layer;
using detail::LayerDef;
using detail::ParameterDef;

void bind_tree(nb::module_& module) {
  using State = BlockNames::State;
  nb::class_<State>(module, "State")
      .def(nb::init<std::string, bool, decltype(State::counters), ParameterDict, decltype(State::shared)>());
  nb::class_<BlockNames>(module, "Names")
      .def(
          "__init__",
          [](BlockNames* self, const std::string& alias, const std::optional<std::string>& prefix,
             const std::optional<ParameterDict>& params) { new (self) BlockNames(alias, {prefix, params, alias}); })
      .def(nb::init<State>())
      .def_prop_ro("name", &BlockNames::name)
      .def_prop_ro("prefix", [](const BlockNames& self) { return self->prefix; })
      .def_prop_ro("has_scope", [](const BlockNames& self) { return self->has_scope; })
      .def_prop_ro("counters", [](const BlockNames& self) { return self->counters; })
      .def_prop_ro("params", [](const BlockNames& self) { return self->params; })
      .def_prop_ro("shared", [](const BlockNames& self) { return self->shared; })
      .def("open_scope", &BlockNames::open_scope)
      .def("close_scope", &BlockNames::close_scope);
  nb::class_<BlockTree>(module, "Tree")
      .def(nb::init<std::string, BlockNames, detail::NamedParameters, std::vector<BlockTree>, const Layer*>(),
           "name"_a, "names"_a, "parameters"_a, "children"_a, "layer"_a.none())
      .def("collect_params", detail::collect_params)
      .def("save_parameters", detail::save_parameters, "path"_a, "deduplicate"_a, ReleasesGil())
      .def("load_parameters", detail::load_parameters, "file"_a, "options"_a, ReleasesGil());
  module.def("describe_children", detail::describe_children, "type_name"_a, "children"_a);
}

void make_layer(Layer* self, const LayerDef& record, const nb::dict& options) {
  const std::shared_ptr<void> converted = record.options.create(nullptr);
  for (const Field& field : record.options.fields) {
    if (!options.contains(field.name)) continue;
    const nb::object value = options[field.name];
    // A block is mostly made before the recording that would miss the gradient.
    if (const NDArray* array = array_in(value); array != nullptr && detail::history_of(*array) != nullptr) {
      throw Error(ErrorKind::type,
                  std::string("an array that autograd tracks cannot be a block's ") + field.name +
                      ", since its gradient would be lost; compute with ndrt's ops, or pass its item()");
    }
    set_option(record.name, field, converted.get(), field.type == AttrType::boolean ? nb::bool_(value) : value);
  }
  new (self) Layer(record, converted);
}

/// The inputs, and then the arrays for `parameters`, by position or by name.
template <class Args, class Kwargs>
std::vector<NDArray> arrays_for(const Layer& layer, std::span<const ParameterDef> parameters, const Args& args,
                                const Kwargs& kwargs) {
  const std::vector<InputDef>& inputs = layer.declared().inputs;
  const char* owner = layer.record().name;
  std::vector<NDArray> arrays(inputs.size() + parameters.size());
  std::size_t taken = 0;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const InputDef def = i < inputs.size() ? inputs[i] : InputDef{parameters[i - inputs.size()].name.c_str()};
    if (i >= args.size() && (kwargs.size() == 0 || !kwargs.contains(def.name))) continue;
    arrays[i] = to_input(owner, def, i < args.size() ? nb::object(args[i]) : nb::object(kwargs[def.name]));
    ++taken;
  }
  if (taken != args.size() + kwargs.size()) {
    std::string names;
    for (const InputDef& input : inputs) names += (names.empty() ? "" : ", ") + std::string(input.name);
    throw Error(ErrorKind::type,
                std::string(owner) + ": an argument is extra, unknown or given twice; it takes " + names);
  }
  return arrays;
}

/// The output, or a pair of that and the states.
nb::object result_of(detail::LayerResult result) {
  if (result.states.empty()) return nb::cast(std::move(result.output));
  return nb::make_tuple(std::move(result.output), std::move(result.states));
}

nb::object run(const Layer& layer, const nb::tuple& args, const nb::dict& kwargs) {
  const NDArray* only = args.size() == 1 && kwargs.empty() ? array_in(args[0]) : nullptr;
  const std::vector<NDArray> several =
      only != nullptr ? std::vector<NDArray>() : arrays_for(layer, {}, args, kwargs);
  return result_of(without_gil([&] { return only != nullptr ? layer.run({only, 1}) : layer.run(several); }));
}

nb::object run_on(const Layer& layer, const nb::args& args, const nb::kwargs& kwargs) {
  const std::vector<NDArray> arrays = arrays_for(layer, layer.declared().parameters, args, kwargs);
  const auto parameters = arrays.begin() + std::ssize(layer.declared().inputs);
  return result_of(
      without_gil([&] { return layer.run_on({arrays.begin(), parameters}, {parameters, arrays.end()}); }));
}

void bind_layers(nb::module_& module) {
  nb::class_<ParameterDef>(module, "ParameterDef")
      .def_ro("name", &ParameterDef::name)
      .def_ro("saved_name", &ParameterDef::saved_name)
      .def_ro("present", &ParameterDef::present)
      .def_ro("init_option", &ParameterDef::init_option)
      .def(
          "make",
          [](const ParameterDef& self, const ParameterDict& params, nb::handle init) {
            return self.make(params, to_initializer(init));
          },
          "params"_a, "init"_a.none());
  nb::class_<Layer> layer(module, "Layer");
  bind_record<LayerDef>(module, "LayerRecord").def("with_defaults", [](const LayerDef& record) {
    return Layer(record, record.options.create(nullptr));
  });
  layer.def("__init__", make_layer, "record"_a, "options"_a)
      .def_prop_ro("options", [](const Layer& self) { return to_python(self.record().options, self.options()); })
      .def_prop_ro("parameters", [](const Layer& self) { return self.declared().parameters; })
      .def_prop_ro("activation", [](const Layer& self) { return self.declared().activation; })
      .def_prop_ro("alias", [](const Layer& self) { return self.declared().alias; })
      .def_prop_ro("batch_axis", [](const Layer& self) { return self.declared().batch_axis; })
      .def("state_shapes",
           [](const Layer& self, std::int64_t batch_size) {
             std::vector<nb::tuple> shapes;
             if (const auto& sizes = self.declared().recurrent) {
               for (const Shape& shape : sizes->state_shapes(batch_size)) shapes.push_back(to_python(shape));
             }
             return shapes;
           })
      .def("bind", &Layer::bind, "type_name"_a, "name"_a, "parameters"_a)
      .def("describe", &Layer::describe, "activation"_a)
      .def("run", run)
      .def("run_on", run_on);
  module.def("nn_records", detail::nn_records, nb::rv_policy::reference);
  module.def("rnn_records", detail::rnn_records, nb::rv_policy::reference);
  module.def("loss_records", detail::loss_records, nb::rv_policy::reference);
}

/// Tells whether some parameters still have the values that they had on a context when it was made.
class Watch {
 public:
  Watch(const std::vector<Parameter>& parameters, Context context) {
    for (const Parameter& parameter : parameters) {
      const NDArray array = parameter.data(context);
      arrays_.emplace_back(array, detail::storage_of(array).version.load());
    }
  }

  bool is_unchanged() const {
    return std::ranges::all_of(arrays_, [](const auto& entry) {
      const detail::Storage& storage = detail::storage_of(entry.first);
      return storage.holds_parameter && storage.version == entry.second && !storage.address_was_lent;
    });
  }

 private:
  std::vector<std::pair<NDArray, std::uint64_t>> arrays_;
};

}  // namespace

void bind_blocks(nb::module_ module) {
  nb::class_<Watch>(module, "Watch")
      .def(nb::init<const std::vector<Parameter>&, Context>())
      .def("is_unchanged", &Watch::is_unchanged);
  bind_layers(module);
  bind_tree(module);
  module.def("data_or_placeholder", [](const Parameter& parameter, std::optional<Context> context) {
    return detail::data_or_placeholder(parameter, context ? *context : parameter.list_ctx()[0]);
  });
  // Unlike `shape`, it does not tie a traced graph to the answer.
  module.def("shape_for_checks", [](const NDArray& array) { return to_python(detail::view_of(array).shape()); });
  module.def("run_trial", [](const nb::callable& function) {
    // Neither a trace nor autograd sees the trial. Ops that are given no placeholder still compute.
    const PlaceholderScope real(false);
    const autograd::Pause pause;
    function();
  });
}

}  // namespace ndrt::python
