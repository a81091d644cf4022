#pragma once

#include <ndrt/runtime/config.h>

#include <cstdint>

namespace ndrt::detail {

/// What the environment asks for. It is read once.
struct Settings {
  bool debug;                   ///< NDRT_DEBUG
  bool exact_allocations;       ///< NDRT_EXACT_ALLOCATIONS
  bool use_blas;                ///< NDRT_BLAS
  std::int64_t exit_rescue_mb;  ///< NDRT_EXIT_RESCUE_MB, or -1
};

Settings read_settings();

inline const Settings& settings() {
  static const Settings once = read_settings();
  return once;
}

std::int64_t exit_rescue_bytes();

/// For an embedder whose finalisers run while the GPU still answers, as Python's do. The environment still wins.
NDRT_API void rescue_nothing_by_default();

}  // namespace ndrt::detail
