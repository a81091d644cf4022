// Between a trainer and its files.

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/creation.h>

#include "gluon/trainer/trainer_file.h"
#include "ops/internal/promotion.h"
#include "params/internal/files/open_file.h"
#include "params/internal/narrowing.h"

namespace ndrt {
namespace detail {
namespace {

TrainerFile states_of(TrainerImpl& trainer) {
  if (trainer.is_updating)
    fail(ErrorKind::state, "cannot save the trainer: a signal has interrupted its update, which is half done");
  trainer.pending_steps.wait_and_settle(trainer);
  TrainerFile file{OptimizerSettings(trainer.settings().record())};
  file.settings.copy_from(trainer.settings());
  CustomStates custom;
  if (trainer.custom_rule) {
    custom = trainer.custom_rule->save();
    file.custom_name = trainer.custom_rule->name;
    file.custom = custom.at(trainer.parameters.size());
  }
  const bool is_ordered = depends_on_order(file.settings.common().settings.rule);
  for (const KeptParameter& kept : trainer.parameters) {
    TrainerFile::Entry& entry = file.entries.emplace_back(TrainerFile::Entry{kept.parameter.name(), kept.state});
    if (trainer.custom_rule) {
      entry.custom = custom[kept.index];
    } else if (is_ordered) {
      entry.index = static_cast<std::int64_t>(kept.index);
    }
  }
  return file;
}

std::vector<random::State> gather_random_states(Group* group) {
  const random::State own = random::get_state();
  if (group == nullptr) return {own};
  NDArray all;
  group->handshake("save_checkpoint", [&] {
    all = zeros({group->size(), 3}, cpu(), DType::uint64);
    return "";
  });
  auto* const words = all.mutable_data<std::uint64_t>();
  std::ranges::copy(std::array{own.seed, own.draws, own.forks}, words + std::int64_t{3} * group->rank());
  group->sum(all);
  std::vector<random::State> states;
  for (std::int64_t rank = 0; rank < group->size(); ++rank)
    states.push_back({words[3 * rank], words[3 * rank + 1], words[3 * rank + 2]});
  return states;
}

/// A load that has been checked, and has all of its memory, but has changed nothing yet.
class Restoration {
 public:
  Restoration(TrainerImpl& trainer, const ArrayFile& source, bool with_weights)
      : file(TrainerFile::read(source)),
        trainer_(trainer),
        path_(OpenFile::of(source).input.path()),
        with_weights_(with_weights) {
    if (with_weights && !file.is_checkpoint())
      refuse("save_states wrote it, so it has no weights; use load_states");
    const bool is_custom = !file.custom_name.empty();
    const std::string name = is_custom ? file.custom_name : file.settings.record().name;
    if (name != trainer.optimizer_name() || is_custom != trainer.custom_rule.has_value() ||
        &file.settings.record() != &trainer.settings().record())
      refuse(
          fmt::format("its optimizer is {}, but the trainer's is {}", printable(name), trainer.optimizer_name()));
    trainer.pending_steps.wait_and_settle(trainer);
    put_entries_in_order();
    for (std::size_t i = 0; i < file.entries.size(); ++i) {
      changed_.push_back(changed_copy(snapshot_of(trainer.parameters[i].parameter),
                                      [&](ParameterImpl& parameter) { prepare(parameter, file.entries[i]); }));
    }
    if (trainer.custom_rule) prepare_custom(*trainer.custom_rule);
  }

  void commit() {
    if (commit_custom_) commit_custom_();
    for (std::size_t i = 0; i < file.entries.size(); ++i) {
      KeptParameter& kept = trainer_.parameters[i];
      const TrainerFile::Entry& entry = file.entries[i];
      kept.state = entry.state;
      // A model that was built again may have names that sort otherwise.
      if (entry.index) kept.index = static_cast<std::size_t>(*entry.index);
      if (!with_weights_ || !entry.weight.defined()) continue;
      if (kept.parameter.is_initialized()) {
        kept.parameter.set_data(entry.weight);
      } else {
        detail::commit(kept.parameter, changed_[i]);
      }
    }
    trainer_.settings().copy_from(file.settings);
  }

  TrainerFile file;

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    fail(ErrorKind::value, "cannot load '{}', and nothing was changed: {}", printable(path_.string()), problem);
  }

  /// By name or, for a model that was built again under other names, by position.
  void put_entries_in_order() {
    std::vector<std::string> ours;
    std::vector<std::string> theirs;
    std::map<std::string, TrainerFile::Entry> by_name;
    for (const KeptParameter& kept : trainer_.parameters) ours.push_back(kept.parameter.name());
    for (const TrainerFile::Entry& entry : file.entries) by_name[theirs.emplace_back(entry.name)] = entry;
    const auto missing =
        std::ranges::find_if(ours, [&](const std::string& name) { return !by_name.contains(name); });
    if (missing != ours.end() && are_of_one_model(ours, theirs)) return;
    if (missing != ours.end()) {
      refuse(fmt::format("it lacks parameter {:?}{}", *missing, suggest(*missing, {theirs.begin(), theirs.end()})));
    }
    file.entries.clear();
    for (const std::string& name : ours) file.entries.push_back(by_name.extract(name).mapped());
    if (!by_name.empty()) refuse(fmt::format("the trainer lacks its parameter {:?}", by_name.begin()->first));
  }

