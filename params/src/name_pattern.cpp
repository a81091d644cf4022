#include "params/src/name_pattern.h"

#include <pthread.h>

#include <regex>
#include <utility>

#include "params/src/text.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1::detail {
namespace {

// std::regex recurses, as it compiles and as it matches, and would overflow the stack.
constexpr std::size_t kLongest = 4096;
// Twice what compiling an opening bracket takes, which is the most of any byte.
#ifdef __SANITIZE_ADDRESS__
constexpr std::uintptr_t kStackPerPatternByte = 4096;
#else
constexpr std::uintptr_t kStackPerPatternByte = 1024;
#endif

std::uintptr_t top_of_stack() { return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)); }

/// How far down this thread's stack may grow, with room left to throw.
std::uintptr_t floor_of_stack() {
  constexpr std::uintptr_t kRoomToThrow = 64 << 10;
  thread_local const auto bounds = [] {
    void* lowest = nullptr;
    std::size_t bytes = 0;
    if (pthread_attr_t attributes; pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, &lowest, &bytes);
      pthread_attr_destroy(&attributes);
    }
    return std::pair(reinterpret_cast<std::uintptr_t>(lowest), bytes);
  }();
  // A fiber has a stack of its own, whose size we cannot know.
  constexpr std::uintptr_t kAssumedBytes = 256 << 10;
  return top_of_stack() - bounds.first < bounds.second ? bounds.first + kRoomToThrow
                                                       : top_of_stack() - kAssumedBytes;
}

/// A position in a name. The matcher copies or compares one at each level, which is where its depth is checked.
class Cursor {
 public:
  using iterator_category = std::bidirectional_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  Cursor() = default;
  explicit Cursor(const char* at) : at_(at), floor_(floor_of_stack()) {}
  Cursor(const Cursor& other) : at_(other.checked()), floor_(other.floor_) {}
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
    if (top_of_stack() < floor_)
      fail(ErrorKind::value, "a pattern is nested too deeply to match a name of this length; simplify it");
    return at_;
  }

  const char* at_ = nullptr;
  std::uintptr_t floor_ = 0;
};

std::pair<Cursor, Cursor> ends_of(std::string_view name) {
  if (name.size() > kLongest)
    fail(ErrorKind::value, "cannot match {} to a pattern: it has over {} bytes", quote(name), kLongest);
  return {Cursor(name.begin()), Cursor(name.end())};
}

std::regex compile(const std::string& pattern) {
  if (top_of_stack() < floor_of_stack() + pattern.size() * kStackPerPatternByte)
    fail(ErrorKind::value, "the pattern {} is too long for this thread's stack", quote(pattern));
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
