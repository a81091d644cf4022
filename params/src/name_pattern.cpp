#include "params/src/name_pattern.h"

#include <regex>
#include <utility>

#include "params/src/text.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1::detail {
namespace {

// std::regex recurses, as it compiles and as it matches, and would overflow the stack.
constexpr std::size_t kLongest = 4096;
constexpr std::ptrdiff_t kMostStackBytes = 4 << 20;

const char* top_of_stack() { return static_cast<const char*>(__builtin_frame_address(0)); }

/// A position in a name. The matcher copies or compares one at each level, which is where its depth is checked.
class Cursor {
 public:
  using iterator_category = std::bidirectional_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  Cursor() = default;
  explicit Cursor(const char* at) : at_(at), stack_start_(top_of_stack()) {}
  Cursor(const Cursor& other) : at_(other.checked()), stack_start_(other.stack_start_) {}
  Cursor& operator=(const Cursor&) = default;
  ~Cursor() = default;

  reference operator*() const { return *at_; }
  bool operator==(const Cursor& other) const { return checked() == other.at_; }
  Cursor& operator++() { return ++at_, *this; }
  Cursor& operator--() { return --at_, *this; }
  Cursor operator++(int) { return std::exchange(*this, std::next(*this)); }
  Cursor operator--(int) { return std::exchange(*this, std::prev(*this)); }

 private:
  const char* checked() const {
    if (stack_start_ != nullptr && stack_start_ - top_of_stack() > kMostStackBytes)
      fail(ErrorKind::value, "a pattern is nested too deeply to match a name of this length; simplify it");
    return at_;
  }

  const char* at_ = nullptr;
  const char* stack_start_ = nullptr;
};

std::pair<Cursor, Cursor> ends_of(std::string_view name) {
  if (name.size() > kLongest)
    fail(ErrorKind::value, "cannot match {} to a pattern: it has over {} bytes", quote(name), kLongest);
  return {Cursor(name.begin()), Cursor(name.end())};
}

std::regex compile(const std::string& pattern) {
  if (pattern.size() > kLongest)
    fail(ErrorKind::value, "the pattern {} has over {} bytes", quote(pattern), kLongest);
  try {
    return std::regex(pattern);
  } catch (const std::regex_error& error) {
    fail(ErrorKind::value, "{} is not a regular expression: {}", quote(pattern), error.what());
  }
}

}  // namespace

struct NamePattern::Compiled {
  std::regex expression;
};

NamePattern::NamePattern(const std::string& pattern)
    : compiled_(std::make_shared<Compiled>(Compiled{compile(pattern)})) {}

bool NamePattern::matches_start_of(std::string_view name) const {
  const auto [begin, end] = ends_of(name);
  return std::regex_search(begin, end, compiled_->expression, std::regex_constants::match_continuous);
}

bool NamePattern::is_found_in(std::string_view name) const {
  const auto [begin, end] = ends_of(name);
  return std::regex_search(begin, end, compiled_->expression);
}

bool NamePattern::matches_all_of(std::string_view name, std::vector<std::string>& groups) const {
  const auto [begin, end] = ends_of(name);
  std::match_results<Cursor> match;
  if (!std::regex_match(begin, end, match, compiled_->expression)) return false;
  groups.assign(match.begin(), match.end());
  return true;
}

std::string NamePattern::replace_first(std::string_view name, const std::string& replacement) const {
  const auto [begin, end] = ends_of(name);
  std::string result;
  std::regex_replace(std::back_inserter(result), begin, end, compiled_->expression, replacement,
                     std::regex_constants::format_first_only);
  return result;
}

}  // namespace ndrt::inline v1::detail
