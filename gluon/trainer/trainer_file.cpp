#include "gluon/trainer/trainer_file.h"

#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <limits>
#include <map>

#include "params/internal/files/open_file.h"
#include "params/internal/files/saving.h"
#include "params/internal/text.h"
#include "runtime/internal/copy.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

constexpr std::int64_t kVersion = 1;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr std::pair<const char*, NDArray ParameterState::*> kStateArrays[] = {
    {"master:", &ParameterState::master},
    {"mean:", &ParameterState::mean},
    {"variance:", &ParameterState::variance}};

/// Hands out each array of a file once, so that what is left over can be refused.
class Contents {
 public:
  explicit Contents(const NamedArrays& arrays) {
    for (const auto& [name, array] : arrays) {
      if (!array.defined() || !arrays_.emplace(name, array).second)
        fail(ErrorKind::format, "{:?} has no values, or is there twice", name);
    }
  }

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

  void check_all_taken() const {
    if (!arrays_.empty()) fail(ErrorKind::format, "{:?} does not belong in it", arrays_.begin()->first);
  }

 private:
  std::map<std::string, NDArray> arrays_;
};

TrainerFile::Entry read_entry(Contents& contents, const std::string& name, const TrainerFile& file) {
  TrainerFile::Entry entry{
      name, {contents.take_number<std::int64_t>("updates:" + name)}, contents.take("arg:" + name)};
  ParameterState& state = entry.state;
  if (state.updates < 0 || state.updates > kMostUpdates)
    fail(ErrorKind::format, "parameter {:?} cannot have had {} updates", name, state.updates);
  for (const auto& [prefix, member] : kStateArrays) {
    const NDArray& array = state.*member = contents.take(prefix + name);
    if (array.defined() && !is_floating(array.dtype()))
      fail(ErrorKind::format, "{:?} is {}, not floating", prefix + name, array.dtype());
  }
  if (file.optimizer != "sgd" && state.updates > 0 && !(state.mean.defined() && state.variance.defined()))
    fail(ErrorKind::format, "parameter {:?} lacks its mean or its variance", name);
  if (file.is_checkpoint() && state.updates > 0 && !entry.weight.defined())
    fail(ErrorKind::format, "parameter {:?} lacks its weight", name);
  return entry;
}

TrainerFile parse(const NamedArrays& arrays) {
  if (!arrays.contains(kVersionName))
    fail(ErrorKind::format, "no trainer wrote it; for weights alone, use load_parameters or ParameterDict's load");
  Contents contents(arrays);
  if (const auto version = contents.take_number<std::int64_t>(kVersionName); version != kVersion)
    fail(ErrorKind::format, "it has format version {}, and this ndrt reads version {}; upgrade ndrt", version,
         kVersion);

  TrainerFile file;
  const std::vector<std::uint8_t> letters = contents.take_values<std::uint8_t>("trainer:optimizer");
  file.optimizer.assign(letters.begin(), letters.end());
  for (const auto& [name, member] : kRealSettings)
    file.settings.*member = contents.take_number<double>(fmt::format("trainer:{}", name));
  file.settings.multi_precision = contents.take_number<std::int64_t>("trainer:multi_precision") != 0;
  file.settings.begin_num_update = contents.take_number<std::int64_t>("trainer:begin_num_update");
  file.settings.num_update = contents.take_number<std::int64_t>("trainer:num_update");
  file.settings.check();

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

enum class Allowed { finite, infinite };

/// By their bits, in which NaN is above infinity, so that a save is not slowed.
void check_values(const NDArray& slab, Allowed allowed) {
  if (!is_floating(slab.dtype())) return;
  visit_word(slab.dtype(), [&]<class Word>(Word) {
    Word infinity = 0;
    convert_on_host(&infinity, slab.dtype(), &kInfinity, DType::float64, 1);
    const auto* words = reinterpret_cast<const Word*>(address(view_of(slab)));
    constexpr Word kMagnitude = std::numeric_limits<Word>::max() >> 1;
    Word largest = 0;
    for (std::int64_t i = 0, size = slab.size(); i < size; ++i)
      largest = std::max<Word>(largest, words[i] & kMagnitude);
    if (largest > infinity || (largest == infinity && allowed == Allowed::finite)) {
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
  arrays.push_back(
      {"trainer:optimizer", array(std::vector<std::uint8_t>(optimizer.begin(), optimizer.end()), cpu())});
  for (const auto& [name, member] : kRealSettings) add_number(fmt::format("trainer:{}", name), settings.*member);
  add_number("trainer:multi_precision", std::int64_t{settings.multi_precision});
  add_number("trainer:begin_num_update", settings.begin_num_update);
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
  std::map<std::size_t, Allowed> checked;
  const auto add_checked = [&](const std::string& name, const NDArray& values, Allowed allowed) {
    if (!values.defined()) return;
    checked[arrays.size()] = allowed;
    arrays.push_back({name, values});
  };
  for (const auto& [name, state, weight, is_frozen] : entries) {
    add_number("updates:" + name, state.updates);
    // What was never trained may be a mask, of -inf.
    add_checked("arg:" + name, weight, is_frozen && state.updates == 0 ? Allowed::infinite : Allowed::finite);
    // An infinite variance only stops its element.
    for (const auto& [prefix, member] : kStateArrays)
      add_checked(prefix + name, state.*member,
                  member == &ParameterState::variance ? Allowed::infinite : Allowed::finite);
  }
  for (const auto& [name, values] : extra) arrays.push_back({"extra:" + name, values});
  Outgoing outgoing = outgoing_of(arrays, {});
  outgoing.check = [&](std::size_t index, const NDArray& slab) {
    if (checked.contains(index)) check_values(slab, checked.at(index));
  };
  write_file(path, outgoing);
}

}  // namespace ndrt::detail
