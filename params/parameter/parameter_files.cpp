// Saving a ParameterDict, and loading into parameters.

#include <algorithm>
#include <set>

#include "ops/internal/tape.h"
#include "ops/internal/tracer.h"
#include "params/parameter/value_loader.h"

namespace ndrt {
namespace {

using detail::fail;
using detail::ParameterImpl;

/// Pairs a file's arrays with parameters, and lists what stands in the way, as far as names, shapes and dtypes
/// tell.
class Matching {
 public:
  Matching(const std::vector<detail::LoadTarget>& targets, const detail::IncomingArrays& incoming,
           const LoadOptions& options)
      : problems(incoming.problems), options_(options), arrays_(incoming.by_name), foreign_(incoming.foreign) {
    std::set<std::string_view> expected;
    for (const auto& [parameter, names] : targets) {
      detail::Match match{parameter};
      bool is_found = false;
      for (const std::string& name : names) {
        expected.insert(name);
        const auto found = arrays_.find(name);
        if (found == arrays_.end()) continue;
        is_found = true;
        const NDArray& array = found->second.array;
        check_fit(name, *detail::snapshot_of(parameter), array);
        if (!array.defined()) continue;
        if (match.sources.empty() || match.sources[0].second.array.shape() == array.shape()) {
          match.sources.emplace_back(*found);
        } else {
          problems.push_back(detail::describe_broken_tie(match.sources.back().first, name));
        }
      }
      if (!match.sources.empty()) matches.push_back(std::move(match));
      if (is_found) continue;
      missing_.push_back(names[0]);
      states_of_missing_[names[0]] = detail::snapshot_of(parameter);
    }
    std::ranges::copy_if(incoming.names, std::back_inserter(extra_),
                         [&](const std::string& name) { return !expected.contains(name); });
    if (!options.allow_missing) list(missing_, "missing from the file (allow_missing permits that)");
    if (!options.ignore_extra) list(extra_, "in the file but not a parameter (ignore_extra permits that)");
  }

  void throw_problems(std::string_view source) const {
    if (problems.empty()) return;
    fail(ErrorKind::value, "cannot load {}, and no parameter was changed:\n  {}{}", source,
         fmt::join(problems, "\n  "), prefix_advice());
  }

  std::vector<detail::Match> matches;
  std::vector<std::string> problems;

 private:
  void list(const std::vector<std::string>& names, const char* problem) {
    if (!names.empty()) problems.push_back(fmt::format("{}: {:?}", problem, fmt::join(names, ", ")));
  }

  void check_fit(const std::string& name, const ParameterImpl& state, const NDArray& array) {
    const auto add = [&](const std::string& problem) { problems.push_back(fmt::format("{:?} {}", name, problem)); };
    if (foreign_.contains(name)) return add("cannot be loaded: " + foreign_.at(name));
    if (!array.defined()) return add("has no values in the file");
    if (state.merged_shape(array.shape()) != array.shape()) {
      add(fmt::format("has shape {}, but {} in the file", state.shape, array.shape()));
    }
    if (state.dtype != array.dtype() && !options_.cast_dtype) {
      add(fmt::format("is {}, but {} in the file (cast_dtype converts it)", state.dtype, array.dtype()));
    }
    if (!options_.ctx.empty() && !state.contexts.empty() &&
        !std::ranges::is_permutation(state.contexts, detail::resolve(options_.ctx))) {
      add(fmt::format("is on {}, not on the contexts given (reset_ctx moves it)",
                      fmt::join(state.contexts, " and ")));
    }
  }

  /// If one exchange of prefixes turns the file's unmatched names into the dict's, says which.
  std::string prefix_advice() const {
    if (missing_.empty()) return "";
    const std::string& wanted = missing_[0];
    for (const std::string& found : extra_) {
      const auto [wanted_end, found_end] =
          std::mismatch(wanted.rbegin(), wanted.rend(), found.rbegin(), found.rend());
      // Prefixes end in an underscore or a dot, so the shared ending is cut back to one unless it is the whole
      // name.
      auto shared = static_cast<std::size_t>(wanted_end - wanted.rbegin());
      const bool whole = wanted_end == wanted.rend() || found_end == found.rend();
      const auto ends_prefix = [](char letter) { return letter == '_' || letter == '.'; };
      while (!whole && shared > 0 && !ends_prefix(wanted[wanted.size() - shared])) --shared;
      if (!whole && shared > 0) --shared;
      const std::string ours = wanted.substr(0, wanted.size() - shared);
      const std::string theirs = found.substr(0, found.size() - shared);
      const auto is_explained = [&](const std::string& name) {
        if (!name.starts_with(ours)) return false;
        const auto entry = arrays_.find(theirs + name.substr(ours.size()));
        return entry != arrays_.end() && entry->second.array.defined() &&
               states_of_missing_.at(name)->merged_shape(entry->second.array.shape());
      };
      if (shared == 0 || !std::ranges::all_of(missing_, is_explained)) continue;
      if (theirs.empty())
        return fmt::format("\n  The names would fit with restore_prefix {:?}", ours + options_.restore_prefix);
      return fmt::format(
          "\n  The names would fit if the parameters had the prefix {:?} in place of {:?} (rename can exchange "
          "them)",
          theirs, ours);
    }
    return "";
  }

