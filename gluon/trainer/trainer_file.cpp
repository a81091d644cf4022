#include "gluon/trainer/trainer_file.h"

#include <ndrt/runtime/from_host.h>

#include <limits>

#include "params/internal/files/open_file.h"
#include "params/internal/files/saving.h"
#include "runtime/internal/copy.h"

namespace ndrt::detail {
namespace {

constexpr std::int64_t kVersion = 2;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Describes ParameterState's `arrays[i]`.
StateDef state_at(const OptimizerDef& optimizer, std::size_t i) {
  return i == 0 ? StateDef{.name = "master", .optional = true} : optimizer.states[i - 1];
}

/// Hands out each array of a file once, so that what is left over can be refused.
class Contents {
 public:
  explicit Contents(const NamedArrays& arrays) {
    for (const auto& [name, array] : arrays) {
      if (!array.defined() || !arrays_.emplace(name, array).second)
        fail(ErrorKind::format, "{:?} has no values, or is there twice", name);
    }
  }

  bool has(const std::string& name) const { return arrays_.contains(name); }

  /// Undefined if there is none.
  NDArray take(const std::string& name) {
    const auto found = arrays_.extract(name);
    return found ? found.mapped() : NDArray();
  }

  template <class T>
  std::vector<T> take_values(const std::string& name) {
    const NDArray array = take(name);
    if (!array.defined() || array.dtype() != dtype_of<T>)
      fail(ErrorKind::format, "{:?} is missing, or is not {}", name, dtype_of<T>);
    return array.to_vector<T>();
  }

  template <class T>
  T take_number(const std::string& name) {
    const std::vector<T> values = take_values<T>(name);
    if (values.size() != 1) fail(ErrorKind::format, "{:?} should be one number, but has {}", name, values.size());
    return values[0];
  }

  std::string take_text(const std::string& name) {
    const std::vector<std::uint8_t> letters = take_values<std::uint8_t>(name);
    return {letters.begin(), letters.end()};
  }

  /// Those named by `before`, a number from 0, and `after`.
  std::vector<NDArray> take_numbered(std::string_view before, std::string_view after) {
    std::vector<NDArray> found;
    do {
      found.push_back(take(fmt::format("{}{}{}", before, found.size(), after)));
    } while (found.back().defined());
    found.pop_back();
    return found;
  }

  void check_all_taken() const {
    if (!arrays_.empty()) fail(ErrorKind::format, "{:?} does not belong in it", arrays_.begin()->first);
  }

