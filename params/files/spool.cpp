#include "params/internal/files/spool.h"

#include <fcntl.h>
#include <ndrt/runtime/from_host.h>
#include <sys/resource.h>

#include <algorithm>

#include "runtime/internal/array_impl.h"

namespace ndrt::detail {
namespace {

constexpr std::string_view kName = "<temporary copy>";

std::int64_t bytes_of(const NDArray& slab) { return slab.size() * itemsize(slab.dtype()); }

/// A scratch file of this size, or none.
Descriptor reserve(std::int64_t bytes) {
  // To pass this limit is not an error but a signal.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || std::cmp_greater(bytes, limit.rlim_cur)) return Descriptor();
  try {
    Descriptor file = open_scratch_file();
    return posix_fallocate(file.get(), 0, bytes) == 0 ? std::move(file) : Descriptor();
  } catch (const Error&) {
    return Descriptor();
  }
}

}  // namespace

Spool::Spool(std::int64_t bytes) : file_(reserve(bytes)) {
  if (!file_) memory_ = empty({bytes}, cpu(), DType::uint8);
}

std::int64_t Spool::write(std::int64_t offset, const NDArray& slab) const {
  const std::byte* const source = address(view_of(slab));
  if (memory_.defined()) {
    std::copy_n(source, bytes_of(slab), address(view_of(memory_)) + offset);
  } else if (!write_all_at(file_, offset, source, bytes_of(slab))) {
    fail_with_errno("write", kName);
  }
  return offset + bytes_of(slab);
}

std::int64_t Spool::read(std::int64_t offset, const NDArray& slab) const {
  std::byte* const destination = address(view_of(slab));
  if (memory_.defined()) {
    std::copy_n(address(view_of(memory_)) + offset, bytes_of(slab), destination);
  } else {
    read_all_at(file_, kName, offset, destination, bytes_of(slab));
  }
  return offset + bytes_of(slab);
}

}  // namespace ndrt::detail
