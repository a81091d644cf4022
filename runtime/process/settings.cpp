#include "runtime/internal/settings.h"

#include <atomic>
#include <charconv>
#include <cstdlib>

#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

constinit std::atomic<std::int64_t> default_rescue_mb = 256;

std::int64_t read_count(const char* name, std::int64_t fallback) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return fallback;
  const std::string_view text = value;
  std::uint32_t count = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), count);
  if (problem == std::errc{} && end == text.end()) return count;
  warn(fmt::format("{} should be a whole number, not '{}'; using the default", name, text));
  return fallback;
}

}  // namespace

Settings read_settings() {
  return {.debug = read_count("NDRT_DEBUG", 0) != 0,
          .exact_allocations = read_count("NDRT_EXACT_ALLOCATIONS", 0) != 0,
          .use_blas = read_count("NDRT_BLAS", 1) != 0,
          .exit_rescue_mb = read_count("NDRT_EXIT_RESCUE_MB", -1)};
}

std::int64_t exit_rescue_bytes() {
  return (settings().exit_rescue_mb < 0 ? default_rescue_mb.load() : settings().exit_rescue_mb) << 20;
}

void rescue_nothing_by_default() { default_rescue_mb = 0; }

}  // namespace ndrt::detail
