#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <utility>

namespace ndrt::inline v1::detail {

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

/// A regular file, read with a cursor that can never pass its end.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  std::int64_t size() const { return size_; }
  std::int64_t offset() const { return offset_; }
  std::int64_t remaining() const { return size_ - offset_; }
  /// `offset` must lie in the file.
  void seek(std::int64_t offset) { offset_ = offset; }

  // `what` names the bytes, for the error if the file ends before they do.

  void require(std::uint64_t bytes, std::string_view what) const;
  void read(void* destination, std::int64_t bytes, std::string_view what);

  template <class T>
  T read(std::string_view what) {
    T value;
    read(&value, sizeof(T), what);
    return value;
  }

  /// Leaves the cursor alone, so any thread may call it.
  void read_at(std::int64_t offset, void* destination, std::int64_t bytes) const;

  /// These throw a format error that names the file.
  [[noreturn]] void reject(std::string_view cause) const;
  [[noreturn]] void reject(std::int64_t offset, std::string_view cause) const;

 private:
  std::filesystem::path path_;
  Descriptor file_;
  std::int64_t size_ = 0;
  std::int64_t offset_ = 0;
  // Headers are read a few bytes at a time, out of this part of the file.
  std::array<char, 1024> window_;
  std::int64_t window_start_ = 0;
  std::int64_t window_end_ = 0;
};

/// Writes to a temporary file beside the target. Unless `commit` succeeds, the target stays as it was. Where the
/// file system allows, the temporary has no name until then, so a process that is killed leaves nothing behind.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(const void* source, std::int64_t bytes);
  void write_text(std::string_view text) { write(text.data(), std::ssize(text)); }

  template <class T>
  void write(const T& value) {
    write(&value, sizeof(T));
  }

  std::int64_t offset() const { return offset_; }
  /// As fseek.
  void seek(std::int64_t offset, int whence);

  void commit();

 private:
  void check(bool succeeded) const;
  /// Calls `create` with fresh names beside the target until one is not taken, and keeps that name.
  template <class Create>
  bool claim_name(const Create& create);
  void open_named();
  void give_name();
  void write_at(std::int64_t offset, const void* source, std::int64_t bytes) const;
  void flush();

  std::filesystem::path given_;
  std::filesystem::path target_;
  std::filesystem::path folder_;  ///< Made early, since nothing may fail once the target is replaced.
  std::filesystem::path temporary_;
  Descriptor file_;
  std::int64_t offset_ = 0;
  std::int64_t size_ = 0;
  std::array<char, 8192> buffer_;  ///< Its first `buffered_` bytes belong just before `offset_`.
  std::int64_t buffered_ = 0;
};

}  // namespace ndrt::inline v1::detail
