#pragma once

#include <ndrt/runtime/config.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ndrt::detail {

/// A regular expression in PCRE2's syntax, over the characters of names.
class NDRT_API NamePattern {
 public:
  /// Throws if `pattern` is not one.
  explicit NamePattern(const std::string& pattern);

  // These throw if the match would take too much time or memory.

  bool matches_start_of(std::string_view name) const;
  bool is_found_in(std::string_view name) const;
  /// If so, `groups` gets the name and then each group.
  bool matches_all_of(std::string_view name, std::vector<std::string>& groups) const;
  /// In `replacement`, $1 is a group.
  std::string replace_first(std::string_view name, const std::string& replacement) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace ndrt::detail
