#pragma once

// NumPy's header, which stands before one array in an npy file and before each in an npz.

#include "params/internal/files/open_file.h"

namespace ndrt::detail::npy {

inline constexpr std::string_view kMagic = "\x93NUMPY";

/// Reads the next bytes of a file or member.
using Read = std::function<void(void* destination, std::int64_t bytes)>;
/// The lesser of `bytes` and the size of the source.
using SizeUpTo = std::function<std::int64_t(std::int64_t bytes)>;

struct Header {
  std::string text;      ///< A Python dict.
  std::int64_t end = 0;  ///< Where the elements start.
};

/// Counts the header against the file's limit.
Header read_header(const Read& read, const SizeUpTo& size_up_to, OpenFile& file);

struct Array {
  FileEntry entry;
  Stored where;  ///< Without elements, if the entry is foreign.
};

/// Throws a Refusal unless `header` describes an array whose elements follow it.
Array parse(const Header& header, const SizeUpTo& size_up_to, const FileLimits& limits);

/// All that comes before the elements.
std::string header_for(const FileEntry& entry);

}  // namespace ndrt::detail::npy
