#include <ndrt/data/recordio.h>

#include <atomic>
#include <cstring>

#include "data/recordio/format.h"
#include "params/internal/files/file_io.h"

namespace ndrt {
namespace {

using namespace detail;
using namespace detail::recordio;

Header read_header(const InputFile& file, std::int64_t offset, bool begins_record) {
  if (offset < 0 || offset > file.size() - kHeaderBytes) {
    file.reject(offset, fmt::format("there is no room for a record in its {} bytes: the file is cut short, or the "
                                    "index is another file's",
                                    file.size()));
  }
  Header header{};
  file.read_at(offset, &header, kHeaderBytes);
  if (header.magic != kMagic || offset % kWord != 0) {
    file.reject(offset, offset == 0 ? "it is not a RecordIO file"
                                    : "no record starts here: the file is damaged, or the index is another file's");
  }
  if (header.part() > Part::last || (header.part() <= Part::first) != begins_record)
    file.reject(offset, "the parts of a split record are out of order");
  if (const std::int64_t left = file.size() - offset - kHeaderBytes; padded(header.length()) > left) {
    file.reject(offset, fmt::format("the file is cut short or damaged: a record needs {} bytes, but {} are left",
                                    padded(header.length()), left));
  }
  return header;
}

/// Calls `visit(offset, place, length)` for each part's bytes, which belong at `place` in the content.
template <class Visit>
RecordLocation walk(const InputFile& file, std::int64_t offset, const Visit& visit) {
  RecordLocation record{.offset = offset, .end = offset};
  while (true) {
    const Header header = read_header(file, record.end, record.end == offset);
    visit(record.end + kHeaderBytes, record.size, header.length());
    record.size += header.length();
    record.end += kHeaderBytes + padded(header.length());
    if (header.part() == Part::whole || header.part() == Part::last) return record;
    record.size += kWord;
  }
}

}  // namespace

struct RecordReader::Impl {
  explicit Impl(const std::filesystem::path& path) : file(path) {}

  /// Only `read_at` reads it, which leaves alone the file position that a forked child shares.
  InputFile file;
  std::atomic<std::int64_t> position = 0;
};

RecordReader::RecordReader(const std::filesystem::path& path) : impl_(std::make_unique<Impl>(path)) {
  if (!impl_->file.is_on_disk()) impl_->file.reject("RecordIO needs a regular file, not a folder or a stream");
}

RecordReader::~RecordReader() = default;
RecordReader::RecordReader(RecordReader&&) noexcept = default;
RecordReader& RecordReader::operator=(RecordReader&&) noexcept = default;

RecordLocation RecordReader::locate(std::int64_t offset) const {
  return walk(impl_->file, offset, [](std::int64_t, std::int64_t, std::int64_t) {});
}

std::optional<RecordLocation> RecordReader::next() {
  // No lock, which a fork could leave taken. A thread that loses a record to another tries the one after.
  for (std::int64_t offset = impl_->position; offset != impl_->file.size();) {
    const RecordLocation record = locate(offset);
    if (impl_->position.compare_exchange_strong(offset, record.end)) return record;
  }
  return std::nullopt;
}

std::int64_t RecordReader::tell() const { return impl_->position; }
void RecordReader::seek(std::int64_t offset) { impl_->position = offset; }

std::string RecordReader::read(const RecordLocation& record) const {
  std::string content(record.size, '\0');
  read(record, content);
  return content;
}

void RecordReader::read(const RecordLocation& record, std::span<char> content) const {
  if (std::ssize(content) != record.size)
    fail(ErrorKind::value, "expected room for a record of {} bytes, got {}", record.size, content.size());
  const InputFile& file = impl_->file;
  // Each further part takes up more of the file than it adds to the content, so this is a record of one part.
  if (record.end - record.offset == kHeaderBytes + padded(record.size))
    return file.read_at(record.offset + kHeaderBytes, content.data(), record.size);
  const auto require_unchanged = [&](bool holds) {
    if (!holds) file.reject(record.offset, "the file changed while a record was being read");
  };
  const auto copy = [&](std::int64_t offset, std::int64_t place, std::int64_t length) {
    require_unchanged(place + length <= record.size);
    if (place > 0) std::memcpy(content.data() + place - kWord, &kMagic, kWord);
    file.read_at(offset, content.data() + place, length);
  };
  require_unchanged(walk(file, record.offset, copy).size == record.size);
}

}  // namespace ndrt
