#include "params/src/file_io.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>

#include "runtime/src/fail.h"

namespace ndrt::inline v1::detail {
namespace {

[[noreturn]] void fail_with_errno(const char* action, const std::filesystem::path& path) {
  const int code = errno;
  throw Error(ErrorKind::io,
              fmt::format("cannot {} '{}': {}", action, path.string(), std::generic_category().message(code)),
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

InputFile::InputFile(const std::filesystem::path& path) : path_(path) {
  // Checked before opening, since opening a pipe would wait for a writer.
  struct stat info{};
  if (stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode)) {
    fail(ErrorKind::io, "cannot read '{}': it is not a regular file", path.string());
  }
  file_.reset(std::fopen(path.c_str(), "rbe"));
  if (file_ == nullptr || fstat(fileno(file_.get()), &info) != 0) fail_with_errno("read", path);
  size_ = info.st_size;
}

void InputFile::seek(std::int64_t offset) {
  if (fseeko(file_.get(), offset, SEEK_SET) != 0) fail_with_errno("read", path_);
  offset_ = offset;
}

void InputFile::require(std::uint64_t bytes, std::string_view what) const {
  if (bytes > static_cast<std::uint64_t>(remaining())) {
    reject(offset_, fmt::format("the file is cut short or damaged: {} needs {} bytes, but {} are left", what, bytes,
                                remaining()));
  }
}

void InputFile::read(void* destination, std::int64_t bytes, std::string_view what) {
  require(bytes, what);
  if (static_cast<std::int64_t>(std::fread(destination, 1, bytes, file_.get())) != bytes) {
    if (std::ferror(file_.get()) != 0) fail_with_errno("read", path_);
    fail(ErrorKind::io, "cannot read '{}' at byte {}: it shrank while it was being read", path_.string(), offset_);
  }
  offset_ += bytes;
}

void InputFile::reject(std::int64_t offset, std::string_view cause) const {
  fail(ErrorKind::format, "cannot read '{}' at byte {}: {}", path_.string(), offset, cause);
}

AtomicFile::AtomicFile(const std::filesystem::path& path) : given_(path), target_(follow_links(path)) {
  struct stat old{};
  const bool exists = stat(target_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode))
    fail(ErrorKind::io, "cannot write '{}': it is not a regular file", path.string());
  // A rename would replace even a file that is protected from writing.
  check(!exists || access(target_.c_str(), W_OK) == 0);
  constinit static std::atomic<unsigned> attempts = 0;
  do {
    temporary_ = target_.parent_path() / fmt::format(".ndrt-{}-{}.tmp", getpid(), attempts++);
    file_.reset(std::fopen(temporary_.c_str(), "wbxe"));
  } while (file_ == nullptr && errno == EEXIST);
  check(file_ != nullptr);
  if (exists) fchmod(fileno(file_.get()), old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::check(bool succeeded) const {
  if (!succeeded) fail_with_errno("write", given_);
}

void AtomicFile::write(const void* source, std::int64_t bytes) {
  check(static_cast<std::int64_t>(std::fwrite(source, 1, bytes, file_.get())) == bytes);
}

void AtomicFile::commit() {
  check(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0);
  check(std::fclose(file_.release()) == 0);
  check(std::rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_.clear();
  // This makes the rename itself survive a power cut. Some file systems refuse, and the save stands anyway.
  const int folder = open((target_.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

}  // namespace ndrt::inline v1::detail
