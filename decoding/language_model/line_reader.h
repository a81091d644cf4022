#pragma once

#include <ndrt/params/files.h>

#include "params/internal/files/file_io.h"

struct z_stream_s;

namespace ndrt::detail {

/// The lines of a text file, plain or gzipped, cut into fields at spaces and tabs. It throws a Refusal for damage.
class LineReader {
 public:
  explicit LineReader(InputFile& input);

  /// Moves to the next line that is not blank. Returns false at the end.
  bool advance();
  /// Valid until the next line.
  std::span<const std::string_view> fields() const { return fields_; }
  /// From the first field to the last.
  std::string_view text() const { return {fields_.front().begin(), fields_.back().end()}; }
  /// From 1.
  std::int64_t number() const { return number_; }

  /// Whether the file ends within the line.
  bool is_unfinished() const { return has_ended_ && !fields_.empty(); }

  bool is_gzipped() const { return stream_ != nullptr; }
  /// The first bytes of the text. Valid until the first line.
  std::string_view head() const { return {buffer_.data(), end_}; }

 private:
  bool read_line();
  void refill();
  std::int64_t read_plain(char* destination, std::int64_t most);
  std::int64_t inflate_into(char* destination, std::int64_t most);

  InputFile& input_;
  FileLimits limits_ = file_limits();
  std::unique_ptr<z_stream_s, void (*)(z_stream_s*)> stream_{nullptr, nullptr};
  std::vector<char> packed_;
  bool is_between_members_ = false;
  std::int64_t inflated_ = 0;

  std::vector<char> buffer_;
  const char* next_ = nullptr;
  const char* end_ = nullptr;  ///< A line feed stands here, so that a scan needs no other check.
  bool has_ended_ = false;
  std::vector<std::string_view> fields_;
  std::int64_t number_ = 0;
};

}  // namespace ndrt::detail
