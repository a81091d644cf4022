#pragma once

// NumPy's header, which stands before one array in an npy file and before each in an npz.

#include <functional>

#include "params/src/files/open_file.h"

namespace ndrt::inline v1::detail::npy {

inline constexpr std::string_view kMagic = "\x93NUMPY";

/// Reads the next bytes of a file or member.
using Read = std::function<void(void* destination, std::int64_t bytes)>;

struct Header {
  std::string text;      ///< A Python dict.
  std::int64_t end = 0;  ///< Where the elements start.
};

/// `size` is that of the file or member. `earlier_bytes` counts the file's other headers against the limit.
Header read_header(const Read& read, std::int64_t size, const FileLimits& limits, std::int64_t earlier_bytes = 0);

struct Array {
  Shape shape;
  Stored where;
};

/// Throws a Refusal unless `header` describes numbers that fill the rest of `size`.
Array parse(const Header& header, std::int64_t size, const FileLimits& limits);

/// All that comes before the elements.
std::string header_for(const FileEntry& entry);

}  // namespace ndrt::inline v1::detail::npy
