#include "params/src/name_pattern.h"

#include <regex>

#include "params/src/text.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1::detail {
namespace {

/// std::regex recurses once for each character, and would overflow the stack.
std::string matchable(std::string_view name) {
  constexpr std::size_t kLongest = 4096;
  if (name.size() > kLongest)
    fail(ErrorKind::value, "cannot match {} to a pattern: it has over {} bytes", quote(name), kLongest);
  return std::string(name);
}

}  // namespace

struct NamePattern::Compiled {
  std::regex expression;
};

NamePattern::NamePattern(const std::string& pattern) try
    : compiled_(std::make_shared<Compiled>(Compiled{std::regex(pattern)})) {
} catch (const std::regex_error& error) {
  fail(ErrorKind::value, "{} is not a regular expression: {}", quote(pattern), error.what());
}

bool NamePattern::matches_start_of(std::string_view name) const {
  return std::regex_search(matchable(name), compiled_->expression, std::regex_constants::match_continuous);
}

bool NamePattern::is_found_in(std::string_view name) const {
  return std::regex_search(matchable(name), compiled_->expression);
}

bool NamePattern::matches_all_of(std::string_view name, std::vector<std::string>& groups) const {
  const std::string text = matchable(name);
  std::smatch match;
  if (!std::regex_match(text, match, compiled_->expression)) return false;
  groups.assign(match.begin(), match.end());
  return true;
}

std::string NamePattern::replace_first(std::string_view name, const std::string& replacement) const {
  return std::regex_replace(matchable(name), compiled_->expression, replacement,
                            std::regex_constants::format_first_only);
}

}  // namespace ndrt::inline v1::detail
