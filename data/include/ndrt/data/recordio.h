#pragma once

// MXNet's RecordIO: a file of byte strings, one after another. docs/recordio.md gives the rules.

#include <ndrt/runtime/config.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ndrt {

/// A record's place in its file, in bytes.
struct RecordLocation {
  std::int64_t offset = 0;
  std::int64_t size = 0;  ///< Of its content.
  std::int64_t end = 0;   ///< The next record's offset.
};

/// Reads the file as it was when it was opened. Threads may share a reader, and a forked child has a position of
/// its own. A damaged file gives a `format` error.
class NDRT_API RecordReader {
 public:
  explicit RecordReader(const std::filesystem::path& path);
  ~RecordReader();
  RecordReader(RecordReader&&) noexcept;
  RecordReader& operator=(RecordReader&&) noexcept;

  /// The record at an offset, as an index file lists them.
  RecordLocation locate(std::int64_t offset) const;
  /// The record at the position, which then moves past it. Nothing at the end of the file.
  std::optional<RecordLocation> next();
  std::int64_t tell() const;
  void seek(std::int64_t offset);

  std::string read(const RecordLocation& record) const;
  /// `content` has the record's size.
  void read(const RecordLocation& record, std::span<char> content) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// It keeps no buffer: a record is in the file once `write` returns. Only one thread may write at a time.
class NDRT_API RecordWriter {
 public:
  /// Empties the file if it exists.
  explicit RecordWriter(const std::filesystem::path& path);
  ~RecordWriter();
  RecordWriter(RecordWriter&&) noexcept;
  RecordWriter& operator=(RecordWriter&&) noexcept;

  /// Returns the record's offset. `content` is shorter than 512 MiB. After a failure, the file is as it was before.
  std::int64_t write(std::string_view content);
  /// The next record's offset.
  std::int64_t tell() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ndrt
