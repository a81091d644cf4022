#include "runtime/src/settings.h"

#include <charconv>
#include <cstdlib>

#include "runtime/src/fail.h"

namespace ndrt::inline v1::detail {
namespace {

std::int64_t read_count(const char* name, std::uint32_t fallback) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return fallback;
  const std::string_view text = value;
  std::uint32_t count = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), count);
  if (problem == std::errc{} && end == text.end()) return count;
  warn(fmt::format("{} should be a whole number, not '{}'; using {}", name, text, fallback));
  return fallback;
}

}  // namespace

Settings read_settings() {
  return {.debug = read_count("NDRT_DEBUG", 0) != 0,
          .exact_allocations = read_count("NDRT_EXACT_ALLOCATIONS", 0) != 0,
          .use_blas = read_count("NDRT_BLAS", 1) != 0,
          .exit_rescue_bytes = read_count("NDRT_EXIT_RESCUE_MB", 256) << 20};
}

}  // namespace ndrt::inline v1::detail
