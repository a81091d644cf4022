#pragma once

#include "params/internal/files/open_file.h"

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

}  // namespace ndrt::detail::cli
