#pragma once

#include <vector>

#include "runtime/src/cuda/free_lists.h"
#include "runtime/src/storage.h"

namespace ndrt::inline v1::detail::cuda {

/// One allocation of CUDA's. When free it waits in the lists of its stream, or of its graph.
struct Block {
  void* memory = nullptr;
  std::int64_t bytes = 0;
  Block* next = nullptr;
  Stream* home = nullptr;
  Capture* capture = nullptr;
  Storage* owner = nullptr;
  // Where its last owner was used. The next use waits for those that are not `home`.
  Stream* last_writer = nullptr;
  std::vector<Stream*> last_readers;
};

/// Every storage that the pools have served and that is still alive. Needs state_mutex().
std::vector<Storage*> live_storages();

/// Gives the blocks of a destroyed graph to their streams. Needs state_mutex().
void return_blocks(Capture& capture);

}  // namespace ndrt::inline v1::detail::cuda
