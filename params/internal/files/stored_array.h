#pragma once

// Arrays that stay in their file until they are read, a slab at a time.

#include "params/internal/files/loading.h"

namespace ndrt::detail {

/// An entry that is defined and not foreign, or a stretch of a vector that is seen in another shape.
struct StoredArray {
  const OpenFile* file;
  std::size_t index;
  Shape shape;
  std::optional<std::int64_t> first = std::nullopt;  ///< Where the stretch starts.

  const FileEntry& entry() const { return file->entries[index]; }
  /// Whether the file has the elements of the transpose, in row-major order.
  bool is_transposed() const { return !first && file->stored[index].column_major; }
  /// Whether its bytes in the file are those of a dense array.
  bool is_plain() const { return !first && !is_transposed() && entry().storage == StorageType::dense; }
  /// A sparse array comes in whole rows, so these must be in order and fit a slab. It reads the rows' indices.
  bool comes_in_slabs() const;
  /// This array, given all of its entry.
  NDArray within(const NDArray& whole) const;
};

/// Reads an array that comes in slabs, in the file's order.
class StoredReader {
 public:
  explicit StoredReader(const StoredArray& array);

  /// Fills a dense array on the host with the next slab. The last one brings the checks: of the checksum, and that
  /// the file has not changed.
  void read(const NDArray& slab);

 private:
  const OpenFile& file_;
  Part rest_;
  std::int64_t left_;
  std::int64_t row_size_ = 0;
  std::optional<PartReader> member_;
  std::optional<SparseReader> sparse_;
};

}  // namespace ndrt::detail
