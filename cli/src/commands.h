#pragma once

// Each command prints its result, and throws if it fails. It holds only one array of a file in memory at a time.

#include "cli/src/naming.h"

namespace ndrt::detail::cli {

struct InspectRequest {
  std::string file;
  Naming naming;
  std::optional<std::string> values;
  bool stats = false;
  bool json = false;
};

struct DiffRequest {
  std::string a;
  std::string b;
  Naming naming;
  // Two elements agree if |a - b| <= atol + rtol * |b|, or if both are NaN or the same infinity.
  double atol = 0;
  double rtol = 0;
  bool all = false;
  bool json = false;
};

struct ConvertRequest {
  std::string in;
  std::string out;
  Naming naming;
  /// A floating dtype is given to the floating arrays, and any other to the integer ones.
  std::optional<DType> dtype;
  FileOptions options;
  bool force = false;  ///< Allows a conversion that would lose something.
};

void inspect(const InspectRequest& request, const FileLimits& limits);
/// Returns whether the files agree.
bool diff(const DiffRequest& request, const FileLimits& limits);
void convert(const ConvertRequest& request, const FileLimits& limits);
/// Describes the op `name`, or else lists every op.
void describe_ops(const std::optional<std::string>& name);

}  // namespace ndrt::detail::cli
