// MXNet's list format. docs/files.md has its layout.

#include <algorithm>

#include "params/internal/files/open_file.h"
#include "params/internal/files/saving.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

constexpr std::uint64_t kMagic = 0x112;
constexpr std::uint32_t kV1 = 0xF993FAC8;
constexpr std::uint32_t kV2 = 0xF993FAC9;
constexpr std::uint32_t kV3 = 0xF993FACA;
/// The storage types from here on are numbered as StorageType is.
constexpr std::int32_t kDenseStorage = 0;
constexpr std::int32_t kUndefinedStorage = -1;
constexpr std::int32_t kCpuDevice = 1;
constexpr std::int32_t kLastDevice = 5;

/// Reads one array's description, and steps over its elements.
class ArrayReader {
 public:
  explicit ArrayReader(OpenFile& file) : file_(file), input_(file.input), start_(input_.offset()) {}

  void read() try {
    const auto version = next<std::uint32_t>();
    const std::optional<StorageType> declared = version == kV2 || version == kV3 ? read_storage() : std::nullopt;
    const StorageType storage = declared.value_or(StorageType::dense);
    const Shape of_values = storage == StorageType::dense ? Shape() : read_plain_shape();
    const std::optional<Shape> shape = read_shape(version, declared.has_value());
    if (!shape) return file_.add({.defined = false}, {});

    const auto device = next<std::int32_t>();
    if (device < kCpuDevice || device > kLastDevice) throw Refusal(fmt::format("its device type is {}", device));
    next<std::int32_t>();
    Stored where{
        {.count = checked_size(storage == StorageType::dense ? *shape : of_values), .dtype = read_dtype()}};
    // row_sparse has one array of indices, and csr two.
    for (int i = 0; i < static_cast<int>(storage); ++i) {
      const DType dtype = read_dtype();
      where.indices.push_back({.count = checked_size(read_plain_shape()), .dtype = dtype});
    }
    step_over(where.values, *shape);
    for (Part& part : where.indices) step_over(part, *shape);
    file_.add({.shape = *shape, .storage = storage}, std::move(where));
  } catch (const Refusal& refusal) {
    input_.reject(field_, fmt::format("array {}, which starts at byte {}, cannot be loaded: {}",
                                      file_.entries.size(), start_, refusal.what()));
  }

 private:
  template <class T>
  T next() {
    field_ = input_.offset();
    return input_.read<T>("an array's header");
  }

  std::optional<StorageType> read_storage() {
    const auto storage = next<std::int32_t>();
    if (storage == kUndefinedStorage) return std::nullopt;
    if (storage < kDenseStorage || storage > static_cast<int>(StorageType::csr))
      throw Refusal(fmt::format("its storage type is {}", storage));
    return static_cast<StorageType>(storage);
  }

  DType read_dtype() {
    const auto flag = next<std::int32_t>();
    if (flag < 0 || flag >= kDTypeCount) throw Refusal(fmt::format("its type flag is {}, which is no dtype", flag));
    return static_cast<DType>(flag);
  }

  template <class Extent>
  std::vector<std::int64_t> read_extents(std::int64_t rank) {
    if (rank < 0) throw Refusal(fmt::format("it has {} axes", rank));
    check_limit(file_.limits, &FileLimits::rank, rank, "it has {} axes");
    std::vector<std::int64_t> extents;
    while (std::ssize(extents) < rank) extents.push_back(next<Extent>());
    return extents;
  }

  Shape read_plain_shape() { return shape_from(read_extents<std::int64_t>(next<std::int32_t>()), file_.limits); }

