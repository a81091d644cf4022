// Sparse arrays, made dense. As in MXNet, indices may come in any order, and the last of a repeated one stays.

#include <algorithm>
#include <cstring>

#include "params/internal/files/loading.h"

namespace ndrt::detail {
namespace {

std::int64_t checked_index(std::int64_t index, std::int64_t extent, const char* what) {
  if (index < 0 || index >= extent) throw Refusal(fmt::format("it has {} {} of {}", what, index, extent));
  return index;
}

void read_rows(const OpenFile& file, const FileEntry& entry, const Stored& where, std::byte* destination) {
  PartReader values(file, where.values);
  StoredIndices rows(file, where.indices[0]);
  const std::int64_t count = where.indices[0].count;
  const std::int64_t row_size = where.values.count / count;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t row = checked_index(rows.next(), entry.shape[0], "row");
    values.read(destination + row * row_size * itemsize(entry.dtype), row_size);
  }
}

void read_csr(const OpenFile& file, const FileEntry& entry, const Stored& where, std::byte* destination) {
  constexpr std::int64_t kBatch = 4096;
  const std::int64_t count = where.values.count;
  const int width = itemsize(entry.dtype);
  PartReader values(file, where.values);
  StoredIndices ends(file, where.indices[0]);
  StoredIndices columns(file, where.indices[1]);
  std::vector<std::byte> batch(std::min(kBatch, count) * width);
  if (const std::int64_t start = ends.next(); start != 0)
    throw Refusal(fmt::format("its indptr starts at {}", start));
  std::int64_t done = 0;
  for (std::int64_t row = 0; row < entry.shape[0]; ++row) {
    const std::int64_t end = ends.next();
    if (end < done || end > count)
      throw Refusal(fmt::format("its indptr goes from {} to {}, with {} values", done, end, count));
    for (; done < end; ++done) {
      if (done % kBatch == 0) values.read(batch.data(), std::min(kBatch, count - done));
      const std::int64_t column = checked_index(columns.next(), entry.shape[1], "column");
      std::memcpy(destination + (row * entry.shape[1] + column) * width, batch.data() + done % kBatch * width,
                  width);
    }
  }
  if (done != count) throw Refusal(fmt::format("its indptr ends at {}, with {} values", done, count));
}

}  // namespace

void read_sparse(const OpenFile& file, std::size_t index, std::byte* destination) try {
  const FileEntry& entry = file.entries[index];
  const Stored& where = file.stored[index];
  std::fill_n(destination, entry.nbytes, std::byte{0});
  if (where.values.count == 0) return;
  (entry.storage == StorageType::csr ? read_csr : read_rows)(file, entry, where, destination);
} catch (const Refusal& refusal) {
  file.input.reject(fmt::format("the sparse array {} is damaged: {}", quote(file.label(index)), refusal.what()));
}

}  // namespace ndrt::detail