 private:
  std::map<std::string, NDArray> arrays_;
};

/// A setting that the file lacks keeps its default: it may be None, or newer than the file.
OptimizerSettings read_settings(Contents& contents) {
  OptimizerSettings settings(find_optimizer(contents.take_text("trainer:optimizer")));
  for (const Field& field : settings.record().settings) {
    const std::string name = fmt::format("trainer:{}", field.name);
    if (!contents.has(name)) continue;
    settings.set(field, field.type == AttrType::real ? Attr(contents.take_number<double>(name))
                                                     : Attr(contents.take_number<std::int64_t>(name)));
  }
  settings.set_num_update(contents.take_number<std::int64_t>("trainer:num_update"));
  return settings;
}

TrainerFile::Entry read_entry(Contents& contents, const std::string& name, const TrainerFile& file) {
  TrainerFile::Entry entry{
      name, {contents.take_number<std::int64_t>("updates:" + name)}, contents.take("arg:" + name)};
  ParameterState& state = entry.state;
  if (state.updates < 0 || state.updates > kMostUpdates)
    fail(ErrorKind::format, "parameter {:?} cannot have had {} updates", name, state.updates);
  for (std::size_t i = 0; i <= file.settings.record().states.size(); ++i) {
    const StateDef described = state_at(file.settings.record(), i);
    const std::string key = fmt::format("{}:{}", described.name, name);
    const NDArray& array = state.arrays[i] = contents.take(key);
    if (array.defined() && !is_floating(array.dtype()))
      fail(ErrorKind::format, "{:?} is {}, not floating", key, array.dtype());
    if (!array.defined() && !described.optional && state.updates > 0)
      fail(ErrorKind::format, "parameter {:?} lacks its {}", name, described.name);
  }
  if (file.is_checkpoint() && state.updates > 0 && !entry.weight.defined())
    fail(ErrorKind::format, "parameter {:?} lacks its weight", name);
  if (!file.custom_name.empty()) {
    entry.custom = contents.take_numbered("custom", ":" + name);
  } else if (depends_on_order(file.settings.common().settings.rule)) {
    entry.index = contents.take_number<std::int64_t>("index:" + name);
    if (*entry.index < 0) fail(ErrorKind::format, "parameter {:?} cannot have the index {}", name, *entry.index);
  }
  return entry;
}

TrainerFile parse(const NamedArrays& arrays) {
  if (!arrays.contains(kVersionName))
    fail(ErrorKind::format, "no trainer wrote it; for weights alone, use load_parameters or ParameterDict's load");
  Contents contents(arrays);
  const auto version = contents.take_number<std::int64_t>(kVersionName);
  if (version < 1 || version > kVersion) {
    fail(ErrorKind::format, "it has format version {}, and this ndrt reads versions 1 to {}; upgrade ndrt", version,
         kVersion);
  }
  TrainerFile file{read_settings(contents)};
  // Version 1 differs only in that every file had the settings of both SGD and Adam.
  for (const char* setting : {"trainer:momentum", "trainer:beta1", "trainer:beta2", "trainer:epsilon"}) {
    if (version == 1) contents.take(setting);
  }

  if (arrays.contains("trainer:custom")) {
    file.custom_name = contents.take_text("trainer:custom");
    file.custom = contents.take_numbered("trainer:custom", "");
  }
  if (arrays.contains("trainer:random")) {
    const std::vector<std::int64_t> words = contents.take_values<std::int64_t>("trainer:random");
    if (words.empty() || words.size() % 2 != 0) fail(ErrorKind::format, "the random state is not in pairs");
    for (std::size_t i = 0; i < words.size(); i += 2)
      file.random_states.push_back(
          {static_cast<std::uint64_t>(words[i]), static_cast<std::uint64_t>(words[i + 1])});
  }
  if (arrays.contains("trainer:forks")) {
    const std::vector<std::int64_t> forks = contents.take_values<std::int64_t>("trainer:forks");
    if (forks.size() != file.random_states.size())
      fail(ErrorKind::format, "the counts of forks are not one for each rank");
    for (std::size_t i = 0; i < forks.size(); ++i) file.random_states[i].forks = forks[i];
  }
  for (const NamedArray& named : arrays) {
    const std::string own_name = named.name.substr(named.name.find(':') + 1);
    if (named.name.starts_with("updates:")) file.entries.push_back(read_entry(contents, own_name, file));
    if (named.name.starts_with("extra:")) file.extra.push_back({own_name, contents.take(named.name)});
  }
  contents.check_all_taken();
  return file;
}

/// By their bits, in which NaN is above infinity, so that a save is not slowed.
void check_values(const NDArray& slab, bool may_be_infinite) {
  if (!is_floating(slab.dtype())) return;
  visit_word(slab.dtype(), [&]<class Word>(Word) {
    Word infinity = 0;
    convert_on_host(&infinity, slab.dtype(), &kInfinity, DType::float64, 1);
    const auto* words = reinterpret_cast<const Word*>(address(view_of(slab)));
    constexpr Word kMagnitude = std::numeric_limits<Word>::max() >> 1;
    Word largest = 0;
    for (std::int64_t i = 0, size = slab.size(); i < size; ++i)
      largest = std::max<Word>(largest, words[i] & kMagnitude);
    if (largest > infinity || (largest == infinity && !may_be_infinite)) {
      fail(ErrorKind::value, "it has non-finite values ({}), from which training could not resume",
           largest > infinity ? "NaN" : "inf");
    }
  });
}

}  // namespace

TrainerFile TrainerFile::read(const ArrayFile& file) {
  const NamedArrays arrays = file.load_all(cpu());
  try {
    return parse(arrays);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::out_of_memory) throw;
    fail(ErrorKind::format, "cannot load '{}': {}", printable(OpenFile::of(file).input.path().string()),
         error.what());
  }
}

