// Reading a sparse entry as a dense one.

#include <algorithm>
#include <cstring>

#include "params/internal/files/loading.h"

namespace ndrt::detail {
namespace {

constexpr std::int64_t kBatch = 4096;

std::int64_t checked_index(std::int64_t index, std::int64_t extent, const char* what) {
  if (index < 0 || index >= extent) throw Refusal(fmt::format("it has {} {} of {}", what, index, extent));
  return index;
}

}  // namespace

bool has_rows_in_order(const OpenFile& file, std::size_t index) {
  const Stored& where = file.stored[index];
  if (file.entries[index].storage == StorageType::csr || where.values.count == 0) return true;
  StoredIndices rows(file, where.indices[0]);
  for (std::int64_t i = 0, last = 0; i < where.indices[0].count; ++i) {
    const std::int64_t row = rows.next();
    if (row < std::exchange(last, row)) return false;
  }
  return true;
}

SparseReader::SparseReader(const OpenFile& file, std::size_t index)
    : file_(file), index_(index), entry_(file.entries[index]), where_(file.stored[index]) {
  if (where_.values.count == 0) return;
  values_.emplace(file, where_.values);
  for (const Part& part : where_.indices) indices_.emplace_back(file, part);
}

void SparseReader::read(std::byte* destination, std::int64_t rows) try {
  const std::int64_t row_bytes = entry_.nbytes / std::max<std::int64_t>(entry_.shape[0], 1);
  std::fill_n(destination, rows * row_bytes, std::byte{0});
  if (!values_) return;
  entry_.storage == StorageType::csr ? read_csr(*values_, destination, rows)
                                     : read_rows(*values_, destination, rows);
  next_row_ += rows;
} catch (const Refusal& refusal) {
  file_.input.reject(fmt::format("the sparse array {} is damaged: {}", quote(file_.label(index_)), refusal.what()));
}

void SparseReader::read_rows(PartReader& values, std::byte* destination, std::int64_t rows) {
  const std::int64_t count = where_.indices[0].count;
  const std::int64_t row_size = where_.values.count / count;
  for (; done_ < count; ++done_) {
    if (stored_row_ < 0) stored_row_ = checked_index(indices_[0].next(), entry_.shape[0], "row");
    if (stored_row_ >= next_row_ + rows) return;
    // Only a file that changes as it is read can get here.
    if (stored_row_ < next_row_) throw Refusal("its rows are out of order");
    values.read(destination + (std::exchange(stored_row_, -1) - next_row_) * row_size * itemsize(entry_.dtype),
                row_size);
  }
}

void SparseReader::read_csr(PartReader& values, std::byte* destination, std::int64_t rows) {
  const std::int64_t count = where_.values.count;
  const int width = itemsize(entry_.dtype);
  StoredIndices& ends = indices_[0];
  if (next_row_ == 0) {
    batch_.resize(std::min(kBatch, count) * width);
    if (const std::int64_t start = ends.next(); start != 0)
      throw Refusal(fmt::format("its indptr starts at {}", start));
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::int64_t end = ends.next();
    if (end < done_ || end > count)
      throw Refusal(fmt::format("its indptr goes from {} to {}, with {} values", done_, end, count));
    for (; done_ < end; ++done_) {
      if (done_ % kBatch == 0) values.read(batch_.data(), std::min(kBatch, count - done_));
      const std::int64_t column = checked_index(indices_[1].next(), entry_.shape[1], "column");
      std::memcpy(destination + (row * entry_.shape[1] + column) * width, batch_.data() + done_ % kBatch * width,
                  width);
    }
  }
  if (next_row_ + rows == entry_.shape[0] && done_ != count)
    throw Refusal(fmt::format("its indptr ends at {}, with {} values", done_, count));
}

}  // namespace ndrt::detail
