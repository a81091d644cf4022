#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace ndrt::inline v1::detail {

/// A regular expression over parameter names. <regex> is slow to compile, so only one file includes it.
class NamePattern {
 public:
  /// Throws if `pattern` is not one.
  explicit NamePattern(const std::string& pattern);

  bool matches_start_of(std::string_view name) const { return matches_(name); }

 private:
  std::function<bool(std::string_view)> matches_;
};

}  // namespace ndrt::inline v1::detail
