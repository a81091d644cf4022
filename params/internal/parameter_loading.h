#pragma once

// The load into parameters, which dicts and blocks share.

#include <ndrt/params/parameter_dict.h>

#include "params/internal/files/stored_array.h"

namespace ndrt::detail {

/// Every entry, with an undefined array for each foreign one.
NDRT_API NamedArrays load_all_but_foreign(const ArrayFile& file, Context context = cpu());

struct IncomingArray {
  NDArray array;  ///< A placeholder for values that are still in their file, and undefined if there are none.
  std::optional<StoredArray> stored = std::nullopt;

  /// The elements of this vector from `first` on, which `view` shows.
  IncomingArray stretch(std::int64_t first, const NDArray& view) const;
};

/// Arrays under the names that LoadOptions gives them.
struct IncomingArrays {
  /// Throws if they are a list without names. `origin`, if they stand for its entries, must outlast this.
  IncomingArrays(const NamedArrays& arrays, const LoadOptions& options, const OpenFile* origin = nullptr);
  /// Reads no values.
  IncomingArrays(const ArrayFile& origin, const LoadOptions& options);

  /// Notes a problem if the name is taken.
  void add(const std::string& name, IncomingArray incoming);

  const OpenFile* file;
  std::string source;  ///< What an error calls them.
  std::map<std::string, IncomingArray, std::less<>> by_name;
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
