#include "params/internal/files/loading.h"

#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <atomic>

#include "runtime/internal/copy.h"
#include "runtime/internal/layout.h"
#include "runtime/internal/staging.h"

namespace ndrt::detail {
namespace {

/// One huge page, so that no two threads fault on the same page.
constexpr std::int64_t kPieceBytes = 2 << 20;

template <class Word>
void swap_bytes(std::byte* bytes, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) std::reverse(bytes + i * sizeof(Word), bytes + (i + 1) * sizeof(Word));
}

/// Some of a part's elements, and where they go.
struct Piece {
  const Part* part;
  std::int64_t first;
  std::int64_t count;
  std::byte* destination;

  std::int64_t bytes() const { return count * itemsize(part->dtype); }
};

void cut_into_pieces(const Part& part, std::byte* destination, std::vector<Piece>& pieces) {
  const std::int64_t most = kPieceBytes / itemsize(part.dtype);
  for (std::int64_t first = 0; first < part.count; first += most)
    pieces.push_back(
        {&part, first, std::min(most, part.count - first), destination + first * itemsize(part.dtype)});
}

/// Reads pieces to host memory. Each part's pieces must come in order.
class PieceReader {
 public:
  explicit PieceReader(const OpenFile& file) : file_(file) {}

  void read(std::span<const Piece> pieces) {
    if (file_.archive == nullptr) return read_in_parallel(pieces);
    // A member can only be unpacked, and its checksum found, from its start.
    for (const Piece& piece : pieces) {
      if (piece.first == 0) member_ = std::make_unique<PartReader>(file_, *piece.part);
      member_->read(piece.destination, piece.count);
    }
  }

 private:
  void read_in_parallel(std::span<const Piece> pieces) const {
    std::int64_t bytes = 0;
    for (const Piece& piece : pieces) bytes += piece.bytes();
    // Pieces differ in size, so each thread takes the next one in place of a fixed share.
    std::atomic<std::size_t> next = 0;
    parallel_for(1 + bytes / kPieceBytes, 1, [&](std::int64_t, std::int64_t) {
      for (std::size_t i = next++; i < pieces.size(); i = next++) {
        Part rest = *pieces[i].part;
        rest.offset += pieces[i].first * itemsize(rest.dtype);
        PartReader(file_, rest).read(pieces[i].destination, pieces[i].count);
      }
    });
  }

  const OpenFile& file_;
  std::unique_ptr<PartReader> member_;
};

/// Reads a batch of pieces into pinned memory while the batch before it crosses to the GPU.
void stream_to_gpu(const DeviceCall& call, const OpenFile& file, std::span<const Piece> pieces,
                   std::int64_t staged_bytes) {
  const auto room_for = [](const Piece& piece) { return round_up(piece.bytes(), std::int64_t{256}); };
  std::int64_t total = 0;
  for (const Piece& piece : pieces) total += room_for(piece);
  if (total == 0) return;
  const std::unique_ptr<cuda::Staging> staging = cuda::begin_staging(call, std::min(total, staged_bytes));
  PieceReader reader(file);
  while (!pieces.empty()) {
    std::span<std::byte> room = staging->next_batch();
    std::vector<Piece> batch;
    for (Piece piece : pieces) {
      if (room_for(piece) > std::ssize(room)) break;
      piece.destination = room.data();
      room = room.subspan(room_for(piece));
      batch.push_back(piece);
    }
    reader.read(batch);
    for (std::size_t i = 0; i < batch.size(); ++i)
      staging->send(pieces[i].destination, batch[i].destination, batch[i].bytes());
    pieces = pieces.subspan(batch.size());
  }
  staging->finish();
}

void read_sparse(const OpenFile& file, std::size_t index, std::byte* destination) {
  SparseReader(file, index).read(destination, file.entries[index].shape[0]);
}

/// Comes after the reads, so that it also notices a write during them.
void require_unchanged(const OpenFile& file, std::span<const std::size_t> indices) {
  const InputFile* checked = nullptr;
  for (const std::size_t index : indices) {
    const InputFile& input = file.holder_of(file.stored[index].values);
    if (std::exchange(checked, &input) != &input) input.require_unchanged();
  }
}

/// The entry that `memory` holds in the file's order.
NDArray as_stored(const NDArray& memory, const FileEntry& entry, const Stored& where) {
  Shape shape = entry.shape;
  if (where.column_major) std::ranges::reverse(shape);
  Shape strides = dense_strides(shape);
  if (where.column_major) std::ranges::reverse(strides);
  const ArrayImpl& impl = ArrayImpl::of(memory);
  return ArrayImpl::make(impl.storage, address(impl.view), entry.dtype, entry.shape, strides);
}

}  // namespace

