// A libFuzzer target for the reader of NDRT_FUZZED_FORMAT. Any file must load as it is listed, or be refused as
// damaged in words that are safe to print.

#include <ndrt/params/files.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include "params/src/text.h"

namespace {

using namespace ndrt;

constexpr FileFormat kFormat = FileFormat::NDRT_FUZZED_FORMAT;

void require(bool holds, std::string_view what) {
  if (holds) return;
  std::cerr << what << '\n';
  std::abort();
}

/// A file in memory with these bytes.
std::string as_file(const std::uint8_t* data, std::size_t size) {
  static const int file = memfd_create("input", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == static_cast<ssize_t>(size), "cannot write");
  return "/proc/self/fd/" + std::to_string(file);
}

void check_entry(const FileEntry& entry, const NDArray& array) {
  require(array.defined() == entry.defined, "the listing is wrong about an array being defined");
  if (!entry.defined) return;
  require(array.shape() == entry.shape && array.dtype() == entry.dtype && array.nbytes() == entry.nbytes &&
              array.is_dense(),
          "an array differs from its listing");
  to_string(array);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const ArrayFile file(as_file(data, size), {.rank = 20, .growth_floor = 1 << 20});
    if (file.format() != kFormat) return -1;
    const NamedArrays arrays = file.load_all();
    for (std::size_t i = 0; i < arrays.size(); ++i) check_entry(file.entries()[i], arrays[i].array);
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::format && detail::printable(error.what()) == error.what(), error.what());
  }
  return 0;
}
