#include "decoding/language_model/line_reader.h"

#include <zlib.h>

#include <cstring>

#include "params/internal/files/open_file.h"

namespace ndrt::detail {
namespace {

constexpr std::int64_t kPieceBytes = 64 << 10;
constexpr std::int64_t kMaxLineBytes = 1 << 20;
constexpr std::string_view kGzipMagic = "\x1f\x8b";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
/// A scan reads whole words, and so passes the end of the text.
constexpr std::int64_t kMarginBytes = sizeof(std::uint64_t);

bool is_gap(char byte) { return byte == ' ' || byte == '\t'; }
bool ends_line(char byte) { return byte == '\n' || byte == '\r'; }

const char* end_of_field(const char* byte) {
  constexpr std::uint64_t kEach = 0x0101010101010101;
  for (;;) {
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, byte, sizeof(bytes));
    // The lowest bit that is set marks the first byte that is a space or less.
    const std::uint64_t marks = (bytes - kEach * (' ' + 1)) & ~bytes & kEach * 0x80;
    byte += std::countr_zero(marks) / 8;
    if (marks == 0) continue;
    if (is_gap(*byte) || ends_line(*byte)) return byte;
    ++byte;
  }
}

}  // namespace

LineReader::LineReader(InputFile& input) : input_(input), buffer_(kPieceBytes + kMarginBytes) {
  if (input.peek(std::ssize(kGzipMagic)) == kGzipMagic) {
    stream_ = {new z_stream{}, [](z_stream* stream) {
                 inflateEnd(stream);
                 delete stream;
               }};
    constexpr int kWithGzipHeader = 16;
    if (inflateInit2(stream_.get(), MAX_WBITS + kWithGzipHeader) != Z_OK) throw std::bad_alloc();
    packed_.resize(kPieceBytes);
  }
  next_ = end_ = buffer_.data();
  refill();
  if (head().starts_with(kByteOrderMark)) next_ += kByteOrderMark.size();
}

std::int64_t LineReader::read_plain(char* destination, std::int64_t most) {
  const std::int64_t bytes = input_.available(most);
  input_.read(destination, bytes, "text");
  return bytes;
}

std::int64_t LineReader::inflate_into(char* destination, std::int64_t most) {
  z_stream& stream = *stream_;
  stream.next_out = reinterpret_cast<Bytef*>(destination);
  stream.avail_out = static_cast<uInt>(most);
  while (stream.avail_out > 0) {
    if (stream.avail_in == 0) {
      stream.next_in = reinterpret_cast<Bytef*>(packed_.data());
      stream.avail_in = static_cast<uInt>(read_plain(packed_.data(), std::ssize(packed_)));
    }
    // As for gzip itself, another member may follow one, and anything else there is padding.
    if (is_between_members_ && (stream.avail_in == 0 || *stream.next_in != kGzipMagic[0])) break;
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status == Z_BUF_ERROR) throw Refusal("the gzip data is cut short, as by a download that failed");
    if (status != Z_OK && status != Z_STREAM_END)
      throw Refusal(fmt::format("the gzip data is damaged: {}", stream.msg != nullptr ? stream.msg : "unknown"));
    is_between_members_ = status == Z_STREAM_END;
    if (is_between_members_) inflateReset(&stream);
  }
  inflated_ += most - stream.avail_out;
  if (inflated_ > limits_.growth_floor)
    check_limit(limits_, &FileLimits::growth, inflated_ / input_.size(), "it unpacks to {} times its size or more");
  return most - stream.avail_out;
}

// Keeps the line that has begun.
void LineReader::refill() {
  const std::int64_t kept = end_ - next_;
  if (kept > kMaxLineBytes) {
    ++number_;
    throw Refusal(
        fmt::format("the line is longer than {}, so this is no ARPA file", describe_bytes(kMaxLineBytes)));
  }
  std::memmove(buffer_.data(), next_, kept);
  buffer_.resize(std::max<std::size_t>(buffer_.size(), kept + kPieceBytes + kMarginBytes));
  char* const free = buffer_.data() + kept;
  const std::int64_t got = is_gzipped() ? inflate_into(free, kPieceBytes) : read_plain(free, kPieceBytes);
  has_ended_ = got == 0;
  free[got] = '\n';
  next_ = buffer_.data();
  end_ = free + got;
}

// Returns false if the line may go on past the buffer.
bool LineReader::read_line() {
  fields_.clear();
  const char* byte = next_;
  for (;;) {
    while (is_gap(*byte)) ++byte;
    if (ends_line(*byte)) break;
    const char* const start = byte;
    byte = end_of_field(byte);
    fields_.emplace_back(start, byte);
  }
  // A line ends in LF, CR or CRLF, or in the CRCRLF of a file that was converted twice.
  const int returns = byte[0] != '\r' ? 0 : byte[1] != '\r' ? 1 : 2;
  if (byte[returns] == '\n') byte += returns;
  if (byte == end_ && !has_ended_) return false;
  next_ = std::min(byte + 1, end_);
  ++number_;
  return true;
}

bool LineReader::advance() {
  while (next_ != end_ || !has_ended_) {
    if (next_ == end_ || !read_line()) {
      refill();
    } else if (!fields_.empty()) {
      return true;
    }
  }
  fields_.clear();
  return false;
}

}  // namespace ndrt::detail
