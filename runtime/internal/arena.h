#pragma once

#include "runtime/internal/storage.h"

namespace ndrt::detail {

/// While an arena lives, this thread's new storage on one context is cut from a block that the embedder owns, until
/// the block runs out. No array made meanwhile may outlive the arena.
class NDRT_API Arena {
 public:
  /// What a piece may take beyond its size: alignment, and guard bytes under NDRT_DEBUG.
  static constexpr std::int64_t kOverhead = 768;

  Arena(Context context, void* memory, std::int64_t bytes);
  ~Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  /// Sets the data of `storage`, and returns whether an arena had room.
  static bool serve(Storage& storage, std::int64_t bytes);

 private:
  Context context_;
  void* next_;
  std::size_t left_;
  Arena* outer_;
};

}  // namespace ndrt::detail
