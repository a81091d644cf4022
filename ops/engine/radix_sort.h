#pragma once

#include <ndrt/runtime/execution.h>

#include "ops/engine/workspace.h"

namespace ndrt::detail {

/// CUB's stable sort of key and value pairs on the GPU. It is compiled once, since that is slow.
class RadixSort {
 public:
  RadixSort(Workspace& workspace, Context context, std::int64_t count);

  /// To be filled before `run`, and read after it. They move in between.
  std::uint64_t* keys() const { return keys_[current_]; }
  std::int64_t* values() const { return values_[current_]; }

  /// Sorts by the lowest `bits` bits of the keys.
  void run(StreamHandle stream, int bits);

 private:
  void call_cub(void* scratch, StreamHandle stream, int bits);

  std::int64_t count_;
  std::uint64_t* keys_[2];
  std::int64_t* values_[2];
  int current_ = 0;
  std::size_t scratch_bytes_ = 0;
  void* scratch_ = nullptr;
};

}  // namespace ndrt::detail
