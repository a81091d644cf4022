#include "params/src/name_pattern.h"

#include <regex>

#include "runtime/src/fail.h"

namespace ndrt::inline v1::detail {

NamePattern::NamePattern(const std::string& pattern) try
    : matches_([expression = std::regex(pattern)](std::string_view name) {
        return std::regex_search(name.begin(), name.end(), expression, std::regex_constants::match_continuous);
      }) {
} catch (const std::regex_error& error) {
  fail(ErrorKind::value, "'{}' is not a regular expression: {}", pattern, error.what());
}

}  // namespace ndrt::inline v1::detail