void TrainerFile::write(const std::filesystem::path& path) const {
  NamedArrays arrays;
  const auto add_number = [&](const std::string& name, auto number) {
    arrays.push_back({name, array({number}, cpu())});
  };
  add_number(kVersionName, kVersion);
  const OptimizerDef& optimizer = settings.record();
  const auto add_text = [&](const std::string& name, const std::string& text) {
    arrays.push_back({name, array(std::vector<std::uint8_t>(text.begin(), text.end()), cpu())});
  };
  add_text("trainer:optimizer", lower_case(optimizer.name));
  if (!custom_name.empty()) add_text("trainer:custom", custom_name);
  for (std::size_t i = 0; i < custom.size(); ++i) arrays.push_back({fmt::format("trainer:custom{}", i), custom[i]});
  for (const Field& field : optimizer.settings) {
    const std::string name = fmt::format("trainer:{}", field.name);
    const Attr::Value value = settings.get(field).value();
    if (const auto* real = std::get_if<double>(&value)) add_number(name, *real);
    if (const auto* whole = std::get_if<std::int64_t>(&value)) add_number(name, *whole);
    if (const auto* flag = std::get_if<bool>(&value)) add_number(name, std::int64_t{*flag});
  }
  add_number("trainer:num_update", settings.num_update);
  if (is_checkpoint()) {
    std::vector<std::int64_t> words;
    for (const random::State& state : random_states)
      words.insert(words.end(), {static_cast<std::int64_t>(state.seed), static_cast<std::int64_t>(state.draws)});
    arrays.push_back({"trainer:random", array(words, {std::ssize(random_states), 2}, cpu())});
  }
  if (std::ranges::any_of(random_states, &random::State::forks)) {
    std::vector<std::int64_t> forks;
    for (const random::State& state : random_states) forks.push_back(static_cast<std::int64_t>(state.forks));
    arrays.push_back({"trainer:forks", array(forks, cpu())});
  }
  std::map<std::size_t, bool> checked;  // By position, whether the array may be infinite.
  const auto add_checked = [&](const std::string& name, const NDArray& values, bool may_be_infinite) {
    if (!values.defined()) return;
    checked[arrays.size()] = may_be_infinite;
    arrays.push_back({name, values});
  };
  for (const auto& [name, state, weight, is_frozen, index, own] : entries) {
    add_number("updates:" + name, state.updates);
    if (index) add_number("index:" + name, *index);
    for (std::size_t i = 0; i < own.size(); ++i) add_checked(fmt::format("custom{}:{}", i, name), own[i], true);
    // What was never trained may be a mask, of -inf.
    add_checked("arg:" + name, weight, is_frozen && state.updates == 0);
    for (std::size_t i = 0; i <= optimizer.states.size(); ++i) {
      const StateDef described = state_at(optimizer, i);
      add_checked(fmt::format("{}:{}", described.name, name), state.arrays[i], described.may_be_infinite);
    }
  }
  for (const auto& [name, values] : extra) arrays.push_back({"extra:" + name, values});
  Outgoing outgoing = outgoing_of(arrays, {});
  outgoing.on_slab = [&](std::size_t index, const NDArray& slab) {
    if (checked.contains(index)) check_values(slab, checked.at(index));
  };
  write_file(path, outgoing);
}

}  // namespace ndrt::detail
