#pragma once

#include <cstdint>

namespace ndrt::inline v1::detail {

/// What the environment asks for. It is read once.
struct Settings {
  bool debug;                      ///< NDRT_DEBUG
  bool exact_allocations;          ///< NDRT_EXACT_ALLOCATIONS
  bool use_blas;                   ///< NDRT_BLAS
  std::int64_t exit_rescue_bytes;  ///< NDRT_EXIT_RESCUE_MB
};

Settings read_settings();

inline const Settings& settings() {
  static const Settings once = read_settings();
  return once;
}

}  // namespace ndrt::inline v1::detail