  void prepare_custom(const CustomRule& rule) {
    CustomStates states(file.entries.size() + 1);
    for (std::size_t i = 0; i < file.entries.size(); ++i)
      states[trainer_.parameters[i].index] = file.entries[i].custom;
    states.back() = file.custom;
    commit_custom_ = rule.prepare_load(states);
  }

  /// `parameter` is a copy, which gets the weight if it has no values yet.
  void prepare(ParameterImpl& parameter, TrainerFile::Entry& entry) const {
    ParameterState& state = entry.state;
    const auto take_shape = [&](const NDArray& array) {
      if (!array.defined()) return;
      if (parameter.merged_shape(array.shape()) != array.shape()) {
        refuse(fmt::format("parameter {:?} has shape {}, but {} in the file", parameter.name, parameter.shape,
                           array.shape()));
      }
      parameter.shape = array.shape();
      parameter.rank_is_known = true;
    };
    take_shape(entry.weight);
    std::ranges::for_each(state.arrays, take_shape);
    if (with_weights_ && entry.weight.defined()) {
      if (entry.weight.dtype() != parameter.dtype) {
        refuse(fmt::format("parameter {:?} is {}, but {} in the file; cast it first", parameter.name,
                           parameter.dtype, entry.weight.dtype()));
      }
      if (parameter.contexts.empty()) parameter.contexts = resolve({});
      if (parameter.copies.empty()) parameter.adopt(entry.weight);
    }
    const DType dtype = widened(parameter.dtype);
    for (const NDArray& array : state.arrays) {
      const LostValues lost = array.defined() && is_floating(dtype) ? lost_values(array, dtype) : LostValues();
      if (lost.count > 0) refuse(fmt::format("the state of {:?} has {}", parameter.name, lost.describe(dtype)));
    }
    if (parameter.contexts.empty()) return;
    for (NDArray& array : state.arrays) {
      if (array.defined()) array = array.as_in_context(parameter.contexts[0]);
    }
  }

  TrainerImpl& trainer_;
  std::filesystem::path path_;
  bool with_weights_;
  std::vector<Snapshot> changed_;
  std::function<void()> commit_custom_;
};

/// The file is opened in the handshake, so that all ranks hear if one cannot.
NamedArrays restore_checkpoint(TrainerImpl& trainer, const std::function<ArrayFile()>& open) {
  const ChangingTrainer held(trainer, "load_checkpoint");
  Group* const group = trainer.group;
  const auto group_held = Group::lock(group);
  const autograd::Pause pause;
  std::optional<Restoration> restoration;
  TrainerFile* file = nullptr;
  Group::on_all_ranks(group, "load_checkpoint", [&] {
    file = &restoration.emplace(trainer, open(), true).file;
    return fmt::format("a file from update {}", file->settings.num_update);
  });
  restoration->commit();  // NOLINT(bugprone-unchecked-optional-access): on_all_ranks has run its action.
  // A rank that the saved run did not have keeps the generator that it has.
  const std::size_t rank = group == nullptr ? 0 : group->rank();
  if (rank < file->random_states.size()) random::set_state(file->random_states[rank]);
  return std::move(file->extra);  // A copy could run out of memory, now that all has changed.
}

}  // namespace
}  // namespace detail

namespace gluon {

void Trainer::save_states(const std::filesystem::path& path) const {
  const std::lock_guard held(impl_->mutex);
  const detail::OwnPoolScope own_pool;
  detail::states_of(*impl_).write(path);
}

void Trainer::load_states(const std::filesystem::path& path) const {
  const detail::ChangingTrainer held(*impl_, "load_states");
  detail::Restoration(*impl_, ArrayFile(path), false).commit();
}

void Trainer::load_states(const ArrayFile& file) const {
  const detail::ChangingTrainer held(*impl_, "load_states");
  detail::Restoration(*impl_, file, false).commit();
}

void Trainer::save_checkpoint(const std::filesystem::path& path, const NamedArrays& extra) const {
  const std::lock_guard held(impl_->mutex);
  const detail::OwnPoolScope own_pool;
  detail::Group* const group = impl_->group;
  const auto group_held = detail::Group::lock(group);
  const std::vector<random::State> random_states = detail::gather_random_states(group);
  detail::Group::on_all_ranks(group, "save_checkpoint", [&] {
    if (group != nullptr && group->rank() != 0) return "";
    detail::TrainerFile file = detail::states_of(*impl_);
    for (std::size_t i = 0; i < file.entries.size(); ++i) {
      const detail::Snapshot parameter = detail::snapshot_of(impl_->parameters[i].parameter);
      if (!parameter->is_deferred()) file.entries[i].weight = parameter->mean_of_copies();
      file.entries[i].is_frozen = parameter->effective_grad_req() == GradReq::null;
    }
    file.random_states = random_states;
    file.extra = extra;
    file.write(path);
    return "";
  });
}

NamedArrays Trainer::load_checkpoint(const std::filesystem::path& path) const {
  return detail::restore_checkpoint(*impl_, [&] { return ArrayFile(path); });
}

NamedArrays Trainer::load_checkpoint(const ArrayFile& file) const {
  return detail::restore_checkpoint(*impl_, [&] { return file; });
}

}  // namespace gluon
}  // namespace ndrt
