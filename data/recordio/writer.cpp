#include <fcntl.h>
#include <ndrt/data/recordio.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "data/recordio/format.h"
#include "params/internal/files/file_io.h"

namespace ndrt {
namespace {

using namespace detail;
using namespace detail::recordio;

std::string encode(std::string_view content) {
  std::string encoded;
  encoded.reserve(kHeaderBytes + padded(std::ssize(content)));
  const auto append = [&](Part part, std::string_view bytes) {
    const Header header = Header::of(part, std::ssize(bytes));
    encoded.append(reinterpret_cast<const char*>(&header), kHeaderBytes).append(bytes);
  };
  std::size_t start = 0;
  for (std::size_t place = 0; place + kWord <= content.size(); place += kWord) {
    if (std::memcmp(content.data() + place, &kMagic, kWord) != 0) continue;
    append(start == 0 ? Part::first : Part::middle, content.substr(start, place - start));
    start = place + kWord;
  }
  append(start == 0 ? Part::whole : Part::last, content.substr(start));
  encoded.resize(padded(std::ssize(encoded)));
  return encoded;
}

}  // namespace

struct RecordWriter::Impl {
  std::filesystem::path path;
  Descriptor file;
  pid_t process = getpid();
  std::int64_t size = 0;
};

RecordWriter::RecordWriter(const std::filesystem::path& path) : impl_(std::make_unique<Impl>()) {
  impl_->path = path;
  impl_->file = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!impl_->file) fail_with_errno("write", path);
}

RecordWriter::~RecordWriter() = default;
RecordWriter::RecordWriter(RecordWriter&&) noexcept = default;
RecordWriter& RecordWriter::operator=(RecordWriter&&) noexcept = default;

std::int64_t RecordWriter::write(std::string_view content) {
  if (getpid() != impl_->process) {
    fail(ErrorKind::state, "cannot write '{}' from a forked child, whose records would overwrite its parent's",
         printable(impl_->path.string()));
  }
  if (std::ssize(content) > kMostBytes)
    fail(ErrorKind::value, "a record must be shorter than 512 MiB, but this one has {} bytes", content.size());
  const std::string encoded = encode(content);
  if (!write_all_at(impl_->file, impl_->size, encoded.data(), std::ssize(encoded))) {
    const int cause = errno;
    [[maybe_unused]] const int cut = ftruncate(impl_->file.get(), impl_->size);
    errno = cause;
    fail_with_errno("write", impl_->path);
  }
  return std::exchange(impl_->size, impl_->size + std::ssize(encoded));
}

std::int64_t RecordWriter::tell() const { return impl_->size; }

}  // namespace ndrt
