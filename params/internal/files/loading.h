#pragma once

// From an open file to arrays.

#include "params/internal/files/open_file.h"
#include "params/internal/files/zip.h"

namespace ndrt::detail {

/// A part's elements in order, as the host keeps them.
class PartReader {
 public:
  PartReader(const OpenFile& file, const Part& part);

  void read(std::byte* destination, std::int64_t count);

 private:
  const OpenFile& file_;
  Part rest_;
  std::optional<ZipReader::Stream> member_;
};

/// A part's elements as whole numbers, one at a time.
class StoredIndices {
 public:
  StoredIndices(const OpenFile& file, const Part& part)
      : reader_(file, part), dtype_(part.dtype), left_(part.count) {}

  /// There must be one left.
  std::int64_t next();

 private:
  PartReader reader_;
  DType dtype_;
  std::int64_t left_;
  std::vector<std::int64_t> batch_;
  std::size_t used_ = 0;
};

/// Dense arrays, and an undefined one for each entry that is not defined.
NDRT_API std::vector<NDArray> load_entries(const OpenFile& file, std::span<const std::size_t> indices,
                                           Context context);

/// Loads some entries one at a time into the same host memory, so that no more than the largest is ever held.
class NDRT_API EntryBuffer {
 public:
  EntryBuffer(const OpenFile& file, std::span<const std::size_t> indices);

  /// A view, which need not be dense, and which the next call overwrites. The entry must be defined.
  NDArray load(std::size_t index) const;

 private:
  const OpenFile& file_;
  NDArray memory_;
};

}  // namespace ndrt::detail
