#include "params/internal/files/file_io.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <system_error>

namespace ndrt::detail {

void fail_with_errno(const char* action, const std::filesystem::path& path) {
  const int code = errno;
  throw Error(
      ErrorKind::io,
      fmt::format("cannot {} '{}': {}", action, printable(path.string()), std::generic_category().message(code)),
      code);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Descriptor open_scratch_file() {
  const char* const chosen = std::getenv("TMPDIR");
  const std::filesystem::path folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string name = folder / "ndrt-XXXXXX";
  Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (!file) fail_with_errno("make a temporary file in", folder);
  unlink(name.c_str());
  return file;
}

bool write_all_at(const Descriptor& file, std::int64_t offset, const void* source, std::int64_t bytes) {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t put = pwrite(file.get(), static_cast<const char*>(source) + done, bytes - done, offset + done);
    if (put == 0 || (put < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(put, 0);
  }
  return true;
}

void read_all_at(const Descriptor& file, const std::filesystem::path& path, std::int64_t offset, void* destination,
                 std::int64_t bytes) {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t got = pread(file.get(), static_cast<char*>(destination) + done, bytes - done, offset + done);
    if (got < 0 && errno != EINTR) fail_with_errno("read", path);
    if (got == 0) {
      fail(ErrorKind::io, "cannot read '{}' at byte {}: it shrank while it was being read",
           printable(path.string()), offset + done);
    }
    done += std::max<ssize_t>(got, 0);
  }
}

InputFile::InputFile(const std::filesystem::path& path) : path_(path == kStandardStream ? "<stdin>" : path) {
  const bool is_standard = path == kStandardStream;
  file_ =
      Descriptor(is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat info{};
  if (!file_ || fstat(file_.get(), &info) != 0) fail_with_errno("read", path_);
  if (S_ISREG(info.st_mode) && !is_standard) {
    is_on_disk_ = true;
    size_ = info.st_size;
    written_ = info.st_mtim;
    return;
  }
  pull_ = [stream = std::make_shared<Descriptor>(std::move(file_)), name = path_](char* destination,
                                                                                  std::int64_t most) {
    const ssize_t got = TEMP_FAILURE_RETRY(::read(stream->get(), destination, most));
    if (got < 0) fail_with_errno("read", name);
    return got;
  };
  file_ = open_scratch_file();
}

InputFile::InputFile(std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
    : path_("<bytes>"), memory_(bytes.data()), owner_(std::move(owner)), size_(std::ssize(bytes)) {}

InputFile::InputFile(Pull pull) : path_("<stream>"), file_(open_scratch_file()), pull_(std::move(pull)) {}

std::int64_t InputFile::available(std::uint64_t bytes) {
  const auto wanted = static_cast<std::int64_t>(std::min<std::uint64_t>(bytes, INT64_MAX));
  std::vector<char> piece;
  while (pull_ && remaining() < wanted) {
    piece.resize(std::min(wanted - remaining(), kStreamPieceBytes));
    const std::int64_t got = pull_(piece.data(), std::ssize(piece));
    if (got == 0) let_go_of_stream();
    if (!write_all_at(file_, size_, piece.data(), got)) fail_with_errno("keep a temporary copy of", path_);
    size_ += got;
  }
  return std::min(wanted, remaining());
}

std::string InputFile::peek(std::int64_t bytes) {
  std::string text(available(bytes), '\0');
  read_at(offset_, text.data(), std::ssize(text));
  return text;
}

void InputFile::require(std::uint64_t bytes, std::string_view what) {
  if (bytes > static_cast<std::uint64_t>(available(bytes))) {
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
  if (memory_ != nullptr) {
    std::copy_n(memory_ + offset, bytes, static_cast<std::byte*>(destination));
    return;
  }
  read_all_at(file_, path_, offset, destination, bytes);
}

void InputFile::require_unchanged() const {
  struct stat info{};
  if (!is_on_disk_ || fstat(file_.get(), &info) != 0) return;
  if (info.st_size != size_ || info.st_mtim.tv_sec != written_.tv_sec || info.st_mtim.tv_nsec != written_.tv_nsec)
    fail(ErrorKind::io, "cannot read '{}': it has changed since it was opened; open it again",
         printable(path_.string()));
}

void InputFile::reject(std::string_view cause) const {
  fail(ErrorKind::format, "cannot read '{}': {}", printable(path_.string()), cause);
}

void InputFile::reject(std::int64_t offset, std::string_view cause) const {
  fail(ErrorKind::format, "cannot read '{}' at byte {}: {}", printable(path_.string()), offset, cause);
}

ReadLease::ReadLease(const InputFile& input) {
  if (!input.is_on_disk()) return;
  // A lease belongs to one opening of the file, and threads may share `input`.
  file_ = Descriptor(open(fmt::format("/proc/self/fd/{}", input.file_.get()).c_str(), O_RDONLY | O_CLOEXEC));
  // The holder is told of a writer by a signal: a harmless one, until there is no owner to send it to.
  stops_writers_ =
      file_ && fcntl(file_.get(), F_SETSIG, SIGURG) == 0 && fcntl(file_.get(), F_SETLEASE, F_RDLCK) == 0;
  if (stops_writers_) fcntl(file_.get(), F_SETOWN, 0);
  input.require_unchanged();
}

ReadLease::~ReadLease() {
  // Closing would not end it if a forked child has the descriptor too.
  if (file_) fcntl(file_.get(), F_SETLEASE, F_UNLCK);
}

}  // namespace ndrt::detail
