// Saving and loading a ParameterDict.

#include <ndrt/params/files.h>
#include <ndrt/params/parameter_dict.h>

#include <algorithm>

#include "params/src/parameter_impl.h"
#include "params/src/status.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1 {
namespace {

using detail::fail;
using detail::ParameterImpl;

/// Pairs a file's arrays with a dict's parameters, and collects everything that stands in the way.
class Matching {
 public:
  Matching(const ParameterDict& dict, const NamedArrays& file, const LoadOptions& options) : options_(options) {
    for (const auto& [stored_name, array] : file) {
      const bool tagged = stored_name.starts_with("arg:") || stored_name.starts_with("aux:");
      const std::string name = options.restore_prefix + stored_name.substr(tagged ? 4 : 0);
      if (!arrays_.emplace(name, array).second) problems_.push_back(fmt::format("{:?} is in the file twice", name));
      if (!dict.contains(name)) extra_.push_back(name);
    }
    for (const Parameter& parameter : dict) {
      if (arrays_.contains(parameter.name())) {
        check_fit(ParameterImpl::of(parameter), arrays_.at(parameter.name()));
        matched.push_back(parameter);
      } else {
        missing_.push_back(parameter.name());
      }
    }
    if (!options.allow_missing) list(missing_, "missing from the file (allow_missing permits that)");
    if (!options.ignore_extra) list(extra_, "in the file but not a parameter (ignore_extra permits that)");
  }

  const NDArray& array_for(const std::string& name) const { return arrays_.at(name); }

  void throw_problems(const std::filesystem::path& path) const {
    if (problems_.empty()) return;
    fail(ErrorKind::value, "cannot load '{}', and no parameter was changed:\n  {}{}", path.string(),
         fmt::join(problems_, "\n  "), prefix_advice());
  }

  std::vector<Parameter> matched;

 private:
  void list(const std::vector<std::string>& names, const char* problem) {
    if (!names.empty()) problems_.push_back(fmt::format("{}: {:?}", problem, fmt::join(names, ", ")));
  }

  void check_fit(const ParameterImpl& state, const NDArray& array) {
    const auto add = [&](const std::string& problem) {
      problems_.push_back(fmt::format("{:?} {}", state.name, problem));
    };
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
      // Prefixes end in an underscore, so the shared ending is cut back to one unless it is the whole name.
      auto shared = static_cast<std::size_t>(wanted_end - wanted.rbegin());
      const bool whole = wanted_end == wanted.rend() || found_end == found.rend();
      while (!whole && shared > 0 && wanted[wanted.size() - shared - 1] != '_') --shared;
      const std::string ours = wanted.substr(0, wanted.size() - shared);
      const std::string theirs = found.substr(0, found.size() - shared);
      const auto is_explained = [&](const std::string& name) {
        return name.starts_with(ours) && arrays_.contains(theirs + name.substr(ours.size()));
      };
      if (shared == 0 || !std::ranges::all_of(missing_, is_explained)) continue;
      if (theirs.empty())
        return fmt::format("\n  The names would fit with restore_prefix {:?}", ours + options_.restore_prefix);
      return fmt::format("\n  The names would fit if the parameters had the prefix {:?} in place of {:?}", theirs,
                         ours);
    }
    return "";
  }

  const LoadOptions& options_;
  std::map<std::string, NDArray> arrays_;
  std::vector<std::string> missing_;
  std::vector<std::string> extra_;
  std::vector<std::string> problems_;
};

}  // namespace

void ParameterDict::save(const std::filesystem::path& path, const SaveOptions& options) const {
  NamedArrays arrays;
  for (const Parameter& parameter : state_->parameters) {
    if (!parameter.name().starts_with(options.strip_prefix)) {
      fail(ErrorKind::value, "save: parameter '{}' does not begin with strip_prefix '{}'", parameter.name(),
           options.strip_prefix);
    }
    arrays.push_back(
        {parameter.name().substr(options.strip_prefix.size()), ParameterImpl::of(parameter).mean_of_copies()});
  }
  ndrt::save(path, arrays);
}

Status ParameterDict::try_save(const std::filesystem::path& path, const SaveOptions& options) const noexcept {
  return detail::status_of([&] { save(path, options); });
}

void ParameterDict::load(const std::filesystem::path& path, const LoadOptions& options) const {
  const NamedArrays file = ndrt::load(path);
  if (!file.empty() && std::ranges::all_of(file, [](const NamedArray& entry) { return entry.name.empty(); })) {
    fail(ErrorKind::value, "cannot load '{}' into parameters: its arrays have no names; read them with ndrt::load",
         path.string());
  }
  const Matching matching(*this, file, options);
  matching.throw_problems(path);

  // All that can run out of memory comes first. Existing arrays are then written in place, as set_data does.
  std::vector<std::pair<std::string, NDArray>> writes;
  detail::change_all(matching.matched, [&](ParameterImpl& state) {
    const NDArray& array = matching.array_for(state.name);
    const DType dtype = options.dtype_source == DTypeSource::saved ? array.dtype() : state.dtype;
    const NDArray values = array.dtype() == dtype ? array : array.astype(dtype);
    if (!state.copies.empty() && dtype == state.dtype) {
      writes.emplace_back(state.name, values);
      return;
    }
    state.dtype = dtype;
    if (state.contexts.empty()) state.contexts = detail::resolve(options.ctx.empty() ? cpu() : options.ctx);
    state.adopt(values);
  });
  for (const auto& [name, values] : writes) (*this)[name].set_data(values);
}

}  // namespace ndrt::inline v1
