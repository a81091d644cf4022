#pragma once

#include <ndrt/runtime/context.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace ndrt::detail {

class DeviceCall;

namespace cuda {
struct Capture;
struct CheckBatch;
class Stream;
}  // namespace cuda

struct AddressRange {
  std::intptr_t begin = 0;
  std::intptr_t end = 0;

  bool meets(AddressRange other) const { return begin < other.end && other.begin < end; }
  bool operator==(const AddressRange&) const = default;
};

/// Some checks of one batch, on which some bytes depend. See checks.h.
struct Dependence {
  std::shared_ptr<cuda::CheckBatch> batch;
  std::uint64_t slots = 0;
  std::uint64_t unmarked = 0;  ///< The slots whose failure would leave no NaN in the bytes.
  std::uint64_t own = 0;       ///< The slot of the call that wrote the bytes.
  AddressRange bytes;
};

/// The memory that an array and its views share.
struct Storage {
  Storage() {}  // NOLINT(modernize-use-equals-default): a default one would clear every byte first.
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage() {
    if (deleter != nullptr) deleter(*this);
  }

  std::byte* data = nullptr;
  std::int64_t bytes = 0;
  Context context;
  bool read_only = false;
  bool is_borrowed = false;  ///< The embedder's memory, which the exit handler leaves alone.
  bool guarded = false;      ///< Guard bytes lie on both sides of the data.
  std::atomic<bool> holds_parameter = false;
  std::atomic<bool> address_was_lent = false;  ///< Somebody may use the memory without a handle to it.

  void (*deleter)(Storage&) noexcept = nullptr;
  void* block = nullptr;  ///< Whatever the deleter needs.

  std::atomic<std::uint64_t> version = 0;  ///< Counts writes after the first.
  std::atomic<int> tracked = 0;            ///< Arrays on it that autograd follows.

  // On a GPU: the streams with work on it.
  std::atomic<cuda::Stream*> sole_stream = nullptr;  ///< The writer, while there are no readers.
  cuda::Stream* writer = nullptr;
  std::vector<cuda::Stream*> readers;         ///< Since the last write, apart from the writer.
  cuda::Stream* home = nullptr;               ///< The stream that it was made on.
  std::atomic<bool> has_unseen_work = false;  ///< The embedder uses it on a stream that we cannot name.
  bool is_written_by_graph = false;           ///< Each launch of the graph writes the storage again.
  const cuda::Capture* made_in = nullptr;
  std::weak_ptr<Storage> self;  ///< Lets a graph keep it alive.

  std::atomic<bool> has_checks = false;
  std::vector<Dependence> checks;

  std::unique_ptr<std::byte[]> shadow;  ///< A host copy, made as the process exits.
};

/// Storage without memory, ready in the order of the call's stream.
std::shared_ptr<Storage> make_storage(const DeviceCall& call);

/// New storage on the call's context. With NDRT_DEBUG it is poisoned, and has guard bytes.
std::shared_ptr<Storage> allocate(const DeviceCall& call, std::int64_t bytes);

/// Whether the guard bytes of `storage` are as `allocate` left them. It waits for the device.
bool guards_are_intact(const DeviceCall& call, const Storage& storage);

/// Sets the data, deleter and block of `storage` from ndrt's pool of host memory.
void allocate_on_host(Storage& storage, std::int64_t bytes);

/// The same from the allocator that set_allocator gave the call's context. False if there is none.
bool allocate_externally(const DeviceCall& call, Storage& storage, std::int64_t bytes);

/// While one lasts, this thread takes nothing from set_allocator's pools, which may be gone when a destructor
/// prints.
class NDRT_API OwnPoolScope {
 public:
  OwnPoolScope();
  ~OwnPoolScope();
  OwnPoolScope(const OwnPoolScope&) = delete;
  OwnPoolScope& operator=(const OwnPoolScope&) = delete;
};

}  // namespace ndrt::detail
