#pragma once

// Each command prints its result, and throws if it fails.

#include <fmt/ranges.h>  // From fmt 11 on, fmt::join is here.

#include "cli/file_tools/tools.h"

namespace ndrt::cli {

struct InspectRequest {
  std::string file;
  detail::Naming naming;
  std::optional<std::string> values;
  bool stats = false;
  bool json = false;
};

struct DiffRequest {
  std::string a;
  std::string b;
  detail::Naming naming;
  detail::Tolerance tolerance;
  bool all = false;
  bool json = false;
};

struct ConvertRequest {
  std::string in;
  std::string out;
  detail::Conversion conversion;
};

void inspect(const InspectRequest& request, const FileLimits& limits);
/// Returns whether the files agree.
bool diff(const DiffRequest& request, const FileLimits& limits);
void convert(const ConvertRequest& request, const FileLimits& limits);
/// All of them, or the one that is named.
void describe_ops(const std::optional<std::string>& name);

}  // namespace ndrt::cli
