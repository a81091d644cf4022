// Schedules, optimizers and the trainer. The package's modules give them MXNet's signatures.

#include "gluon/internal/optimizer_records.h"
#include "python_bindings/src/records.h"

namespace ndrt::python {
namespace {

using Path = std::filesystem::path;
using ArrayList = std::vector<NDArray>;
using detail::OptimizerDef;
using gluon::Trainer;
using lr_scheduler::LRScheduler;
using lr_scheduler::Warmup;
using optimizer::Optimizer;

Warmup make_warmup(std::int64_t steps, double begin_lr, const std::string& mode) {
  if (mode != "linear" && mode != "constant")
    throw Error(ErrorKind::value, "lr_scheduler: expected warmup_mode 'linear' or 'constant', got '" + mode + "'");
  return {steps, begin_lr,
          mode == "linear" ? lr_scheduler::WarmupMode::linear : lr_scheduler::WarmupMode::constant};
}

void bind_schedules(nb::module_& module) {
  using namespace lr_scheduler;
  nb::class_<Warmup>(module, "Warmup").def(nb::new_(&make_warmup));
  nb::class_<LRScheduler>(module, "Schedule").def("__call__", &LRScheduler::operator());
  module.def("constant", [](double base_lr, const Warmup& warmup) { return LRScheduler({}, base_lr, warmup); });
  module.def("factor", [](std::int64_t step, double factor, double stop, double base_lr, const Warmup& warmup) {
    return LRScheduler(FactorScheduler(step, {factor, stop, base_lr, warmup}));
  });
  module.def("multi_factor",
             [](const std::vector<std::int64_t>& steps, double factor, double base_lr, const Warmup& warmup) {
               return LRScheduler(MultiFactorScheduler(steps, {factor, base_lr, warmup}));
             });
  module.def("poly", [](std::int64_t last, double base_lr, double power, double final_lr, const Warmup& warmup) {
    return LRScheduler(PolyScheduler(last, {base_lr, power, final_lr, warmup}));
  });
  module.def("cosine", [](std::int64_t last, double base_lr, double final_lr, const Warmup& warmup) {
    return LRScheduler(CosineScheduler(last, {base_lr, final_lr, warmup}));
  });
  module.def("choose_base_rate", detail::choose_base_rate, "learning_rate"_a.none(), "base_lr"_a);
}

/// `owner` is None, or the package's optimizer, whose `_schedule` takes the number of an update. Whatever can call
/// it also holds `owner`. A reference from here would hide a cycle from the collector, and a weak one is dead in
/// `__del__`.
LRScheduler schedule_of(nb::handle owner) {
  if (owner.is_none()) return {};
  return LRScheduler([owner](std::int64_t num_update, double) {
    return with_gil([&] { return static_cast<double>(nb::float_(owner.attr("_schedule")(num_update))); });
  });
}

void bind_optimizers(nb::module_& module) {
  bind_record<OptimizerDef>(module, "OptimizerRecord").def_prop_ro("settings", [](const OptimizerDef& record) {
    std::vector<std::string> names;
    for (const Field& field : record.settings) names.emplace_back(field.name);
    return names;
  });
  module.def("list_optimizers", detail::list_optimizers, nb::rv_policy::reference);
  module.def(
      "find_optimizer", [](nb::handle name) { return &detail::find_optimizer(to_text(name)); }, "name"_a,
      nb::rv_policy::reference);
  nb::class_<Optimizer>(module, "Optimizer")
      .def(nb::init<const std::string&>(), "name"_a)
      .def(
          "get", [](const Optimizer& self, const std::string& setting) { return to_python(self.get(setting)); },
          "setting"_a)
      .def(
          "set",
          [](const Optimizer& self, const std::string& setting, nb::handle value) {
            self.set(setting, to_attr(value, AttrType::number));
          },
          "setting"_a, "value"_a.none())
      .def_prop_rw("learning_rate", &Optimizer::learning_rate, &Optimizer::set_learning_rate)
      .def_prop_rw("num_update", &Optimizer::num_update, &Optimizer::set_num_update)
      .def(
          "use_schedule_of",
          [](const Optimizer& self, nb::handle owner) { self.set_lr_scheduler(schedule_of(owner)); },
          "owner"_a.none());
}

void save_checkpoint(const Trainer& self, const Path& path, const nb::dict& extra) {
  const NamedArrays named = to_named_arrays(extra, "save_checkpoint: each value of extra");
  without_gil([&] { self.save_checkpoint(path, named); });
}

template <class Source>
nb::dict load_checkpoint(const Trainer& self, const Source& source) {
  nb::dict extra;
  for (const auto& [name, array] : without_gil([&] { return self.load_checkpoint(source); }))
    extra[to_str(name)] = to_python(array);
  return extra;
}

void bind_trainer(nb::module_& module) {
  nb::class_<Trainer>(module, "Trainer")
      .def("__init__",
           [](Trainer* self, const std::vector<Parameter>& parameters, const Optimizer& chosen, bool distributed) {
             without_gil([&] { new (self) Trainer(parameters, chosen, {distributed}); });
           })
      .def(
          "step", [](const Trainer& self, double batch_size, bool ignore) { self.step(batch_size, {ignore}); },
          ReleasesGil())
      .def(
          "update", [](const Trainer& self, double batch_size, bool ignore) { self.update(batch_size, {ignore}); },
          ReleasesGil())
      .def("allreduce_grads", &Trainer::allreduce_grads, ReleasesGil())
      .def("save_states", &Trainer::save_states, ReleasesGil())
      .def("load_states", nb::overload_cast<const ArrayFile&>(&Trainer::load_states, nb::const_), ReleasesGil())
      .def("load_states", nb::overload_cast<const Path&>(&Trainer::load_states, nb::const_), ReleasesGil())
      .def("save_checkpoint", save_checkpoint)
      .def("load_checkpoint", load_checkpoint<ArrayFile>)
      .def("load_checkpoint", load_checkpoint<Path>);
}

void bind_utilities(nb::module_& module) {
  module.def("clip_global_norm", [](const nb::list& given, double max_norm) {
    const ArrayList arrays = to_arrays(given, "clip_global_norm: each array");
    return without_gil([&] { return gluon::clip_global_norm(arrays, max_norm); });
  });
  module.def("split_data", [](const NDArray& data, std::int64_t slices, std::int64_t axis, bool even) {
    return gluon::split_data(data, slices, {axis, even});
  });
  module.def(
      "split_and_load",
      [](const NDArray& data, const std::vector<Context>& contexts, std::int64_t axis, bool even) {
        return gluon::split_and_load(data, contexts, {axis, even});
      },
      ReleasesGil());
}

}  // namespace

void bind_training(nb::module_ module) {
  bind_schedules(module);
  bind_optimizers(module);
  bind_trainer(module);
  bind_utilities(module);
}

}  // namespace ndrt::python
