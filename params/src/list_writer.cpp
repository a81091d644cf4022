#include <algorithm>

#include "params/src/list_format.h"
#include "runtime/src/copy.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1::detail::list_format {
namespace {

NDArray values_of(const NamedArray& entry) {
  try {
    NDArray values = dense_on_host(entry.array);
    throw_pending_error(entry.array);
    return values;
  } catch (const Error& error) {
    fail(error.kind(), "cannot save '{}', so the file was not changed: {}", entry.name, error.what());
  }
}

}  // namespace

void write(AtomicFile& file, const NamedArrays& arrays, bool with_names) {
  // In V2 a shape without axes means "no array", and MXNet 1.x reads V3 only in NumPy mode.
  const bool has_scalar =
      std::ranges::any_of(arrays, [](const NamedArray& entry) { return entry.array.ndim() == 0; });
  file.write(kMagic);
  file.write(std::uint64_t{0});
  file.write<std::uint64_t>(arrays.size());
  for (const NamedArray& entry : arrays) {
    const NDArray values = values_of(entry);
    file.write(has_scalar ? kV3 : kV2);
    file.write(kDenseStorage);
    file.write<std::int32_t>(values.ndim());
    for (const std::int64_t extent : values.shape()) file.write(extent);
    // Always cpu(0), so that MXNet can load it on a machine without this GPU.
    file.write(kCpuDevice);
    file.write(std::int32_t{0});
    file.write(static_cast<std::int32_t>(values.dtype()));
    file.write(address(view_of(values)), values.nbytes());
  }
  file.write<std::uint64_t>(with_names ? arrays.size() : 0);
  for (std::size_t i = 0; with_names && i < arrays.size(); ++i) {
    file.write<std::uint64_t>(arrays[i].name.size());
    file.write(arrays[i].name.data(), std::ssize(arrays[i].name));
  }
}

}  // namespace ndrt::inline v1::detail::list_format
