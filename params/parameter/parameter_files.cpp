// Saving a ParameterDict, and loading into parameters.

#include <algorithm>
#include <set>

#include "ops/internal/tape.h"
#include "params/internal/files/open_file.h"
#include "params/internal/narrowing.h"
#include "params/internal/parameter_impl.h"
#include "params/internal/parameter_loading.h"

namespace ndrt {
namespace {

using detail::fail;
using detail::ParameterImpl;

/// Pairs a file's arrays with parameters, or throws with everything that stands in the way.
class Matching {
 public:
  Matching(const std::vector<detail::LoadTarget>& targets, const detail::IncomingArrays& incoming,
           const LoadOptions& options)
      : options_(options), arrays_(incoming.by_name), foreign_(incoming.foreign), problems_(incoming.problems) {
    std::set<std::string_view> expected;
    for (const auto& [parameter, names] : targets) {
      const std::string* found = nullptr;
      for (const std::string& name : names) {
        expected.insert(name);
        if (!arrays_.contains(name)) continue;
        check_fit(name, *detail::snapshot_of(parameter), arrays_.at(name));
        if (found != nullptr) check_tie(*found, name);
        found = &name;
      }
      if (found == nullptr) {
        missing_.push_back(names[0]);
        states_of_missing_[names[0]] = detail::snapshot_of(parameter);
      } else {
        matched.push_back(parameter);
        values.push_back(arrays_.at(*found));
      }
    }
    std::ranges::copy_if(incoming.names, std::back_inserter(extra_),
                         [&](const std::string& name) { return !expected.contains(name); });
    if (!options.allow_missing) list(missing_, "missing from the file (allow_missing permits that)");
    if (!options.ignore_extra) list(extra_, "in the file but not a parameter (ignore_extra permits that)");
    if (problems_.empty()) return;
    fail(ErrorKind::value, "cannot load {}, and no parameter was changed:\n  {}{}", incoming.source,
         fmt::join(problems_, "\n  "), prefix_advice());
  }

  std::vector<Parameter> matched;
  std::vector<NDArray> values;  ///< One for each of those.

 private:
  void list(const std::vector<std::string>& names, const char* problem) {
    if (!names.empty()) problems_.push_back(fmt::format("{}: {:?}", problem, fmt::join(names, ", ")));
  }

  void check_tie(const std::string& first, const std::string& second) {
    const NDArray& a = arrays_.at(first);
    const NDArray& b = arrays_.at(second);
    if (!a.defined() || !b.defined() || detail::have_same_values(a, b)) return;
    problems_.push_back(
        fmt::format("{:?} and {:?} are one shared parameter, but differ in the file (rename can leave one out)",
                    first, second));
  }

  void check_fit(const std::string& name, const ParameterImpl& state, const NDArray& array) {
    const auto add = [&](const std::string& problem) {
      problems_.push_back(fmt::format("{:?} {}", name, problem));
    };
    if (foreign_.contains(name)) return add("cannot be loaded: " + foreign_.at(name));
    if (!array.defined()) return add("has no values in the file");
    if (state.merged_shape(array.shape()) != array.shape()) {
      add(fmt::format("has shape {}, but {} in the file", state.shape, array.shape()));
    }
    if (state.dtype != array.dtype() && !options_.cast_dtype) {
      add(fmt::format("is {}, but {} in the file (cast_dtype converts it)", state.dtype, array.dtype()));
    } else if (options_.dtype_source == DTypeSource::current) {
      const detail::LostValues lost = detail::lost_values(array, state.dtype);
      if (lost.count > 0) add("has " + lost.describe(state.dtype));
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
        return entry != arrays_.end() && entry->second.defined() &&
               states_of_missing_.at(name)->merged_shape(entry->second.shape());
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
  const std::map<std::string, NDArray, std::less<>>& arrays_;
  const std::map<std::string, std::string>& foreign_;
  std::vector<std::string> missing_;
  std::map<std::string, detail::Snapshot> states_of_missing_;
  std::vector<std::string> extra_;
  std::vector<std::string> problems_;
};

std::vector<detail::LoadTarget> by_full_name(const ParameterDict& dict) {
  std::vector<detail::LoadTarget> targets;
  for (const Parameter& parameter : dict) targets.push_back({parameter, {parameter.name()}});
  return targets;
}

}  // namespace

namespace detail {

IncomingArrays::IncomingArrays(const ArrayFile& file, const LoadOptions& options)
    : IncomingArrays(load_all_but_foreign(file), options,
                     fmt::format("'{}'", printable(OpenFile::of(file).input.path().string())), file.entries()) {}

IncomingArrays::IncomingArrays(const NamedArrays& arrays, const LoadOptions& options, std::string source_text,
                               std::span<const FileEntry> entries)
    : source(std::move(source_text)) {
  if (!arrays.empty() && std::ranges::all_of(arrays, [](const NamedArray& entry) { return entry.name.empty(); })) {
    fail(ErrorKind::value, "cannot load {} into parameters: its arrays have no names; read them with ndrt::load",
         source);
  }
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    std::string name = without_tag(arrays[i].name);
    if (options.rename) name = options.rename(name);
    if (options.rename && name.empty()) continue;
    add(options.restore_prefix + name, arrays[i].array);
    if (!entries.empty() && is_foreign(entries[i]))
      foreign[options.restore_prefix + name] = describe_foreign(entries[i]);
  }
}

void IncomingArrays::add(const std::string& name, const NDArray& array) {
  refuse_if_recorded(array, "a parameter's values");
  if (by_name.emplace(name, array).second) return names.push_back(name);
  problems.push_back(fmt::format("{:?} is in the file twice", name));
}

std::map<std::string, NDArray, std::less<>> arrays_by_name(const NamedArrays& arrays) {
  IncomingArrays incoming(arrays, {});
  if (!incoming.problems.empty()) fail(ErrorKind::value, "cannot load the arrays: {}", incoming.problems[0]);
  return std::move(incoming.by_name);
}

void load_targets(const std::vector<LoadTarget>& targets, const IncomingArrays& incoming,
                  const LoadOptions& options) {
  const Matching matching(targets, incoming, options);

  // All that can run out of memory comes first. Existing arrays are then written in place, as set_data does.
  std::vector<std::pair<Parameter, NDArray>> writes;
  std::size_t next = 0;
  change_all(matching.matched, [&](ParameterImpl& state) {
    const Parameter& parameter = matching.matched[next];
    const NDArray array = matching.values[next++].detach();
    const DType dtype = options.dtype_source == DTypeSource::saved ? array.dtype() : state.dtype;
    const bool is_written = !state.copies.empty() && dtype == state.dtype;
    // Arrays from memory may be other parameters' own, which an earlier write would change. Those that are
    // not dense would need memory on their way to another context.
    const bool must_copy =
        array.dtype() != dtype || (is_written && (storage_of(array).holds_parameter || !array.is_dense()));
    const NDArray values = must_copy ? array.astype(dtype) : array;
    if (is_written) {
      writes.emplace_back(parameter, values);
      return;
    }
    state.dtype = dtype;
    if (state.contexts.empty()) state.contexts = resolve(options.ctx.empty() ? cpu() : options.ctx);
    state.adopt(values);
  });
  for (const auto& [parameter, values] : writes) parameter.set_data(values);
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