  /// Nothing for a handle without storage.
  std::optional<Shape> read_shape(std::uint32_t version, bool has_storage_type) {
    // V0 has no magic number, and starts with the number of axes.
    if (version != kV1 && version != kV2 && version != kV3) {
      if (version == 0) return std::nullopt;
      return shape_from(read_extents<std::uint32_t>(version), file_.limits);
    }
    const auto rank = next<std::int32_t>();
    // MXNet 1.9.1 writes 0-d arrays in V2 too, though it cannot read them back.
    if (rank == -1 || (rank == 0 && !has_storage_type)) return std::nullopt;
    const std::vector<std::int64_t> extents = read_extents<std::int64_t>(rank);
    if (version == kV3 && std::ranges::count(extents, -1) > 0) return std::nullopt;
    return shape_from(extents, file_.limits);
  }

  void step_over(Part& part, const Shape& shape) {
    if (part.bytes() > input_.available(part.bytes()))
      input_.require(part.bytes(), fmt::format("array {} ({}, shape {})", file_.entries.size(), part.dtype, shape));
    part.offset = input_.offset();
    input_.seek(part.offset + part.bytes());
  }

  OpenFile& file_;
  InputFile& input_;
  std::int64_t start_;
  std::int64_t field_ = 0;
};

void read_names(OpenFile& file) {
  InputFile& input = file.input;
  const auto count = input.read<std::uint64_t>("the number of names");
  if (count != 0 && count != file.entries.size()) {
    input.reject(input.offset() - 8, fmt::format("there are {} arrays, but {} names", file.entries.size(), count));
  }
  file.has_names = count != 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto length = input.read<std::uint64_t>("a name's length");
    if (input.has_known_size()) input.require(length, "a name");
    check_limit(file.limits, &FileLimits::name_bytes, length, "a name has {} bytes");
    input.require(length, "a name");
    std::string& name = file.entries[i].name;
    name.resize(length);
    input.read(name.data(), std::ssize(name), "a name");
  }
}

}  // namespace

void list_mxnet(OpenFile& file) {
  InputFile& input = file.input;
  input.read<std::uint64_t>("the magic number");
  input.read<std::uint64_t>("the header");
  const auto count = input.read<std::uint64_t>("the number of arrays");
  constexpr std::uint64_t kShortestArray = 4;
  if (input.has_known_size() && count > static_cast<std::uint64_t>(input.remaining()) / kShortestArray) {
    input.reject(input.offset() - 8,
                 fmt::format("the file is cut short or damaged: {} arrays cannot fit in the {} bytes left", count,
                             input.remaining()));
  }
  check_limit(file.limits, &FileLimits::arrays, count, "it has {} arrays");
  while (file.entries.size() < count) ArrayReader(file).read();
  read_names(file);
}

void write_mxnet(AtomicFile& file, const Outgoing& arrays) {
  // MXNet 1.x reads a 0-d array only from V3, and V3 only in NumPy mode.
  const bool has_scalar = std::ranges::any_of(
      arrays.entries, [](const FileEntry& entry) { return entry.defined && entry.shape.empty(); });
  file.write(kMagic);
  file.write(std::uint64_t{0});
  file.write<std::uint64_t>(arrays.entries.size());
  for (std::size_t i = 0; i < arrays.entries.size(); ++i) {
    const FileEntry& entry = arrays.entries[i];
    file.write(has_scalar ? kV3 : kV2);
    file.write(entry.defined ? kDenseStorage : kUndefinedStorage);
    if (!entry.defined) {
      file.write<std::int32_t>(has_scalar ? -1 : 0);
      continue;
    }
    file.write(static_cast<std::int32_t>(entry.shape.size()));
    for (const std::int64_t extent : entry.shape) file.write(extent);
    // Always cpu(0), so that MXNet can load the file on a machine without this GPU.
    file.write(kCpuDevice);
    file.write(std::int32_t{0});
    file.write(static_cast<std::int32_t>(entry.dtype));
    write_elements(file, arrays, i);
  }
  file.write<std::uint64_t>(arrays.has_names ? arrays.entries.size() : 0);
  if (!arrays.has_names) return;
  for (const FileEntry& entry : arrays.entries) {
    file.write<std::uint64_t>(entry.name.size());
    file.write_text(entry.name);
  }
}

}  // namespace ndrt::detail
