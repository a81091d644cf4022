#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "params/internal/files/open_file.h"

namespace ndrt {
namespace {

struct NamedLimit {
  std::string_view name;
  std::int64_t FileLimits::* member;
};

constexpr NamedLimit kLimits[] = {
    {"rank", &FileLimits::rank},
    {"arrays", &FileLimits::arrays},
    {"name_bytes", &FileLimits::name_bytes},
    {"header_bytes", &FileLimits::header_bytes},
    {"json_depth", &FileLimits::json_depth},
    {"growth", &FileLimits::growth},
    {"growth_floor", &FileLimits::growth_floor},
};

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

void change_one(FileLimits& limits, std::string_view change, const char* origin) {
  const std::size_t equals = std::min(change.find('='), change.size());
  const std::string_view name = trimmed(change.substr(0, equals));
  const std::string_view number = trimmed(change.substr(std::min(equals + 1, change.size())));
  const NamedLimit* limit = std::ranges::find(kLimits, name, &NamedLimit::name);
  if (limit == std::end(kLimits)) {
    std::vector<std::string_view> names;
    for (const NamedLimit& known : kLimits) names.push_back(known.name);
    detail::fail(ErrorKind::value, "{}: there is no limit named {}; they are {}", origin, detail::quote(name),
                 fmt::join(names, ", "));
  }
  std::int64_t& value = limits.*limit->member;
  const auto [end, problem] = std::from_chars(number.begin(), number.end(), value);
  if (problem != std::errc{} || end != number.end() || value < 0) {
    detail::fail(ErrorKind::value, "{}: expected {}=N with a whole number of 0 or more, got {}", origin, name,
                 detail::quote(change));
  }
}

void change_all(FileLimits& limits, std::string_view changes, const char* origin) {
  while (!changes.empty()) {
    const std::string_view change = changes.substr(0, changes.find(','));
    if (!trimmed(change).empty()) change_one(limits, change, origin);
    changes.remove_prefix(std::min(change.size() + 1, changes.size()));
  }
}

}  // namespace

FileLimits file_limits(std::string_view changes) {
  FileLimits limits;
  if (const char* setting = std::getenv("NDRT_FILE_LIMITS")) change_all(limits, setting, "NDRT_FILE_LIMITS");
  change_all(limits, changes, "file limits");
  return limits;
}

void detail::check_limit(const FileLimits& limits, std::int64_t FileLimits::* limit, std::uint64_t found,
                         const char* what) {
  if (found <= static_cast<std::uint64_t>(std::max<std::int64_t>(limits.*limit, 0))) return;
  throw Refusal(
      fmt::format("{}, and the limit is {}. If you trust the file, raise it, as with NDRT_FILE_LIMITS={}={}",
                  fmt::format(fmt::runtime(what), found), limits.*limit,
                  std::ranges::find(kLimits, limit, &NamedLimit::member)->name, found));
}

}  // namespace ndrt
