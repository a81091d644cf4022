#pragma once

// From arrays to a file.

#include <ndrt/params/files.h>

#include "params/internal/files/atomic_file.h"
#include "params/internal/files/slabs.h"

namespace ndrt::detail {

/// What is to be saved. Headers are written from the entries, and each array is fetched only when its turn comes.
struct Outgoing {
  std::vector<FileEntry> entries;
  bool has_names = false;
  FileOptions options;
  /// The array that this gives is converted to its entry's dtype.
  std::function<NDArray(std::size_t index)> fetch;
  /// Sees each slab on the host before it is written, and may throw to call the save off.
  std::function<void(std::size_t index, const NDArray& slab)> on_slab = {};

  /// For messages.
  std::string label(std::size_t index) const {
    return has_names ? entries[index].name : fmt::format("[{}]", index);
  }
  /// For a format in which every array has a name.
  std::string key(std::size_t index) const;
};

/// One array's bytes, as every format stores them.
class OutgoingBytes {
 public:
  OutgoingBytes(const Outgoing& arrays, std::size_t index)
      : arrays_(arrays), index_(index), slabs_(arrays.fetch(index), arrays.entries[index].dtype) {}

  /// Valid until the next call. Empty at the end.
  std::span<const std::byte> next();

 private:
  const Outgoing& arrays_;
  std::size_t index_;
  Slabs slabs_;
  NDArray slab_;
};

/// The result refers to `arrays`, which must outlive it.
Outgoing outgoing_of(const NamedArrays& arrays, const FileOptions& options);

NDRT_API FileFormat format_to_write(const std::filesystem::path& path, const FileOptions& options);
NDRT_API void write_file(const std::filesystem::path& path, const Outgoing& arrays);
void write_stream(const AtomicFile::Push& push, const Outgoing& arrays);

void write_elements(AtomicFile& file, const Outgoing& arrays, std::size_t index);
void write_mxnet(AtomicFile& file, const Outgoing& arrays);
void write_npy(AtomicFile& file, const Outgoing& arrays);
void write_npz(AtomicFile& file, const Outgoing& arrays);
void write_safetensors(AtomicFile& file, const Outgoing& arrays);

}  // namespace ndrt::detail
