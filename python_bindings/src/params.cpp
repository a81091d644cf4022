// Initializers and parameters. gluon/parameter.py gives them MXNet's signatures.

#include <ndrt/params/parameter_dict.h>

#include "params/internal/initializer_records.h"
#include "params/internal/parameter_impl.h"
#include "python_bindings/src/records.h"
#include "runtime/internal/array_impl.h"

namespace ndrt::python {
namespace {

using Path = std::filesystem::path;
using ContextList = std::vector<Context>;
using detail::InitializerDef;
using detail::snapshot_of;

/// The parameter then gives `array` itself, with its history.
void replace_copy(const Parameter& parameter, std::size_t position, const NDArray& array) {
  const NDArray old = parameter.list_data().at(position);
  detail::check_has_values(array);
  if (array.shape() != old.shape() || array.dtype() != old.dtype() || array.context() != old.context()) {
    throw Error(ErrorKind::value,
                "parameter '" + parameter.name() + "': expected an array of its shape, dtype and context");
  }
  auto state = std::make_shared<detail::ParameterImpl>(*snapshot_of(parameter));
  state->copies.at(position) = array;
  detail::storage_of(array).holds_parameter = true;
  detail::commit(parameter, std::move(state));
}

/// `given` holds only the arguments that the caller passed.
ParameterOptions to_options(const nb::dict& given) {
  ParameterOptions options;
  const auto read = [&]<class T>(std::optional<T>& option, const char* name) {
    if (given.contains(name)) option = nb::cast<T>(given[name]);
  };
  if (given.contains("dtype")) options.dtype = to_dtype(given["dtype"]);
  if (given.contains("grad_req")) options.grad_req = to_grad_req(to_text(given["grad_req"]));
  if (given.contains("init")) options.init = to_initializer(given["init"]);
  read(options.lr_mult, "lr_mult");
  read(options.wd_mult, "wd_mult");
  read(options.allow_deferred_init, "allow_deferred_init");
  read(options.differentiable, "differentiable");
  return options;
}

/// The reverse of `to_options`.
nb::dict options_of(const Parameter& parameter) {
  const detail::Snapshot state = snapshot_of(parameter);
  const nb::dict options;
  options["dtype"] = to_string(state->dtype);
  options["grad_req"] = name_of(state->grad_req);
  options["init"] = to_python(state->own_initializer);
  options["lr_mult"] = state->lr_mult;
  options["wd_mult"] = state->wd_mult;
  options["allow_deferred_init"] = state->allow_deferred_init;
  options["differentiable"] = state->differentiable;
  return options;
}

/// What to work on without the lock, while another thread may add to the dict.
ParameterDict snapshot(const ParameterDict& dict) {
  ParameterDict copy(dict.prefix());
  copy.update(dict);
  return copy;
}

Parameter snapshot(const Parameter& parameter) { return parameter; }

template <class Owner, class Work>
auto released(const Owner& owner, const Work& work) {
  return without_gil([&, stable = snapshot(owner)] { return work(stable); });
}

/// What a Parameter and a ParameterDict both have.
template <class Owner>
void bind_shared_members(nb::class_<Owner>& bound) {
  bound.def("__repr__", [](const Owner& self) { return to_str(to_string(self)); })
      .def("zero_grad", [](const Owner& self) { released(self, std::mem_fn(&Owner::zero_grad)); })
      .def("reset_ctx",
           [](const Owner& self, const ContextList& contexts) {
             released(self, [&](const Owner& stable) { stable.reset_ctx(contexts); });
           })
      .def("cast",
           [](const Owner& self, nb::handle name) {
             released(self, [dtype = to_dtype(name)](const Owner& stable) { stable.cast(dtype); });
           })
      .def(
          "initialize",
          [](const Owner& self, nb::handle callable, const ContextList& contexts, bool force_reinit) {
            const init::Initializer initializer = to_initializer(callable);
            released(self, [&](const Owner& stable) { stable.initialize(initializer, contexts, {force_reinit}); });
          },
          "init"_a.none(), "ctx"_a, "force_reinit"_a);
}

void bind_initializers(nb::module_& module) {
  nb::class_<init::Initializer>(module, "Fill")
      .def("dumps", &init::Initializer::dumps)
      .def("__call__", [](const init::Initializer& self, nb::handle name, const NDArray& array) {
        without_gil([&, text = to_text(name)] { self(text, array); });
      });
  bind_record<InitializerDef>(module, "InitializerRecord")
      .def_prop_ro("alias",
                   [](const InitializerDef& record) { return record.alias == nullptr ? "" : record.alias; })
      .def("create", [](const InitializerDef& record, const nb::dict& arguments) {
        Attrs attrs;
        for (const auto& [name, value] : arguments)
          attrs.push_back({to_text(name), to_attr(value, AttrType::number)});
        return detail::make_initializer(record, attrs);
      });
  module.def("list_initializers", detail::list_initializers, nb::rv_policy::reference);
  module.def("constant_initializer", [](nb::handle value) {
    const NDArray* array = array_in(value);
    return init::Initializer(init::Constant(array != nullptr ? *array : number_in(value)));
  });
  module.def("mixed_initializer", [](const std::vector<std::string>& patterns, const nb::list& callables) {
    std::vector<init::Initializer> initializers;
    for (const nb::handle callable : callables) initializers.push_back(to_initializer(callable));
    return init::Initializer(init::Mixed(patterns, initializers));
  });
  module.def(
      "load_initializer",
      [](const nb::dict& arrays, nb::handle default_init) {
        NamedArrays named;
        for (const auto& [name, array] : arrays)
          named.push_back({to_text(name), array.is_none() ? NDArray() : expect_array(array, "each value")});
        return init::Initializer(init::Load(named, to_initializer(default_init)));
      },
      "arrays"_a, "default_init"_a.none());
}

void bind_parameter(nb::module_& module) {
  nb::class_<Parameter> bound(module, "Parameter");
  bind_shared_members(bound);
  bound.def_prop_ro("name", [](const Parameter& self) { return to_str(self.name()); })
      .def_prop_ro("shape",
                   [](const Parameter& self) {
                     return self.has_known_rank() ? nb::object(to_python(self.shape())) : nb::none();
                   })
      .def_prop_ro("dtype", [](const Parameter& self) { return to_string(self.dtype()); })
      .def_prop_ro(
          "identity",
          [](const Parameter& self) { return reinterpret_cast<std::uintptr_t>(&detail::ParameterCell::of(self)); })
      .def_prop_ro("is_initialized", &Parameter::is_initialized)
      .def_prop_rw(
          "grad_req", [](const Parameter& self) { return name_of(self.grad_req()); },
          [](const Parameter& self, const std::string& name) { self.set_grad_req(to_grad_req(name)); })
      .def_prop_ro("options", options_of)
      .def_prop_ro("deferred_init",
                   [](const Parameter& self) { return to_python(snapshot_of(self)->deferred_initializer); })
      .def_prop_ro("constant_value", [](const Parameter& self) { return snapshot_of(self)->constant_value; })
      .def_prop_rw("lr_mult", &Parameter::lr_mult, &Parameter::set_lr_mult)
      .def_prop_rw("wd_mult", &Parameter::wd_mult, &Parameter::set_wd_mult)
      .def("set_shape",
           [](const Parameter& self, nb::handle shape) {
             without_gil([&, extents = to_shape(shape)] { self.set_shape(extents); });
           })
      .def(
          "set_init", [](const Parameter& self, nb::handle callable) { self.set_init(to_initializer(callable)); },
          "init"_a.none())
      .def("data", [](const Parameter& self,
                      std::optional<Context> context) { return context ? self.data(*context) : self.data(); })
      .def("grad", [](const Parameter& self,
                      std::optional<Context> context) { return context ? self.grad(*context) : self.grad(); })
      .def("restorer",
           [](const Parameter& self) {
             return nb::cpp_function([self, state = snapshot_of(self)] { detail::commit(self, state); });
           })
      .def("list_data", &Parameter::list_data)
      .def("list_grad", &Parameter::list_grad)
      .def("list_ctx", &Parameter::list_ctx)
      .def("set_data", &Parameter::set_data, ReleasesGil())
      .def("replace_copy", replace_copy);
}

/// `rename` is None, or takes a name and gives another, or None.
void make_load_options(LoadOptions* self, const ContextList& contexts, bool allow_missing, bool ignore_extra,
                       const std::string& restore_prefix, bool cast_dtype, const std::string& dtype_source,
                       nb::handle rename) {
  if (dtype_source != "current" && dtype_source != "saved") {
    throw Error(ErrorKind::value, "load: expected dtype_source 'current' or 'saved', got '" + dtype_source + "'");
  }
  new (self) LoadOptions{contexts,     allow_missing,
                         ignore_extra, restore_prefix,
                         cast_dtype,   dtype_source == "saved" ? DTypeSource::saved : DTypeSource::current};
  if (rename.is_none()) return;
  self->rename = [callable = share(rename)](const std::string& name) {
    return with_gil([&] {
      const nb::object renamed = nb::handle(callable.get())(to_str(name));
      return renamed.is_none() ? std::string() : to_text(renamed);
    });
  };
}

void bind_dict(nb::module_& module) {
  nb::class_<LoadOptions>(module, "LoadOptions")
      .def("__init__", make_load_options, "ctx"_a, "allow_missing"_a, "ignore_extra"_a, "restore_prefix"_a,
           "cast_dtype"_a, "dtype_source"_a, "rename"_a.none());
  nb::class_<ParameterDict> bound(module, "ParameterDict");
  bind_shared_members(bound);
  bound.def(nb::init<std::string>())
      .def(nb::init<std::string, const ParameterDict&>())
      .def_prop_ro("prefix", &ParameterDict::prefix)
      .def(
          "at", [](const ParameterDict& self, nb::handle name) { return self[to_text(name)]; }, "name"_a.none())
      .def(
          "get",
          [](ParameterDict& self, nb::handle name, nb::handle shape, const nb::dict& given) {
            return shape.is_none() ? self.get(to_text(name), std::nullopt, to_options(given))
                                   : self.get(to_text(name), to_shape(shape), to_options(given));
          },
          "name"_a.none(), "shape"_a.none(), "given"_a)
      .def("get_constant", [](ParameterDict& self, nb::handle name,
                              const NDArray& value) { return self.get_constant(to_text(name), value); })
      .def("find",
           [](const ParameterDict& self, nb::handle name) { return detail::Sharing::find(self, to_text(name)); })
      .def("parameters", [](const ParameterDict& self) { return std::vector<Parameter>(self.begin(), self.end()); })
      .def("add", &ParameterDict::add)
      .def("update", &ParameterDict::update)
      .def("summary",
           [](const ParameterDict& self, bool as_html) {
             return to_str(
                 released(self, std::mem_fn(as_html ? &ParameterDict::summary_as_html : &ParameterDict::summary)));
           })
      .def("save",
           [](const ParameterDict& self, const Path& path, const std::string& strip_prefix) {
             released(self, [&](const ParameterDict& stable) { stable.save(path, {strip_prefix}); });
           })
      .def("load",
           [](const ParameterDict& self, const ArrayFile& file, const LoadOptions& options) {
             released(self, [&](const ParameterDict& stable) { stable.load(file, options); });
           })
      .def("load_dict", [](const ParameterDict& self, const nb::dict& arrays, const LoadOptions& options) {
        released(self, [&, named = to_named_arrays(arrays, "each value")](const ParameterDict& stable) {
          stable.load_dict(named, options);
        });
      });
}

}  // namespace

void bind_params(nb::module_& module) {
  bind_initializers(module);
  bind_parameter(module);
  bind_dict(module);
}

}  // namespace ndrt::python
