#pragma once

// The load into parameters, which dicts and blocks share.

#include <ndrt/params/parameter_dict.h>

namespace ndrt::detail {

/// Every entry, with an undefined array for each foreign one.
NDRT_API NamedArrays load_all_but_foreign(const ArrayFile& file, Context context = cpu());

/// Arrays under the names that LoadOptions gives them.
struct IncomingArrays {
  /// Throws if they are a list without names. `entries` is empty, or has one for each array.
  IncomingArrays(const NamedArrays& arrays, const LoadOptions& options, std::string source_text = "the arrays",
                 std::span<const FileEntry> entries = {});
  IncomingArrays(const ArrayFile& file, const LoadOptions& options);

  /// Notes a problem if the name is taken.
  void add(const std::string& name, const NDArray& array);

  std::string source;  ///< What an error calls them.
  std::map<std::string, NDArray, std::less<>> by_name;
  std::vector<std::string> names;  ///< In the file's order.
  std::vector<std::string> problems;
  std::map<std::string, std::string> foreign;  ///< Why each of these is undefined.
};

/// Without "arg:" or "aux:". Throws if they have no names, or two have the same.
std::map<std::string, NDArray, std::less<>> arrays_by_name(const NamedArrays& arrays);

/// A parameter, and the names that it may have in the file. Any one is enough, and several must agree.
struct LoadTarget {
  Parameter parameter;
  std::vector<std::string> names;
};

/// Loads all, or throws an error that lists every problem and changes nothing.
void load_targets(const std::vector<LoadTarget>& targets, const IncomingArrays& incoming,
                  const LoadOptions& options);

}  // namespace ndrt::detail
