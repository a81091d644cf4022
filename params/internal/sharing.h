#pragma once

#include <ndrt/params/parameter_dict.h>

namespace ndrt::detail {

/// How a dict finds the parameters of others.
struct Sharing {
  /// In the dict, or else in those that it shares, and so on.
  NDRT_API static std::optional<Parameter> find(const ParameterDict& dict, std::string_view full_name);
  /// An empty dict, with the prefix of `first`, that shares both.
  static ParameterDict of_both(const ParameterDict& first, const ParameterDict& second);
};

}  // namespace ndrt::detail
