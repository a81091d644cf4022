#pragma once

#include <sys/stat.h>

#include <optional>

#include "params/internal/files/file_io.h"

namespace ndrt::detail {

/// Writes to a temporary file beside the target. Unless `commit` succeeds, the target stays as it was. Where the
/// file system allows, the temporary has no name until then, so a process that is killed leaves nothing behind.
class AtomicFile {
 public:
  /// Takes the next bytes of a stream.
  using Push = std::function<void(std::string_view bytes)>;

  explicit AtomicFile(const std::filesystem::path& path);
  explicit AtomicFile(Push push);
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
  /// How the bytes reach the target.
  enum class Route {
    rename,
    direct,  ///< The target is empty, so there is nothing to protect, and its maker may have it open.
    copy,    ///< A new file could not get the target's owner, or this process holds the old file open.
    push,
  };

  AtomicFile() = default;

  void check(bool succeeded) const;
  bool open_if_empty();
  /// Calls `create` with fresh names beside the target until one is not taken, and keeps that name.
  template <class Create>
  bool claim_name(const Create& create);
  void open_named();
  void give_name();
  void flush();
  void send_all(const Descriptor& source, const Push& push) const;
  void copy_all(const Descriptor& source, const Descriptor& destination) const;
  void copy_into_target();
  void rename_over_target();

  std::filesystem::path given_;
  std::filesystem::path target_;
  std::filesystem::path folder_;  ///< Made early, since nothing may fail once the target is replaced.
  std::filesystem::path temporary_;
  std::optional<struct stat> old_;
  Route route_ = Route::rename;
  Push push_;
  Descriptor file_;
  std::int64_t offset_ = 0;
  std::int64_t size_ = 0;
  std::array<char, 8192> buffer_;  ///< Its first `buffered_` bytes belong just before `offset_`.
  std::int64_t buffered_ = 0;
};

}  // namespace ndrt::detail
