#pragma once

// Each command prints its result, and throws if it fails. All but `run` hold one array of a file at a time.

#include "params/internal/files/open_file.h"

namespace ndrt {
class Symbol;
}

namespace ndrt::detail::cli {

/// Which arrays to take, and what to call them. The steps happen in this order.
struct Naming {
  std::optional<std::string> select;        ///< A regular expression, found anywhere in the name.
  std::vector<std::string> strip_prefixes;  ///< A name loses the first prefix that fits.
  std::vector<std::string> renames;         ///< Each is "REGEX=REPLACEMENT".
  bool for_torch = false;
};

struct ChosenArrays {
  std::vector<std::size_t> indices;
  std::vector<std::string> names;
  bool is_renamed = false;
  std::vector<std::string> unmatched_steps;  ///< A description of each step that matched no name.
};

/// Throws if a step matches no name, since that is a mistake.
ChosenArrays choose(const OpenFile& file, const Naming& naming);
/// A step need only match in one of the files. An array that is selected in one file is taken from both.
std::pair<ChosenArrays, ChosenArrays> choose_in_both(const OpenFile& a, const OpenFile& b, const Naming& naming);

struct InspectRequest {
  std::string file;
  Naming naming;
  std::optional<std::string> values;
  bool stats = false;
  bool json = false;
  // These are for a symbol.
  std::optional<std::string> parameters;
  std::vector<std::string> shapes;  ///< Each is "NAME=EXTENTS".
  std::vector<std::string> outputs;
  bool dot = false;
  bool check = false;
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

struct RunRequest {
  std::string symbol;
  std::string parameters;
  std::string in;
  std::string out;
  Naming naming;  ///< For the arrays of `in`.
  std::vector<std::string> outputs;
  Context context = cpu();
  std::optional<DType> dtype;
};

/// These return false if a model fails the check that was asked for.
bool inspect(const InspectRequest& request, const FileLimits& limits);
bool inspect_model(const Symbol& symbol, const InspectRequest& request, const FileLimits& limits);
void run_model(const RunRequest& request, const FileLimits& limits);
/// Returns whether the files agree.
bool diff(const DiffRequest& request, const FileLimits& limits);
void convert(const ConvertRequest& request, const FileLimits& limits);
/// Describes the op `name`, or else lists every op.
void describe_ops(const std::optional<std::string>& name);

}  // namespace ndrt::detail::cli
