#include "params/src/files/file_io.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>

#include "params/src/text.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1::detail {
namespace {

constinit std::atomic<unsigned> names_tried = 0;

[[noreturn]] void fail_with_errno(const char* action, const std::filesystem::path& path) {
  const int code = errno;
  throw Error(
      ErrorKind::io,
      fmt::format("cannot {} '{}': {}", action, printable(path.string()), std::generic_category().message(code)),
      code);
}

/// The file that a write to `path` would reach, which need not exist yet.
std::filesystem::path follow_links(std::filesystem::path path) {
  constexpr int kMostLinks = 40;
  std::error_code not_a_link;
  for (int hop = 0; hop < kMostLinks; ++hop) {
    const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

InputFile::InputFile(const std::filesystem::path& path) : path_(path) {
  // Checked before opening, since opening a pipe would wait for a writer.
  struct stat info{};
  if (stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode)) {
    fail(ErrorKind::io, "cannot read '{}': it is not a regular file", printable(path.string()));
  }
  file_ = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file_ || fstat(file_.get(), &info) != 0) fail_with_errno("read", path);
  size_ = info.st_size;
}

void InputFile::require(std::uint64_t bytes, std::string_view what) const {
  if (bytes > static_cast<std::uint64_t>(remaining())) {
    reject(offset_, fmt::format("the file is cut short or damaged: {} needs {} bytes, but {} are left", what, bytes,
                                remaining()));
  }
}

void InputFile::read(void* destination, std::int64_t bytes, std::string_view what) {
  require(bytes, what);
  if (bytes > std::ssize(window_)) {
    read_at(offset_, destination, bytes);
  } else if (bytes > 0) {
    if (offset_ < window_start_ || offset_ + bytes > window_end_) {
      const std::int64_t filled = std::min<std::int64_t>(std::ssize(window_), remaining());
      window_start_ = window_end_ = offset_;
      read_at(offset_, window_.data(), filled);
      window_end_ += filled;
    }
    std::memcpy(destination, window_.data() + (offset_ - window_start_), bytes);
  }
  offset_ += bytes;
}

void InputFile::read_at(std::int64_t offset, void* destination, std::int64_t bytes) const {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t got = pread(file_.get(), static_cast<char*>(destination) + done, bytes - done, offset + done);
    if (got < 0 && errno != EINTR) fail_with_errno("read", path_);
    if (got == 0) {
      fail(ErrorKind::io, "cannot read '{}' at byte {}: it shrank while it was being read",
           printable(path_.string()), offset + done);
    }
    done += std::max<ssize_t>(got, 0);
  }
}

void InputFile::reject(std::string_view cause) const {
  fail(ErrorKind::format, "cannot read '{}': {}", printable(path_.string()), cause);
}

void InputFile::reject(std::int64_t offset, std::string_view cause) const {
  fail(ErrorKind::format, "cannot read '{}' at byte {}: {}", printable(path_.string()), offset, cause);
}

template <class Create>
bool AtomicFile::claim_name(const Create& create) {
  while (true) {
    std::filesystem::path name = folder_ / fmt::format(".ndrt-{}-{}.tmp", getpid(), names_tried++);
    if (create(name.c_str())) {
      temporary_ = std::move(name);
      return true;
    }
    if (errno != EEXIST) return false;
  }
}

AtomicFile::AtomicFile(const std::filesystem::path& path)
    : given_(path), target_(follow_links(path)), folder_(target_.parent_path() / ".") {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  check(exists || errno == ENOENT);
  if (exists && !S_ISREG(old.st_mode))
    fail(ErrorKind::io, "cannot write '{}': it is not a regular file", printable(path.string()));
  // A rename would replace even a file that is protected from writing.
  check(!exists || access(target_.c_str(), W_OK) == 0);
  file_ = Descriptor(open(folder_.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
  if (!file_) open_named();
  if (exists) fchmod(file_.get(), old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::open_named() {
  check(claim_name([&](const char* name) {
    file_ = Descriptor(open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    return static_cast<bool>(file_);
  }));
}

void AtomicFile::give_name() {
  const std::string self = fmt::format("/proc/self/fd/{}", file_.get());
  if (claim_name(
          [&](const char* name) { return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0; }))
    return;
  // There is no /proc, or links are forbidden, so the bytes are copied.
  const Descriptor nameless = std::move(file_);
  struct stat info{};
  check(fstat(nameless.get(), &info) == 0);
  open_named();
  fchmod(file_.get(), info.st_mode & 0777);
  for (off_t done = 0; done < info.st_size;)
    check(sendfile(file_.get(), nameless.get(), &done, info.st_size - done) > 0);
  check(fsync(file_.get()) == 0);
}

void AtomicFile::check(bool succeeded) const {
  if (!succeeded) fail_with_errno("write", given_);
}

void AtomicFile::write_at(std::int64_t offset, const void* source, std::int64_t bytes) const {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t put = pwrite(file_.get(), static_cast<const char*>(source) + done, bytes - done, offset + done);
    check(put > 0 || (put < 0 && errno == EINTR));
    done += std::max<ssize_t>(put, 0);
  }
}

void AtomicFile::flush() {
  write_at(offset_ - buffered_, buffer_.data(), buffered_);
  buffered_ = 0;
}

void AtomicFile::write(const void* source, std::int64_t bytes) {
  if (buffered_ + bytes > std::ssize(buffer_)) flush();
  if (bytes > std::ssize(buffer_)) {
    write_at(offset_, source, bytes);
  } else if (bytes > 0) {
    std::memcpy(buffer_.data() + buffered_, source, bytes);
    buffered_ += bytes;
  }
  offset_ += bytes;
  size_ = std::max(size_, offset_);
}

void AtomicFile::seek(std::int64_t offset, int whence) {
  flush();
  offset_ = offset + (whence == SEEK_SET ? 0 : whence == SEEK_CUR ? offset_ : size_);
}

void AtomicFile::commit() {
  flush();
  check(fsync(file_.get()) == 0);
  if (temporary_.empty()) give_name();
  check(close(file_.release()) == 0);
  check(std::rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_.clear();
  // This makes the rename itself survive a power cut. Some file systems refuse, and the save stands anyway.
  if (const Descriptor folder(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)); folder)
    fsync(folder.get());
}

}  // namespace ndrt::inline v1::detail
