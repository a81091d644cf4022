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

/// A sparse entry's rows, zeros and all. As in MXNet, indices may come in any order, and the last of a repeated one
/// stays.
class SparseReader {
 public:
  SparseReader(const OpenFile& file, std::size_t index);

  /// Writes the next rows to dense memory on the host. Unless `has_rows_in_order`, it must be all of them.
  void read(std::byte* destination, std::int64_t rows);

 private:
  void read_rows(PartReader& values, std::byte* destination, std::int64_t rows);
  void read_csr(PartReader& values, std::byte* destination, std::int64_t rows);

  const OpenFile& file_;
  std::size_t index_;
  const FileEntry& entry_;
  const Stored& where_;
  std::optional<PartReader> values_;  ///< Nothing if there are none.
  std::deque<StoredIndices> indices_;
  std::vector<std::byte> batch_;
  std::int64_t next_row_ = 0;
  std::int64_t done_ = 0;         ///< Of the stored rows or, for csr, values.
  std::int64_t stored_row_ = -1;  ///< The index of the next stored row, once it has been read.
};

bool has_rows_in_order(const OpenFile& file, std::size_t index);

/// Dense arrays, and an undefined one for each entry that is not defined. On the way to a GPU, the pinned
/// buffer grows to at most twice `staged_bytes`.
NDRT_API std::vector<NDArray> load_entries(const OpenFile& file, std::span<const std::size_t> indices,
                                           Context context, std::int64_t staged_bytes = INT64_MAX);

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
