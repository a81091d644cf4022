#pragma once

#include <ndrt/runtime/execution.h>
#include <ndrt/runtime/reporter.h>

namespace ndrt::detail::cuda {

/// The statuses of a batch of checks, in host memory that every GPU can reach.
struct CheckPage {
  static constexpr int kSlots = 64;

  KernelStatus statuses[kSlots];
};

/// Fails one check, in stream order, if any of some others has failed.
struct CheckReduction {
  static constexpr int kMostPages = 16;

  NDRT_INLINE bool has_failed(int slot) const {
    bool any = false;
    for (int i = 0; i < count; ++i) any |= ((slots[i] >> slot) & 1) != 0 && pages[i]->statuses[slot].has_failed();
    return any;
  }

  /// Through an earlier launch for other pages, or through `also`.
  NDRT_INLINE bool has_failed_already() const { return status->has_failed() || (also != nullptr && *also != 0); }

  NDRT_INLINE void conclude(bool any) const {
    if (any) status->failed = 1;
    if (history != nullptr) *history = *history << 1 | (any ? 1 : 0);
  }

  const CheckPage* pages[kMostPages];
  std::uint64_t slots[kMostPages];
  int count;
  KernelStatus* status;
  const std::uint64_t* also;  ///< Null, or a word that fails the check unless it is 0.
  std::uint64_t* history;     ///< Null, or a word into which the outcome is shifted.
};

void launch_check_reduction(StreamHandle stream, const CheckReduction& reduction);

}  // namespace ndrt::detail::cuda
