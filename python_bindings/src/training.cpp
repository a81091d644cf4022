// Schedules, optimizers and the trainer. The package's modules give them MXNet's signatures.

#include "gluon/internal/optimizer_impl.h"
#include "python_bindings/src/convert.h"

namespace ndrt::python {
namespace {

using Path = std::filesystem::path;
using ArrayList = std::vector<NDArray>;
using detail::OptimizerImpl;
using detail::OptimizerSettings;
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
std::shared_ptr<LRScheduler> schedule_of(nb::handle owner) {
  if (owner.is_none()) return nullptr;
  return std::make_shared<LRScheduler>([owner](std::int64_t num_update, double) {
    return with_gil([&] { return static_cast<double>(nb::float_(owner.attr("_schedule")(num_update))); });
  });
}

template <class T>
void bind_setting(nb::class_<Optimizer>& bound, const char* name, T OptimizerSettings::* member) {
  bound.def_prop_rw(
      name, [member](const Optimizer& self) { return OptimizerImpl::of(self).current_settings().*member; },
      [member](const Optimizer& self, T value) {
        OptimizerImpl::of(self).change_settings([&](OptimizerSettings& settings) { settings.*member = value; });
      });
}

void bind_optimizers(nb::module_& module) {
  nb::class_<Optimizer> bound(module, "Optimizer");
  for (const auto& [name, member] : detail::kRealSettings) bind_setting(bound, name, member);
  bind_setting(bound, "multi_precision", &OptimizerSettings::multi_precision);
  bind_setting(bound, "begin_num_update", &OptimizerSettings::begin_num_update);
  bind_setting(bound, "num_update", &OptimizerSettings::num_update);
  bound.def("current_rate", &Optimizer::learning_rate)
      .def("set_learning_rate", &Optimizer::set_learning_rate)
      .def(
          "use_schedule_of",
          [](const Optimizer& self, nb::handle owner) { OptimizerImpl::of(self).schedule = schedule_of(owner); },
          "owner"_a.none());
  module.def("sgd", [] { return Optimizer(optimizer::SGD()); });
  module.def("adam", [] { return Optimizer(optimizer::Adam()); });
  module.def("adamw", [] { return Optimizer(optimizer::AdamW()); });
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
