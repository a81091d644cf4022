#pragma once

#include <ndrt/runtime/ndarray.h>

#include "params/internal/files/file_io.h"

namespace ndrt::detail {

/// Slabs that wait where no other program can change them: in a scratch file or, without room for one, in memory.
class Spool {
 public:
  explicit Spool(std::int64_t bytes);

  // A slab is a dense array on the host. Each returns the offset of its end.

  std::int64_t write(std::int64_t offset, const NDArray& slab) const;
  std::int64_t read(std::int64_t offset, const NDArray& slab) const;

 private:
  Descriptor file_;
  NDArray memory_;  ///< In place of `file_`.
};

}  // namespace ndrt::detail
