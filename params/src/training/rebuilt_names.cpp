#include "params/src/training/rebuilt_names.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string_view>

namespace ndrt::inline v1::detail {
namespace {

constexpr std::string_view kSeparators = "_.";

/// A name less the model's prefix: "dense", 2 and "_weight". Later numbers, as in "lstm0_l1_bias", are no block's.
struct SplitName {
  std::string_view kind;
  std::optional<std::int32_t> number;
  std::string_view rest;
};

SplitName split(std::string_view name) {
  const std::size_t end = std::min(name.find_first_of(kSeparators), name.size());
  const std::size_t start = name.substr(0, end).find_last_not_of("0123456789") + 1;
  std::int32_t number = 0;
  if (std::from_chars(name.begin() + start, name.begin() + end, number).ec != std::errc{}) return {name, {}, {}};
  return {name.substr(0, start), number, name.substr(end)};
}

std::vector<SplitName> split_all(const std::vector<std::string>& names) {
  std::string_view prefix = names[0];
  for (const std::string& name : names) prefix = {prefix.begin(), std::ranges::mismatch(prefix, name).in1};
  const std::size_t length = prefix.find_last_of(kSeparators) + 1;
  std::vector<SplitName> parts;
  for (const std::string_view name : names) parts.push_back(split(name.substr(length)));
  return parts;
}

/// If so, a parameter would get another's values though the file has some under its own name.
bool has_moved_name(const std::vector<std::string>& ours, const std::vector<std::string>& theirs) {
  const std::set<std::string_view> saved(theirs.begin(), theirs.end());
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (ours[i] != theirs[i] && saved.contains(ours[i])) return true;
  }
  return false;
}

struct Kind {
  std::int64_t shift;
  std::set<std::int32_t> numbers = {};
};

}  // namespace

bool are_of_one_model(const std::vector<std::string>& ours, const std::vector<std::string>& theirs) {
  if (ours.empty() || ours.size() != theirs.size() || has_moved_name(ours, theirs)) return false;
  const std::vector<SplitName> built = split_all(ours);
  const std::vector<SplitName> saved = split_all(theirs);
  std::map<std::string_view, Kind> kinds;
  for (std::size_t i = 0; i < built.size(); ++i) {
    const auto& [stem, number, rest] = built[i];
    const auto& [saved_stem, saved_number, saved_rest] = saved[i];
    if (stem != saved_stem || rest != saved_rest || number.has_value() != saved_number.has_value()) return false;
    if (!number || !saved_number) continue;
    const std::int64_t shift = std::int64_t{*number} - *saved_number;
    Kind& kind = kinds.try_emplace(stem, Kind{shift}).first->second;
    if (kind.shift != shift) return false;
    kind.numbers.insert(*number);
  }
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

}  // namespace ndrt::inline v1::detail
