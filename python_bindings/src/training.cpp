// Schedules, optimizers, the trainer and its ranks. The package's modules give them MXNet's signatures.

#include <ndrt/gluon/distributed.h>
#include <ndrt/gluon/trainer.h>
#include <ndrt/ops/registry.h>

#include "gluon/internal/custom_rule.h"
#include "gluon/internal/optimizer_records.h"
#include "python_bindings/src/records.h"

namespace ndrt::python {
namespace {

using Path = std::filesystem::path;
using detail::OptimizerDef;
using gluon::Trainer;
using optimizer::Optimizer;
using namespace lr_scheduler;

struct ScheduleDef {
  const char* name;
  const char* doc;
  OptionsDef options;
  LRScheduler (*make)(const void* arguments);
};

/// The arguments of `Schedule(first, options)`, in one flat list as MXNet takes them.
template <class Schedule, class First, class Options>
struct Arguments : Options, Warmup {
  First first = {};

  static LRScheduler make(const void* arguments) {
    const auto& self = *static_cast<const Arguments*>(arguments);
    Options options = self;
    options.warmup = self;
    return Schedule(self.first, options);
  }

  static constexpr Field base() { return field<&Options::base_lr, Arguments>("base_lr", "After the warm-up."); }

  static constexpr ScheduleDef record(const char* name, const char* doc, const Field& first, const auto&... rest) {
    return {name, doc,
            describe_options<Arguments>(
                required(first), rest...,
                field<&Warmup::steps, Arguments>("warmup_steps", "The updates before this one are the warm-up."),
                field<&Warmup::begin_lr, Arguments>("warmup_begin_lr", "The rate that the warm-up begins at."),
                field<&Warmup::mode, Arguments>("warmup_mode", "Whether it rises in a line, or stays there.",
                                                {"linear", "constant"})),
            make};
  }
};

using Factor = Arguments<FactorScheduler, std::int64_t, FactorOptions>;
using MultiFactor = Arguments<MultiFactorScheduler, std::vector<std::int64_t>, MultiFactorOptions>;
using Poly = Arguments<PolyScheduler, std::int64_t, PolyOptions>;
using Cosine = Arguments<CosineScheduler, std::int64_t, CosineOptions>;

constexpr ScheduleDef kSchedules[] = {
    Factor::record("FactorScheduler", "Multiplies the rate by `factor` after every `step` updates.",
                   field<&Factor::first>("step", "1 or more."),
                   field<&Factor::factor, Factor>("factor", "From 0 to 1."),
                   field<&Factor::stop_factor_lr, Factor>("stop_factor_lr", "The rate is never lowered past it."),
                   Factor::base()),
    MultiFactor::record("MultiFactorScheduler",
                        "Multiplies the rate by `factor` after each of the updates in `step`.",
                        field<&MultiFactor::first>("step", "They must rise."),
                        field<&MultiFactor::factor, MultiFactor>("factor", "From 0 to 1."), MultiFactor::base()),
    Poly::record("PolyScheduler", "Falls as a power of the share of the updates that is left.",
                 field<&Poly::first>("max_update", "Where the fall ends."), Poly::base(),
                 field<&Poly::pwr, Poly>("pwr", "The power."),
                 field<&Poly::final_lr, Poly>("final_lr", "The rate from then on.")),
    Cosine::record("CosineScheduler", "Falls along half a wave.",
                   field<&Cosine::first>("max_update", "Where the fall ends."), Cosine::base(),
                   field<&Cosine::final_lr, Cosine>("final_lr", "The rate from then on."))};

void bind_schedules(nb::module_& module) {
  bind_record<ScheduleDef>(module, "ScheduleRecord")
      .def("rate", [](const ScheduleDef& record, std::int64_t num_update, const nb::args& arguments) {
        return record.make(to_options(record.name, record.options, arguments, 0).get())(num_update);
      });
  module.def("list_schedules", [] { return std::vector(std::begin(kSchedules), std::end(kSchedules)); });
  module.def("choose_base_rate", detail::choose_base_rate, "learning_rate"_a.none(), "base_lr"_a);
}

/// `owner` is None, or the package's optimizer, whose `_schedule` takes the number of an update. Whatever can call
/// the result also holds `owner`. A reference from here would hide a cycle from the collector, and a weak one is
/// dead in `__del__`.
LRScheduler schedule_of(nb::handle owner) {
  if (owner.is_none()) return {};
  return LRScheduler([owner](std::int64_t num_update, double) {
    return with_gil([&] { return static_cast<double>(nb::float_(owner.attr("_schedule")(num_update))); });
  });
}

/// `arrays` are the weight, its gradient and its states. `lr` and `wd` include the multipliers.
void update_weight(const Optimizer& self, const nb::list& arrays, double lr, double wd, std::int64_t t,
                   int position, int parameters) {
  const std::vector<NDArray> given = to_arrays(arrays, "update: the weight, the gradient and each state");
  if (given.empty()) throw Error(ErrorKind::type, "update: the weight is missing");
  const detail::SingleUpdate update{detail::common_options_of(self).settings, lr, wd, t, position, parameters};
  without_gil([&] { detail::update_weight(given, update); });
}

void bind_optimizers(nb::module_& module) {
  bind_record<OptimizerDef>(module, "OptimizerRecord")
      .def_prop_ro("settings",
                   [](const OptimizerDef& record) {
                     std::vector<std::string> names;
                     for (const Field& field : record.settings) names.emplace_back(field.name);
                     return names;
                   })
      .def_prop_ro("num_states", [](const OptimizerDef& record) { return record.states.size(); });
  module.def("list_optimizers", detail::list_optimizers, nb::rv_policy::reference);
  module.def(
      "find_optimizer", [](nb::handle name) { return &detail::find_optimizer(to_text(name)); }, "name"_a,
      nb::rv_policy::reference);
  nb::class_<Optimizer>(module, "Optimizer")
      .def(nb::init<const std::string&>(), "name"_a)
      .def("get", [](const Optimizer& self, const std::string& setting) { return to_python(self.get(setting)); })
      .def(
          "set",
          [](const Optimizer& self, const std::string& setting, nb::handle value) {
            self.set(setting, to_attr(value, AttrType::number));
          },
          "setting"_a, "value"_a.none())
      .def("update", update_weight)
      .def_prop_ro(
          "states_in_use",
          [](const Optimizer& self) { return states_in_use(detail::common_options_of(self).settings.rule); })
      .def_prop_ro(
          "depends_on_order",
          [](const Optimizer& self) { return depends_on_order(detail::common_options_of(self).settings.rule); })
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

/// `rule` is the package's `_CustomRule`, which the package's trainer holds, as for schedule_of.
void use_custom_rule(const Trainer& self, const std::string& name, nb::handle rule) {
  using detail::CustomStates;
  const auto update = [rule](std::size_t index, const NDArray& weight, const NDArray& gradient, double batch_size) {
    with_gil([&] { rule.attr("update")(index, to_python(weight), to_python(gradient), batch_size); });
  };
  const auto save = [rule] { return with_gil([&] { return nb::cast<CustomStates>(rule.attr("save")()); }); };
  const auto prepare_load = [rule](const CustomStates& states) -> std::function<void()> {
    const auto commit = with_gil([&] { return share(rule.attr("prepare_load")(states)); });
    return [commit] { with_gil([&] { nb::handle{commit.get()}(); }); };
  };
  detail::set_custom_rule(self, {name, update, save, prepare_load});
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
      .def("set_indices", detail::set_indices)
      .def("use_custom_rule", use_custom_rule)
      .def("allreduce_grads", &Trainer::allreduce_grads, ReleasesGil())
      .def("save_states", &Trainer::save_states, ReleasesGil())
      .def("load_states", nb::overload_cast<const ArrayFile&>(&Trainer::load_states, nb::const_), ReleasesGil())
      .def("load_states", nb::overload_cast<const Path&>(&Trainer::load_states, nb::const_), ReleasesGil())
      .def("save_checkpoint", save_checkpoint)
      .def("load_checkpoint", load_checkpoint<ArrayFile>)
      .def("load_checkpoint", load_checkpoint<Path>);
  module.def("clip_global_norm", [](const nb::list& given, double max_norm) {
    const std::vector<NDArray> arrays = to_arrays(given, "clip_global_norm: each array");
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

void bind_distributed(nb::module_ module) {
  module.def("rank", distributed::rank, ReleasesGil());
  module.def("size", distributed::size, ReleasesGil());
  module.def("local_rank", distributed::local_rank, ReleasesGil(),
             "The rank among the processes of this machine, by which to choose a GPU.");
  module.def("barrier", distributed::barrier, ReleasesGil());
  module.def("set_timeout", distributed::set_timeout, "seconds"_a,
             "How long a call waits for the other ranks before it raises: half an hour at first.");
  module.def("allreduce", [](const nb::list& given) {
    const std::vector<NDArray> arrays = to_arrays(given, "allreduce: each array");
    without_gil([&] { distributed::allreduce(arrays); });
  });
  module.def("broadcast", [](const nb::list& given, int root) {
    const std::vector<NDArray> arrays = to_arrays(given, "broadcast: each array");
    without_gil([&] { distributed::broadcast(arrays, root); });
  });
}

}  // namespace

void bind_training(nb::module_& module) {
  nb::module_ training = module.def_submodule("training");
  bind_schedules(training);
  bind_optimizers(training);
  bind_trainer(training);
  bind_distributed(module.def_submodule("distributed"));
}

}  // namespace ndrt::python