  const LoadOptions& options_;
  const std::map<std::string, detail::IncomingArray, std::less<>>& arrays_;
  const std::map<std::string, std::string>& foreign_;
  std::vector<std::string> missing_;
  std::map<std::string, detail::Snapshot> states_of_missing_;
  std::vector<std::string> extra_;
};

std::vector<detail::LoadTarget> by_full_name(const ParameterDict& dict) {
  std::vector<detail::LoadTarget> targets;
  for (const Parameter& parameter : dict) targets.push_back({parameter, {parameter.name()}});
  return targets;
}

NamedArrays placeholders_for(const ArrayFile& file) {
  NamedArrays arrays;
  for (const FileEntry& entry : file.entries()) {
    const bool has_values = entry.defined && !detail::is_foreign(entry);
    arrays.push_back({entry.name, has_values ? placeholder(entry.shape, cpu(), entry.dtype) : NDArray()});
  }
  return arrays;
}

}  // namespace

namespace detail {

IncomingArray IncomingArray::stretch(std::int64_t first, const NDArray& view) const {
  if (!stored) return {view};
  return {view, StoredArray{stored->file, stored->index, view.shape(), first}};
}

IncomingArrays::IncomingArrays(const ArrayFile& origin, const LoadOptions& options)
    : IncomingArrays(placeholders_for(origin), options, &OpenFile::of(origin)) {}

IncomingArrays::IncomingArrays(const NamedArrays& arrays, const LoadOptions& options, const OpenFile* origin)
    : file(origin),
      source(file == nullptr ? "the arrays" : fmt::format("'{}'", printable(file->input.path().string()))) {
  if (file != nullptr) refuse_while_tracing("load parameters");
  if (!arrays.empty() && std::ranges::all_of(arrays, [](const NamedArray& entry) { return entry.name.empty(); })) {
    fail(ErrorKind::value, "cannot load {} into parameters: its arrays have no names; read them with ndrt::load",
         source);
  }
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    std::string name = without_tag(arrays[i].name);
    if (options.rename) name = options.rename(name);
    if (options.rename && name.empty()) continue;
    IncomingArray incoming{arrays[i].array};
    if (file != nullptr && incoming.array.defined()) incoming.stored = {file, i, file->entries[i].shape};
    add(options.restore_prefix + name, std::move(incoming));
    if (file != nullptr && is_foreign(file->entries[i]))
      foreign[options.restore_prefix + name] = describe_foreign(file->entries[i]);
  }
}

void IncomingArrays::add(const std::string& name, IncomingArray incoming) {
  refuse_if_recorded(incoming.array, "a parameter's values");
  if (by_name.emplace(name, std::move(incoming)).second) return names.push_back(name);
  problems.push_back(fmt::format("{:?} is in the file twice", name));
}

std::map<std::string, NDArray, std::less<>> arrays_by_name(const NamedArrays& arrays) {
  const IncomingArrays incoming(arrays, {});
  if (!incoming.problems.empty()) fail(ErrorKind::value, "cannot load the arrays: {}", incoming.problems[0]);
  std::map<std::string, NDArray, std::less<>> by_name;
  for (const auto& [name, entry] : incoming.by_name) by_name.emplace_hint(by_name.end(), name, entry.array);
  return by_name;
}

void load_targets(const std::vector<LoadTarget>& targets, const IncomingArrays& incoming,
                  const LoadOptions& options) {
  Matching matching(targets, incoming, options);
  // A copy that a query skipped would leave a new array unset.
  std::optional<PlaceholderScope> real;
  if (incoming.file != nullptr) real.emplace(false);
  ValueLoader values(std::move(matching.matches), incoming.file, options);
  values.check(matching.problems);
  matching.throw_problems(incoming.source);
  values.load(incoming.source);
}

}  // namespace detail

void ParameterDict::save(const std::filesystem::path& path, const SaveOptions& options) const {
  NamedArrays arrays;
  for (const Parameter& parameter : state_->parameters) {
    if (!parameter.name().starts_with(options.strip_prefix)) {
      fail(ErrorKind::value, "save: parameter '{}' does not begin with strip_prefix '{}'", parameter.name(),
           options.strip_prefix);
    }
    arrays.push_back(
        {parameter.name().substr(options.strip_prefix.size()), detail::snapshot_of(parameter)->mean_of_copies()});
  }
  ndrt::save(path, arrays);
}

Status ParameterDict::try_save(const std::filesystem::path& path, const SaveOptions& options) const noexcept {
  return detail::status_of([&] { save(path, options); });
}

void ParameterDict::load(const std::filesystem::path& path, const LoadOptions& options) const {
  load(ArrayFile(path), options);
}

void ParameterDict::load(const ArrayFile& file, const LoadOptions& options) const {
  detail::load_targets(by_full_name(*this), {file, options}, options);
}

void ParameterDict::load_dict(const NamedArrays& arrays, const LoadOptions& options) const {
  detail::load_targets(by_full_name(*this), {arrays, options}, options);
}

}  // namespace ndrt
