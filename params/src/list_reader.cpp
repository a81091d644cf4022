#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <set>

#include "params/src/list_format.h"
#include "runtime/src/array_impl.h"
#include "runtime/src/fail.h"
#include "runtime/src/layout.h"

namespace ndrt::inline v1::detail::list_format {
namespace {

/// Where an array's elements are.
struct Record {
  std::size_t index;
  Shape shape;
  DType dtype;
  std::int64_t offset;
};

/// Reads one array's description, and steps over its elements.
class RecordReader {
 public:
  RecordReader(InputFile& file, std::size_t index) : file_(file), index_(index), start_(file.offset()) {}

  /// Nothing for a handle without storage.
  std::optional<Record> read() {
    const std::optional<Shape> shape = read_shape();
    if (!shape) return std::nullopt;
    const auto device = next<std::int32_t>();
    if (device < 1 || device > 5) reject(fmt::format("its device type is {}", device));
    next<std::int32_t>();
    const auto flag = next<std::int32_t>();
    if (flag < 0 || flag >= kDTypeCount) reject(fmt::format("its type flag is {}, which is no dtype", flag));

    const Record record{index_, *shape, static_cast<DType>(flag), file_.offset()};
    const std::int64_t bytes = size_of(*shape) * itemsize(record.dtype);
    file_.require(bytes, fmt::format("array {} ({}, shape {})", index_, record.dtype, *shape));
    file_.seek(record.offset + bytes);
    return record;
  }

 private:
  template <class T>
  T next() {
    field_ = file_.offset();
    return file_.read<T>("an array's header");
  }

  [[noreturn]] void reject(std::string_view cause) const {
    file_.reject(field_,
                 fmt::format("array {}, which starts at byte {}, cannot be loaded: {}", index_, start_, cause));
  }

  std::int64_t size_of(const Shape& shape) const {
    try {
      return checked_size(shape);
    } catch (const Error& error) {
      reject(error.what());
    }
  }

  template <class Extent>
  Shape read_extents(std::int64_t rank) {
    if (rank < 0 || rank > kMaxRank) reject(fmt::format("it has {} axes, and the limit is {}", rank, kMaxRank));
    Shape shape;
    while (std::ssize(shape) < rank) shape.push_back(next<Extent>());
    return shape;
  }

  std::optional<Shape> read_shape() {
    const auto version = next<std::uint32_t>();
    // V0 has no magic number, and starts with the number of axes.
    if (version != kV1 && version != kV2 && version != kV3) {
      return version == 0 ? std::nullopt : std::optional(read_extents<std::uint32_t>(version));
    }
    const std::int32_t storage = version == kV1 ? kDenseStorage : next<std::int32_t>();
    if (storage == 1 || storage == 2)
      reject(fmt::format("it is sparse ({}), and only dense arrays are supported",
                         storage == 1 ? "row_sparse" : "csr"));
    if (storage != kDenseStorage && storage != -1) reject(fmt::format("its storage type is {}", storage));
    const auto rank = next<std::int32_t>();
    if (rank == -1 || (rank == 0 && version != kV3)) return std::nullopt;
    const Shape shape = read_extents<std::int64_t>(rank);
    if (version == kV3 && std::ranges::count(shape, -1) > 0) return std::nullopt;
    return shape;
  }

  InputFile& file_;
  std::size_t index_;
  std::int64_t start_;
  std::int64_t field_ = 0;
};

void read_names(InputFile& file, NamedArrays& arrays) {
  const auto count = file.read<std::uint64_t>("the number of names");
  if (count != 0 && count != arrays.size()) {
    file.reject(file.offset() - 8, fmt::format("there are {} arrays, but {} names", arrays.size(), count));
  }
  std::set<std::string_view> seen;
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t start = file.offset();
    const auto length = file.read<std::uint64_t>("a name's length");
    file.require(length, "a name");
    std::string& name = arrays[i].name;
    name.resize(length);
    file.read(name.data(), std::ssize(name), "a name");
    if (!seen.insert(name).second) file.reject(start, fmt::format("two arrays are named {:?}", name));
  }
}

NDArray read_elements(InputFile& file, const Record& record) {
  NDArray array = empty(record.shape, cpu(), record.dtype);
  auto* bytes = reinterpret_cast<std::uint8_t*>(address(view_of(array)));
  file.seek(record.offset);
  file.read(bytes, array.nbytes(), "an array");
  // Any other byte in a C++ bool is undefined behaviour.
  if (record.dtype == DType::bool_)
    std::replace_if(bytes, bytes + array.size(), [](int byte) { return byte > 1; }, 1);
  return array;
}

}  // namespace

NamedArrays read(InputFile& file, Context context) {
  file.read<std::uint64_t>("the magic number");
  file.read<std::uint64_t>("the header");
  const auto count = file.read<std::uint64_t>("the number of arrays");
  constexpr std::uint64_t kShortestRecord = 4;
  if (count > static_cast<std::uint64_t>(file.remaining()) / kShortestRecord) {
    file.reject(file.offset() - 8,
                fmt::format("the file is cut short or damaged: {} arrays cannot fit in the {} bytes left", count,
                            file.remaining()));
  }
  // The whole structure is checked before any array is allocated.
  std::vector<Record> records;
  for (std::size_t index = 0; index < count; ++index) {
    if (const std::optional<Record> record = RecordReader(file, index).read()) records.push_back(*record);
  }
  NamedArrays arrays(count);
  read_names(file, arrays);
  if (file.remaining() > 0)
    file.reject(file.offset(), fmt::format("{} bytes follow the last name", file.remaining()));
  for (const Record& record : records)
    arrays[record.index].array = read_elements(file, record).as_in_context(context);
  return arrays;
}

}  // namespace ndrt::inline v1::detail::list_format
