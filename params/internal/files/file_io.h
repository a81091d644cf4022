#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "params/internal/text.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {

static_assert(std::endian::native == std::endian::little, "files are read and written in the host's byte order");

/// Owns a file descriptor. A FILE would not do: a forked child flushes its copy of the buffer when it exits.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

/// As a path, it stands for standard input or output.
inline constexpr std::string_view kStandardStream = "-";

/// How much is copied at a time.
inline constexpr std::int64_t kStreamPieceBytes = 1 << 20;

[[noreturn]] void fail_with_errno(const char* action, const std::filesystem::path& path);

/// A file without a name in the folder for temporary files.
Descriptor open_scratch_file();

/// Returns false, with errno set, if it fails.
bool write_all_at(const Descriptor& file, std::int64_t offset, const void* source, std::int64_t bytes);
/// Throws an error that names `path` if it fails.
void read_all_at(const Descriptor& file, const std::filesystem::path& path, std::int64_t offset, void* destination,
                 std::int64_t bytes);

/// A file, read with a cursor that can never pass its end. A stream is copied to a scratch file only as far as the
/// cursor asks, so one that is foreign or over a limit is refused even if it never ends.
class InputFile {
 public:
  /// Reads up to `most` bytes of a stream, and returns how many: 0 at its end.
  using Pull = std::function<std::int64_t(char* destination, std::int64_t most)>;

  explicit InputFile(const std::filesystem::path& path);
  InputFile(std::span<const std::byte> bytes, std::shared_ptr<const void> owner);
  explicit InputFile(Pull pull);

  /// Without a real path, a label for messages, such as "<stdin>".
  const std::filesystem::path& path() const { return path_; }
  /// Whether `path` names a regular file.
  bool is_on_disk() const { return is_on_disk_; }
  /// Until the size is known, `size` and `remaining` count only what has been taken from the stream.
  bool has_known_size() const { return !pull_; }
  std::int64_t size() const { return size_; }
  std::int64_t offset() const { return offset_; }
  std::int64_t remaining() const { return size_ - offset_; }
  /// `offset` must lie in the file.
  void seek(std::int64_t offset) { offset_ = offset; }

  /// How many of the next `bytes` exist.
  std::int64_t available(std::uint64_t bytes);
  /// The next `bytes`, or as many as exist. The cursor does not move.
  std::string peek(std::int64_t bytes);
  /// Reads no more of the stream: the file ends where the stream has got to.
  void let_go_of_stream() { pull_ = nullptr; }

  // `what` names the bytes, for the error if the file ends before they do.

  void require(std::uint64_t bytes, std::string_view what);
  void read(void* destination, std::int64_t bytes, std::string_view what);

  template <class T>
  T read(std::string_view what) {
    T value;
    read(&value, sizeof(T), what);
    return value;
  }

  /// Leaves the cursor alone, so any thread may call it.
  void read_at(std::int64_t offset, void* destination, std::int64_t bytes) const;

  /// Throws if the file has been written to since it was opened, for then its listing is no guide to its bytes.
  void require_unchanged() const;

  /// These throw a format error that names the file.
  [[noreturn]] void reject(std::string_view cause) const;
  [[noreturn]] void reject(std::int64_t offset, std::string_view cause) const;

 private:
  friend class ReadLease;

  std::filesystem::path path_;
  Descriptor file_;
  Pull pull_;
  const std::byte* memory_ = nullptr;  ///< In place of `file_`.
  std::shared_ptr<const void> owner_;
  bool is_on_disk_ = false;
  std::timespec written_ = {};
  std::int64_t size_ = 0;
  std::int64_t offset_ = 0;
  // Headers are read a few bytes at a time, out of this part of the file.
  std::array<char, 1024> window_ = {};
  std::int64_t window_start_ = 0;
  std::int64_t window_end_ = 0;
};

/// While it lasts, whoever opens the file for writing, or truncates it, waits. Linux grants that only to the file's
/// owner, on most local file systems, if nobody has the file open for writing, and for 45 seconds of waiting.
class ReadLease {
 public:
  /// Throws if the file has changed already.
  explicit ReadLease(const InputFile& input);
  ~ReadLease();
  ReadLease(const ReadLease&) = delete;
  ReadLease& operator=(const ReadLease&) = delete;

  /// False if it was refused. A file that is not on disk needs none.
  bool stops_writers() const { return stops_writers_; }

 private:
  Descriptor file_;
  bool stops_writers_ = true;
};

}  // namespace ndrt::detail
