#include "params/internal/name_pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "params/internal/text.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

// Compiling recurses for each bracket. Matching does not, but may backtrack without end.
constexpr std::uint32_t kMostNesting = 100;
constexpr std::uint32_t kMostSteps = 1'000'000;
constexpr std::uint32_t kMostKibibytes = 32 << 10;

template <class T>
std::shared_ptr<T> owned(T* made, void (*release)(T*)) {
  if (made == nullptr) throw std::bad_alloc();
  return {made, release};
}

PCRE2_SPTR units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()); }

std::string cause_of(int code) {
  if (code == PCRE2_ERROR_NOMEMORY || code == PCRE2_ERROR_HEAP_FAILED) throw std::bad_alloc();
  PCRE2_UCHAR text[256] = {};
  pcre2_get_error_message(code, text, sizeof(text));
  return reinterpret_cast<const char*>(text);
}

std::shared_ptr<pcre2_code> compile(const std::string& pattern, bool as_characters) {
  const auto context = owned(pcre2_compile_context_create(nullptr), pcre2_compile_context_free);
  pcre2_set_parens_nest_limit(context.get(), kMostNesting);
  // The first two give Unicode escapes and $ the meanings that they have in ECMAScript.
  const std::uint32_t options =
      PCRE2_ALT_BSUX | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C | (as_characters ? PCRE2_UTF | PCRE2_UCP : 0);
  int error = 0;
  PCRE2_SIZE place = 0;
  pcre2_code* code = pcre2_compile(units_of(pattern), pattern.size(), options, &error, &place, context.get());
  if (code == nullptr)
    fail(ErrorKind::value, "{} is not a regular expression: {}", quote(pattern), cause_of(error));
  return owned(code, pcre2_code_free);
}

}  // namespace

struct NamePattern::Compiled {
  explicit Compiled(const std::string& text)
      : pattern(text),
        code(compile(text, is_utf8(text))),
        limits(owned(pcre2_match_context_create(nullptr), pcre2_match_context_free)) {
    pcre2_set_match_limit(limits.get(), kMostSteps);
    pcre2_set_heap_limit(limits.get(), kMostKibibytes);
  }

  /// A name that is not UTF-8 has no characters, so its bytes are matched.
  std::shared_ptr<pcre2_code> code_for(std::string_view name) const {
    return is_utf8(name) ? code : compile(pattern, false);
  }

  bool match(std::string_view name, std::uint32_t options, std::vector<std::string>* groups = nullptr) const {
    const auto chosen = code_for(name);
    const auto found = owned(pcre2_match_data_create_from_pattern(chosen.get(), nullptr), pcre2_match_data_free);
    const int result =
        pcre2_match(chosen.get(), units_of(name), name.size(), 0, options, found.get(), limits.get());
    if (result == PCRE2_ERROR_NOMATCH) return false;
    if (result < 0)
      fail(ErrorKind::value, "cannot match {} to {}: {}; simplify the pattern", quote(name), quote(pattern),
           cause_of(result));
    if (groups == nullptr) return true;
    groups->clear();
    const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(found.get());
    for (std::uint32_t i = 0; i < pcre2_get_ovector_count(found.get()); ++i, ends += 2)
      groups->emplace_back(ends[0] == PCRE2_UNSET ? "" : name.substr(ends[0], ends[1] - ends[0]));
    return true;
  }

  std::string pattern;
  std::shared_ptr<pcre2_code> code;
  std::shared_ptr<pcre2_match_context> limits;
};

NamePattern::NamePattern(const std::string& pattern) : compiled_(std::make_shared<Compiled>(pattern)) {}

bool NamePattern::matches_start_of(std::string_view name) const { return compiled_->match(name, PCRE2_ANCHORED); }

bool NamePattern::is_found_in(std::string_view name) const { return compiled_->match(name, 0); }

bool NamePattern::matches_all_of(std::string_view name, std::vector<std::string>& groups) const {
  return compiled_->match(name, PCRE2_ANCHORED | PCRE2_ENDANCHORED, &groups);
}

std::string NamePattern::replace_first(std::string_view name, const std::string& replacement) const {
  const auto code = compiled_->code_for(name);
  std::string result(name.size() + replacement.size() + 1, '\0');
  while (true) {
    PCRE2_SIZE length = result.size();
    const int count = pcre2_substitute(code.get(), units_of(name), name.size(), 0,
                                       PCRE2_SUBSTITUTE_UNSET_EMPTY | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH, nullptr,
                                       compiled_->limits.get(), units_of(replacement), replacement.size(),
                                       reinterpret_cast<PCRE2_UCHAR*>(result.data()), &length);
    if (count >= 0) return result.substr(0, length);
    // Where the result is too long, it says how much room that needs.
    if (count != PCRE2_ERROR_NOMEMORY || length == PCRE2_UNSET || length <= result.size())
      fail(ErrorKind::value, "cannot rename {} with {}: {}", quote(name), quote(replacement), cause_of(count));
    result.resize(length);
  }
}

}  // namespace ndrt::detail
