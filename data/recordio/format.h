#pragma once

// A record is one or more parts, each a header, its bytes, and zeros up to a multiple of four. Wherever the content
// has the magic number at a multiple of four, that is left out and a new part begins. So in a file, only headers
// have it there.

#include <cstdint>

namespace ndrt::detail::recordio {

inline constexpr std::uint32_t kMagic = 0xCED7230A;
inline constexpr int kWord = 4;
inline constexpr int kLengthBits = 29;
inline constexpr std::int64_t kMostBytes = (1 << kLengthBits) - 1;

enum class Part : std::uint32_t { whole, first, middle, last };

struct Header {
  static Header of(Part part, std::int64_t length) {
    return {kMagic, static_cast<std::uint32_t>(part) << kLengthBits | static_cast<std::uint32_t>(length)};
  }

  Part part() const { return static_cast<Part>(part_and_length >> kLengthBits); }
  std::int64_t length() const { return part_and_length & kMostBytes; }

  std::uint32_t magic;
  std::uint32_t part_and_length;
};

inline constexpr std::int64_t kHeaderBytes = sizeof(Header);

constexpr std::int64_t padded(std::int64_t length) { return (length + kWord - 1) / kWord * kWord; }

}  // namespace ndrt::detail::recordio