PartReader::PartReader(const OpenFile& file, const Part& part) : file_(file), rest_(part) {
  if (part.member < 0) return;
  member_.emplace(*file.archive, part.member);
  member_->skip(part.offset);
}

void PartReader::read(std::byte* destination, std::int64_t count) {
  const std::int64_t bytes = count * itemsize(rest_.dtype);
  member_ ? member_->read(destination, bytes) : file_.holder_of(rest_).read_at(rest_.offset, destination, bytes);
  rest_.offset += bytes;
  rest_.count -= count;
  if (member_ && rest_.count == 0) member_->finish();
  if (rest_.swapped) visit_word(rest_.dtype, [&]<class Word>(Word) { swap_bytes<Word>(destination, count); });
  // Any other byte in a C++ bool is undefined behaviour.
  if (rest_.dtype == DType::bool_)
    std::transform(destination, destination + count, destination,
                   [](std::byte flag) { return std::min(flag, std::byte{1}); });
}

std::int64_t StoredIndices::next() {
  if (used_ == batch_.size()) {
    constexpr std::int64_t kBatch = 4096;
    batch_.resize(std::min(left_, kBatch));
    std::vector<std::byte> stored(batch_.size() * itemsize(dtype_));
    reader_.read(stored.data(), std::ssize(batch_));
    convert_on_host(batch_.data(), DType::int64, stored.data(), dtype_, std::ssize(batch_));
    left_ -= std::ssize(batch_);
    used_ = 0;
  }
  return batch_[used_++];
}

std::vector<NDArray> load_entries(const OpenFile& file, std::span<const std::size_t> indices, Context context,
                                  std::int64_t staged_bytes) {
  file.check_loadable(indices);
  const DeviceCall call(context);
  call.refuse_in_capture("load a file");
  std::vector<NDArray> arrays;
  std::vector<Piece> pieces;
  for (const std::size_t index : indices) {
    const FileEntry& entry = file.entries[index];
    const NDArray& array =
        arrays.emplace_back(entry.defined ? ArrayImpl::allocate(call, entry.shape, entry.dtype) : NDArray());
    if (!entry.defined) continue;
    call.writes(storage_of(array));
    if (entry.storage == StorageType::dense) {
      cut_into_pieces(file.stored[index].values, address(view_of(array)), pieces);
      continue;
    }
    // Indices need not be in order, so the whole array is put together on the host.
    const NDArray on_host = call.on_gpu() ? empty(entry.shape, cpu(), entry.dtype) : array;
    read_sparse(file, index, address(view_of(on_host)));
    if (call.on_gpu()) transfer(array, on_host);
  }
  call.on_gpu() ? stream_to_gpu(call, file, pieces, staged_bytes) : PieceReader(file).read(pieces);
  require_unchanged(file, indices);
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Stored& where = file.stored[indices[i]];
    if (where.column_major) arrays[i] = dense_copy(as_stored(arrays[i], file.entries[indices[i]], where));
  }
  return arrays;
}

EntryBuffer::EntryBuffer(const OpenFile& file, std::span<const std::size_t> indices) : file_(file) {
  file.check_loadable(indices);
  std::int64_t largest = 0;
  for (const std::size_t index : indices) largest = std::max(largest, file.entries[index].nbytes);
  memory_ = empty({largest}, cpu(), DType::uint8);
}

NDArray EntryBuffer::load(std::size_t index) const {
  if (file_.entries[index].storage == StorageType::dense) {
    std::vector<Piece> pieces;
    cut_into_pieces(file_.stored[index].values, address(view_of(memory_)), pieces);
    PieceReader(file_).read(pieces);
  } else {
    read_sparse(file_, index, address(view_of(memory_)));
  }
  require_unchanged(file_, {&index, 1});
  return as_stored(memory_, file_.entries[index], file_.stored[index]);
}

}  // namespace ndrt::detail
