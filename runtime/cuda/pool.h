#pragma once

#include <vector>

#include "runtime/cuda/device_memory.h"
#include "runtime/cuda/free_lists.h"
#include "runtime/internal/storage.h"

namespace ndrt::detail::cuda {

/// A free block waits in the lists of its stream, or of its graph.
struct Block : Allocation {
  Block* next = nullptr;
  Stream* home = nullptr;
  Capture* capture = nullptr;
  Storage* owner = nullptr;
  // The streams on which the last owner was used. The next use waits for any that is not `home`.
  Stream* last_writer = nullptr;
  std::vector<Stream*> last_readers;
};

/// Every storage that the pools have served and that is still alive. Needs state_mutex().
std::vector<Storage*> live_storages();

/// Brings a device's unused memory back within its bound. `stream` is on that device, and has just been waited for.
void trim_pool(Stream& stream);

/// Gives the blocks of a destroyed graph to their streams. Needs state_mutex().
void return_blocks(Capture& capture);

}  // namespace ndrt::detail::cuda
