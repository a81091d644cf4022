// A libFuzzer target for the reader of NDRT_FUZZED_FORMAT. Any file must load as it is listed, or be refused as
// damaged in words that are safe to print.

#include <ndrt/params/files.h>
#include <ndrt/runtime/from_host.h>

#include <cstdlib>
#include <cstring>
#include <iostream>

#include "params/internal/text.h"
#include "tests/support/files.h"

namespace {

using namespace ndrt;

constexpr std::string_view kFormat = NDRT_FUZZED_FORMAT;
constexpr bool kIsIndex = kFormat == "index";

void require(bool holds, std::string_view what) {
  if (holds) return;
  std::cerr << what << '\n';
  std::abort();
}

std::uint32_t checksum_of(std::string_view bytes) {
  std::uint32_t sum = ~0U;
  for (const unsigned char byte : bytes) {
    sum ^= byte;
    for (int bit = 0; bit < 8; ++bit) sum = sum >> 1 ^ (sum & 1) * 0xEDB88320;
  }
  return ~sum;
}

/// Gives each stored member of a zip its right checksum, without which no change to a sparse array gets past
/// libzip.
void repair_checksums(std::string& zip) {
  const auto field = [&](std::size_t place, std::size_t bytes) {
    std::size_t value = 0;
    if (place + bytes <= zip.size()) std::memcpy(&value, &zip[place], bytes);
    return value;
  };
  constexpr std::size_t kEntryBytes = 46;
  constexpr std::size_t kLocalHeaderBytes = 30;
  for (std::size_t entry = zip.find("PK\1\2"); entry < zip.size() && zip.size() - entry >= kEntryBytes;
       entry = zip.find("PK\1\2", entry + kEntryBytes)) {
    const bool is_stored = field(entry + 10, 2) == 0;
    const std::size_t header = field(entry + 42, 4);
    const std::size_t start = header + kLocalHeaderBytes + field(header + 26, 2) + field(header + 28, 2);
    if (!is_stored || start > zip.size()) continue;
    const std::uint32_t sum = checksum_of(std::string_view(zip).substr(start, field(entry + 20, 4)));
    std::memcpy(&zip[entry + 16], &sum, sizeof(sum));
  }
}

/// An index with these bytes, beside two shards.
ArrayFile open_index(const std::string& bytes, const FileLimits& limits) {
  static const test::TemporaryFolder folder;
  [[maybe_unused]] static const bool has_shards = [] {
    save(folder / "1", {{"a", array({1}, cpu())}}, {.format = FileFormat::safetensors});
    save(folder / "2", {{"b", array({2}, cpu())}}, {.format = FileFormat::safetensors});
    return true;
  }();
  test::write_bytes(folder / "index.json", bytes);
  return ArrayFile(folder / "index.json", limits);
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
  std::string bytes(data, data + size);
  if (kFormat == "npz") repair_checksums(bytes);
  try {
    const FileLimits limits{.rank = 20, .growth_floor = 1 << 20};
    const ArrayFile file =
        kIsIndex ? open_index(bytes, limits) : ArrayFile(std::as_bytes(std::span(bytes)), limits);
    if (to_string(file.format()) != (kIsIndex ? "safetensors" : kFormat)) return -1;
    const NamedArrays arrays = file.load_all();
    for (std::size_t i = 0; i < arrays.size(); ++i) check_entry(file.entries()[i], arrays[i].array);
  } catch (const Error& error) {
    const bool lacks_shard = kIsIndex && error.kind() == ErrorKind::io;
    require((error.kind() == ErrorKind::format || lacks_shard) && detail::printable(error.what()) == error.what(),
            error.what());
  }
  return 0;
}
