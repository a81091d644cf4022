#pragma once

// What save_states and save_checkpoint write: named arrays, as docs/training.md lists them.

#include <ndrt/ops/random.h>

#include "gluon/trainer/trainer_impl.h"

namespace ndrt::detail {

struct TrainerFile {
  struct Entry {
    std::string name;
    ParameterState state;
    NDArray weight;                     ///< Undefined in a file of states, and for a parameter that had no values.
    bool is_frozen = false;             ///< It has no gradient. This is not saved.
    std::optional<std::int64_t> index;  ///< If the rule depends on the order of the parameters.
    std::vector<NDArray> custom;        ///< See CustomStates.
  };

  /// Throws a format error unless the file is whole and consistent. The arrays are on the CPU.
  static TrainerFile read(const ArrayFile& file);
  /// Throws, and leaves the old file, if training could not go on from these values.
  void write(const std::filesystem::path& path) const;

  bool is_checkpoint() const { return !random_states.empty(); }

  OptimizerSettings settings;
  std::vector<Entry> entries;
  std::vector<random::State> random_states;  ///< One for each rank.
  NamedArrays extra;
  std::string custom_name;      ///< That of the custom rule, if there is one.
  std::vector<NDArray> custom;  ///< What it keeps for itself.
};

/// Whether two lists of parameters' names are, position by position, those of one model that was built twice: with
/// another prefix, and with all its blocks' numbers moved on alike.
bool are_of_one_model(const std::vector<std::string>& ours, const std::vector<std::string>& theirs);

}  // namespace ndrt::detail
