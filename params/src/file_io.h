#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string_view>

namespace ndrt::inline v1::detail {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

/// A regular file, read with a cursor that can never pass its end.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  std::int64_t offset() const { return offset_; }
  std::int64_t remaining() const { return size_ - offset_; }
  void seek(std::int64_t offset);

  // `what` names the bytes, for the error if the file ends before they do.

  void require(std::uint64_t bytes, std::string_view what) const;
  void read(void* destination, std::int64_t bytes, std::string_view what);

  template <class T>
  T read(std::string_view what) {
    T value;
    read(&value, sizeof(T), what);
    return value;
  }

  /// Throws a format error that names the file and the offset.
  [[noreturn]] void reject(std::int64_t offset, std::string_view cause) const;

 private:
  std::filesystem::path path_;
  std::unique_ptr<std::FILE, CloseFile> file_;
  std::int64_t size_ = 0;
  std::int64_t offset_ = 0;
};

/// Writes to a temporary file beside the target. Unless `commit` succeeds, the target stays as it was.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(const void* source, std::int64_t bytes);

  template <class T>
  void write(const T& value) {
    write(&value, sizeof(T));
  }

  void commit();

 private:
  void check(bool succeeded) const;

  std::filesystem::path given_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  std::unique_ptr<std::FILE, CloseFile> file_;
};

}  // namespace ndrt::inline v1::detail
