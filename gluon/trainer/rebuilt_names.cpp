#include <charconv>
#include <set>

#include "gluon/trainer/trainer_file.h"

namespace ndrt::detail {
namespace {

constexpr std::string_view kSeparators = "_.";

/// A name less the model's prefix: "dense", 2 and "_weight". Later numbers, as in "lstm0_l1_bias", are no block's.
struct SplitName {
  std::string_view kind;
  std::optional<std::int32_t> number;
  std::string_view rest;
};

/// Up to the first separator.
std::string_view first_word(std::string_view name) { return name.substr(0, name.find_first_of(kSeparators)); }

std::string_view without_number(std::string_view word) {
  return word.substr(0, word.find_last_not_of("0123456789") + 1);
}

/// As in "l0_i2h_weight". These tell a recurrent layer's parameters apart, and are the same in each build.
bool is_recurrent_part(std::string_view word) {
  const std::string_view stem = without_number(word);
  return word == "i2h" || word == "h2h" || (stem != word && (stem == "l" || stem == "r"));
}

SplitName split(std::string_view name) {
  const std::string_view word = first_word(name);
  const std::string_view stem = without_number(word);
  std::int32_t number = 0;
  if (is_recurrent_part(word) || std::from_chars(word.begin() + stem.size(), word.end(), number).ec != std::errc{})
    return {name, {}, {}};
  return {stem, number, name.substr(word.size())};
}

struct Model {
  std::vector<std::string_view> prefix;  ///< The words that all its names start with, less their numbers.
  std::vector<std::string_view> names;   ///< Less that.
};

Model without_prefix(const std::vector<std::string>& names) {
  std::string_view shared = names[0];
  for (const std::string& name : names) shared = {shared.begin(), std::ranges::mismatch(shared, name).in1};
  Model model;
  std::size_t length = 0;
  for (;;) {
    const std::string_view word = first_word(shared.substr(length));
    if (length + word.size() == shared.size() || is_recurrent_part(word)) break;
    model.prefix.push_back(without_number(word));
    length += word.size() + 1;
  }
  for (const std::string_view name : names) model.names.push_back(name.substr(length));
  return model;
}

/// If so, a parameter would get another's values though the file has some under its own name.
template <class Names>
bool has_moved_name(const Names& ours, const Names& theirs) {
  const std::set<std::string_view> saved(theirs.begin(), theirs.end());
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (ours[i] != theirs[i] && saved.contains(ours[i])) return true;
  }
  return false;
}

/// As "net_query_" and "net_key_" are.
bool are_parts_of_one_model(const Model& a, const Model& b) {
  return !a.prefix.empty() && !b.prefix.empty() && a.prefix[0] == b.prefix[0] && a.prefix != b.prefix;
}

struct Kind {
  std::int64_t shift;
  std::set<std::int32_t> numbers = {};
};

}  // namespace

bool are_of_one_model(const std::vector<std::string>& ours, const std::vector<std::string>& theirs) {
  if (ours.empty() || ours.size() != theirs.size() || has_moved_name(ours, theirs)) return false;
  const Model built = without_prefix(ours);
  const Model saved = without_prefix(theirs);
  if (has_moved_name(built.names, saved.names)) return false;
  std::map<std::string_view, Kind> kinds;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    const auto& [stem, number, rest] = split(built.names[i]);
    const auto& [saved_stem, saved_number, saved_rest] = split(saved.names[i]);
    if (stem != saved_stem || rest != saved_rest || number.has_value() != saved_number.has_value()) return false;
    if (!number || !saved_number) continue;
    const std::int64_t shift = std::int64_t{*number} - *saved_number;
    Kind& kind = kinds.try_emplace(stem, Kind{shift}).first->second;
    if (kind.shift != shift) return false;
    kind.numbers.insert(*number);
  }
  // With no numbered block after it, what the names share may well end in a layer's own name.
  if (kinds.empty() && are_parts_of_one_model(built, saved)) return false;
  // Gluon counts each kind of block apart, so each build moves a kind on by as many as the model has of it.
  std::set<std::int64_t> shifts;
  std::set<std::int64_t> builds;
  bool builds_are_whole = true;
  for (const auto& [stem, kind] : kinds) {
    shifts.insert(kind.shift);
    builds.insert(kind.shift / std::ssize(kind.numbers));
    builds_are_whole &= kind.shift % std::ssize(kind.numbers) == 0;
  }
  return shifts.size() <= 1 || (builds_are_whole && builds.size() == 1);
}

}  // namespace ndrt::detail
