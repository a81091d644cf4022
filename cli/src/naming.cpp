#include <algorithm>
#include <set>

#include "cli/src/commands.h"
#include "params/internal/name_pattern.h"

namespace ndrt::detail::cli {
namespace {

void strip_prefixes(ChosenArrays& chosen, const std::vector<std::string>& prefixes) {
  bool fits = prefixes.empty();
  for (std::string& name : chosen.names) {
    const auto prefix =
        std::ranges::find_if(prefixes, [&](const std::string& start) { return name.starts_with(start); });
    if (prefix == prefixes.end()) continue;
    name.erase(0, prefix->size());
    fits = true;
  }
  if (!fits) chosen.unmatched_steps.push_back(fmt::format("starts with '{}'", fmt::join(prefixes, "' or '")));
}

void rename(ChosenArrays& chosen, const std::string& rule) {
  const std::size_t equals = rule.rfind('=');
  if (equals == std::string::npos)
    fail(ErrorKind::value, "expected a renaming as REGEX=REPLACEMENT, got {}", quote(rule));
  const NamePattern pattern(rule.substr(0, equals));
  bool fits = false;
  for (std::string& name : chosen.names) {
    if (!pattern.is_found_in(name)) continue;
    name = pattern.replace_first(name, rule.substr(equals + 1));
    fits = true;
  }
  if (!fits) chosen.unmatched_steps.push_back("matches " + quote(rule.substr(0, equals)));
}

/// PyTorch's word for one of Gluon's.
std::string translated(const std::string& word) {
  static const std::map<std::string, std::string> kWords = {{"i2h", "ih"},
                                                            {"h2h", "hh"},
                                                            {"h2r", "hr"},
                                                            {"gamma", "weight"},
                                                            {"beta", "bias"},
                                                            {"alpha", "weight"},
                                                            {"moving_mean", "running_mean"},
                                                            {"moving_var", "running_var"}};
  return kWords.contains(word) ? kWords.at(word) : word;
}

/// As in "weight_ih_l0_reverse".
std::string recurrent(const std::string& role, const std::string& link, const std::string& level = "",
                      const std::string& direction = "") {
  return role + '_' + translated(link) + (level.empty() ? "" : "_l") + level + (direction == "r" ? "_reverse" : "");
}

/// Gluon's names for its layers' parameters, as PyTorch's same layers have them. Others lose only their tag.
void rename_for_torch(std::vector<std::string>& names) {
  // Gluon's own test for structural names, in which a dot follows the layer. In full names an underscore does.
  const bool structural =
      std::ranges::any_of(names, [](const std::string& name) { return name.find('.') != std::string::npos; });
  const std::string layer = structural ? R"((?:(.*)\.)?)" : "(?:(.*)_)?";
  const NamePattern unfused(R"((?:(.*)\.)?_unfused\.(\d+)\.(?:([lr])_cell\.)?(i2h|h2h|h2r)_(weight|bias))");
  const NamePattern layered(layer + R"(([lr])(\d+)_(i2h|h2h|h2r)_(weight|bias))");
  const NamePattern cell(layer + "(i2h|h2h|h2r)_(weight|bias)");
  const NamePattern plain(layer + "(weight|bias|gamma|beta|alpha|(?:running|moving)_(?:mean|var))");
  const auto torch_name = [&](const std::string& name) {
    std::vector<std::string> part;
    const auto in_layer = [&](const std::string& role) { return part[1].empty() ? role : part[1] + '.' + role; };
    if (unfused.matches_all_of(name, part)) return in_layer(recurrent(part[5], part[4], part[2], part[3]));
    if (layered.matches_all_of(name, part)) return in_layer(recurrent(part[5], part[4], part[3], part[2]));
    if (cell.matches_all_of(name, part)) return in_layer(recurrent(part[3], part[2]));
    return plain.matches_all_of(name, part) ? in_layer(translated(part[2])) : name;
  };
  for (std::string& name : names) name = torch_name(without_tag(name));
}

void rename_all(ChosenArrays& chosen, const Naming& naming) {
  strip_prefixes(chosen, naming.strip_prefixes);
  for (const std::string& rule : naming.renames) rename(chosen, rule);
  if (naming.for_torch) rename_for_torch(chosen.names);
}

ChosenArrays select_and_rename(const OpenFile& file, const Naming& naming) {
  ChosenArrays chosen;
  const NamePattern pattern(naming.select.value_or(""));
  for (std::size_t i = 0; i < file.entries.size(); ++i) {
    std::string name = file.label(i);
    if (naming.select && !pattern.is_found_in(name)) continue;
    chosen.indices.push_back(i);
    chosen.names.push_back(std::move(name));
  }
  if (naming.select && chosen.indices.empty()) chosen.unmatched_steps.push_back("matches " + quote(*naming.select));
  rename_all(chosen, naming);

  std::map<std::string_view, std::size_t> origins;
  for (std::size_t i = 0; i < chosen.names.size(); ++i)
    chosen.is_renamed |= chosen.names[i] != file.label(chosen.indices[i]);
  for (std::size_t i = 0; chosen.is_renamed && i < chosen.names.size(); ++i) {
    if (chosen.names[i].empty())
      fail(ErrorKind::value, "{} would be left without a name", quote(file.label(chosen.indices[i])));
    const auto [first, is_new] = origins.emplace(chosen.names[i], chosen.indices[i]);
    if (is_new) continue;
    fail(ErrorKind::value, "{} and {} would both be named {}", quote(file.label(first->second)),
         quote(file.label(chosen.indices[i])), quote(chosen.names[i]));
  }
  return chosen;
}

/// Adds the arrays that were not selected, but would get one of the names `others`.
void add_counterparts(ChosenArrays& chosen, const OpenFile& file, const Naming& naming,
                      const std::vector<std::string>& others) {
  std::set<std::string> wanted(others.begin(), others.end());
  for (const std::string& name : chosen.names) wanted.erase(name);
  if (!naming.select || wanted.empty()) return;
  ChosenArrays all = select_and_rename(file, {});
  rename_all(all, naming);
  for (std::size_t i = 0; i < all.names.size(); ++i) {
    if (wanted.erase(all.names[i]) == 0) continue;
    chosen.indices.push_back(i);
    chosen.names.push_back(all.names[i]);
  }
}

void refuse_unmatched(const std::vector<std::string>& steps) {
  if (!steps.empty()) fail(ErrorKind::not_found, "no array's name {}", steps[0]);
}

}  // namespace

ChosenArrays choose(const OpenFile& file, const Naming& naming) {
  ChosenArrays chosen = select_and_rename(file, naming);
  refuse_unmatched(chosen.unmatched_steps);
  return chosen;
}

std::pair<ChosenArrays, ChosenArrays> choose_in_both(const OpenFile& a, const OpenFile& b, const Naming& naming) {
  ChosenArrays first = select_and_rename(a, naming);
  ChosenArrays second = select_and_rename(b, naming);
  std::erase_if(first.unmatched_steps,
                [&](const std::string& step) { return std::ranges::count(second.unmatched_steps, step) == 0; });
  refuse_unmatched(first.unmatched_steps);
  add_counterparts(first, a, naming, second.names);
  add_counterparts(second, b, naming, first.names);
  return {std::move(first), std::move(second)};
}

}  // namespace ndrt::detail::cli
