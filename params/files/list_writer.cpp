#include <algorithm>

#include "params/files/list_format.h"
#include "params/internal/files/saving.h"

namespace ndrt::detail {

void write_mxnet(AtomicFile& file, const Outgoing& arrays) {
  using namespace list_format;
  // MXNet 1.x reads a 0-d array only from V3, and V3 only in NumPy mode.
  const bool has_scalar = std::ranges::any_of(
      arrays.entries, [](const FileEntry& entry) { return entry.defined && entry.shape.empty(); });
  file.write(kMagic);
  file.write(std::uint64_t{0});
  file.write<std::uint64_t>(arrays.entries.size());
  for (std::size_t i = 0; i < arrays.entries.size(); ++i) {
    const FileEntry& entry = arrays.entries[i];
    file.write(has_scalar ? kV3 : kV2);
    file.write(entry.defined ? kDenseStorage : kUndefinedStorage);
    if (!entry.defined) {
      file.write<std::int32_t>(has_scalar ? -1 : 0);
      continue;
    }
    file.write(static_cast<std::int32_t>(entry.shape.size()));
    for (const std::int64_t extent : entry.shape) file.write(extent);
    // Always cpu(0), so that MXNet can load it on a machine without this GPU.
    file.write(kCpuDevice);
    file.write(std::int32_t{0});
    file.write(static_cast<std::int32_t>(entry.dtype));
    write_elements(file, arrays, i);
  }
  file.write<std::uint64_t>(arrays.has_names ? arrays.entries.size() : 0);
  if (!arrays.has_names) return;
  for (const FileEntry& entry : arrays.entries) {
    file.write<std::uint64_t>(entry.name.size());
    file.write_text(entry.name);
  }
}

}  // namespace ndrt::detail
