#include "params/internal/files/open_file.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "params/files/npy.h"
#include "params/internal/files/zip.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

using namespace std::string_view_literals;

/// As many bytes as `format_of` looks at. No whole file is shorter, so a stream is not read past its file.
constexpr std::int64_t kMagicBytes = 10;
/// Enough to tell what else a file is.
constexpr std::int64_t kHeadBytes = 64;

std::optional<FileFormat> format_of(std::string_view head) {
  // This comes first, since a header's length can look like any magic number: 274 is MXNet's.
  if (head.size() > 8 && head.substr(5, 3) == "\0\0\0"sv && "{ \t\r\n"sv.find(head[8]) != std::string_view::npos)
    return FileFormat::safetensors;
  if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) return FileFormat::npz;
  // A file that is cut short inside its magic number matches too.
  const auto may_start_with = [&](std::string_view magic) {
    return magic.starts_with(head.substr(0, magic.size()));
  };
  if (head.empty()) return std::nullopt;
  if (may_start_with("\x12\1\0\0\0\0\0\0"sv)) return FileFormat::mxnet;
  if (may_start_with(npy::kMagic)) return FileFormat::npy;
  // safetensors whose length is damaged. Text has no such bytes before a brace.
  const std::string_view length = head.substr(0, 8);
  if (head.substr(length.size()).starts_with("{\"") &&
      (!is_utf8(length) || length.find('\0') != std::string_view::npos))
    return FileFormat::safetensors;
  return std::nullopt;
}

/// `head` less any spaces and byte order mark in front.
std::string_view text_of(std::string_view head) {
  return head.substr(std::min(head.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), head.size()));
}

/// What a file that starts with `head` is, for telling a user who has the wrong one.
std::string describe_content(std::string_view head) {
  const std::string_view text = text_of(head);
  if (head.empty()) return "it is empty";
  if (head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5)
    return "it is a Python pickle, such as an old PyTorch checkpoint";
  if (head.starts_with("\x1f\x8b")) return "it is compressed with gzip; unpack it first";
  if (head.starts_with("\x89HDF")) return "it is an HDF5 file";
  if (text.starts_with("version https://git-lfs"))
    return "it is a Git LFS pointer; fetch the real file with `git lfs pull`";
  if (text.starts_with('<')) return "it is an HTML or XML page, perhaps from a download that failed";
  if (text.starts_with('{')) return "it is JSON without a weight_map of shards, perhaps the model's -symbol.json";
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF"))
    return "it is UTF-16 text, and an index of shards must be UTF-8";
  const std::string_view first = head.substr(0, 8);
  const std::vector<std::uint8_t> bytes(first.begin(), first.end());
  return fmt::format("it starts with the bytes {:02x}", fmt::join(bytes, " "));
}

/// Checks all that can be known of a sparse array without reading its indices.
void check_sparse(const FileEntry& entry, const Stored& where) {
  const bool is_csr = entry.storage == StorageType::csr;
  if (is_csr ? entry.shape.size() != 2 : entry.shape.empty())
    throw Refusal(fmt::format("a {} array cannot have shape {}", to_string(entry.storage), entry.shape));
  for (const Part& part : where.indices) {
    if (is_floating(part.dtype) || part.dtype == DType::bool_)
      throw Refusal(fmt::format("its indices are {}", part.dtype));
  }
  const std::int64_t rows = entry.shape[0];
  const std::int64_t values = where.values.count;
  const std::int64_t indices = where.indices.back().count;
  const std::int64_t row_size = AroundAxis(entry.shape, 0).inner;
  const bool fits =
      is_csr ? values == indices && values <= rows * row_size : indices <= rows && values == indices * row_size;
  if (!fits)
    throw Refusal(fmt::format("{} values and {} indices do not fit shape {}", values, indices, entry.shape));
  // MXNet leaves indptr empty in an array of zeros.
  const std::int64_t pointers = where.indices[0].count;
  if (is_csr && pointers != rows + 1 && (pointers != 0 || values != 0))
    throw Refusal(fmt::format("its indptr has {} entries for {} rows", pointers, rows));
}

/// The number between `before` and `after`, if `name` is just that.
std::optional<std::size_t> number_in(std::string_view name, std::string_view before, std::string_view after) {
  std::size_t number = 0;
  if (name.starts_with(before)) std::from_chars(name.begin() + before.size(), name.end(), number);
  return name == fmt::format("{}{}{}", before, number, after) ? std::optional(number) : std::nullopt;
}

}  // namespace

Shape shape_from(std::span<const std::int64_t> extents, const FileLimits& limits) try {
  check_limit(limits, &FileLimits::rank, extents.size(), "it has {} axes");
  const std::size_t joined = extents.size() - std::min<std::size_t>(extents.size(), kMaxRank);
  Shape shape(extents.begin() + joined, extents.end());
  for (const std::int64_t extent : extents.first(joined)) shape[0] = checked_size({extent, shape[0]});
  checked_size(shape);
  return shape;
} catch (const Error& error) {
  throw Refusal(error.what());
}

std::vector<std::size_t> indices_below(std::size_t count) {
  std::vector<std::size_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

void require_safetensors(InputFile& shard) {
  const std::string head = shard.peek(kHeadBytes);
  const std::optional<FileFormat> found = format_of(head);
  if (found == FileFormat::safetensors) return;
  const std::string other = found == FileFormat::npz ? "a zip archive, such as a PyTorch checkpoint"
                                                     : to_string(found.value_or(FileFormat::mxnet));
  shard.reject(0, "this shard is not safetensors: " + (found ? "it is " + other : describe_content(head)));
}

std::string describe_foreign(const FileEntry& entry) {
  if (entry.foreign_dtype == kStructured) return "it is a structured array, and ndrt has none";
  if (entry.foreign_dtype.starts_with("|O"))
    return "it holds pickled Python objects, which could run code as they load";
  return fmt::format("its dtype is {}, which ndrt lacks", quote(entry.foreign_dtype));
}

OpenFile::OpenFile(const std::filesystem::path& path, const FileLimits& file_limits)
    : OpenFile(open_input(path), file_limits) {}

OpenFile::OpenFile(InputFile source, const FileLimits& file_limits)
    : input(std::move(source)), limits(file_limits) {
  const std::optional<FileFormat> found = format_of(input.peek(kMagicBytes));
  format = found.value_or(FileFormat::safetensors);
  try {
    if (found == FileFormat::mxnet) list_mxnet(*this);
    if (found == FileFormat::npz) list_npz(*this);
    if (found == FileFormat::npy) list_npy(*this);
    if (found == FileFormat::safetensors) list_safetensors(*this, input);
    const std::string head = found ? "" : input.peek(kHeadBytes);
    if (!found && !(text_of(head).starts_with('{') && list_shards(*this)))
      input.reject(0, "this is not MXNet's list format, npz, npy or safetensors: " + describe_content(head));
  } catch (const Refusal& refusal) {
    input.reject(refusal.what());
  }
  if (has_names) index_names();
  if (has_names && format != FileFormat::mxnet) drop_positional_names();
}

OpenFile::~OpenFile() = default;

void OpenFile::add(FileEntry entry, Stored where) {
  check_limit(limits, &FileLimits::arrays, entries.size() + 1, "the file has {} arrays or more");
  check_limit(limits, &FileLimits::name_bytes, entry.name.size(), "its name has {} bytes");
  if (entry.storage != StorageType::dense) check_sparse(entry, where);
  entry.dtype = where.values.dtype;
  entry.nbytes = entry.defined ? checked_size(entry.shape) * itemsize(entry.dtype) : 0;
  if (is_foreign(entry)) entry.nbytes = where.values.bytes();
  entries.push_back(std::move(entry));
  stored.push_back(std::move(where));
}

void OpenFile::index_names() {
  const auto name_of = [&](std::size_t index) { return std::string_view(entries[index].name); };
  by_name_ = indices_below(entries.size());
  std::ranges::sort(by_name_, {}, name_of);
  const auto twin = std::ranges::adjacent_find(by_name_, {}, name_of);
  if (twin != by_name_.end()) input.reject(fmt::format("two arrays are named {}", quote(name_of(*twin))));
}

void OpenFile::reorder(std::span<const std::size_t> order) {
  std::vector<FileEntry> listed;
  std::vector<Stored> placed;
  for (const std::size_t index : order) {
    listed.push_back(std::move(entries[index]));
    placed.push_back(std::move(stored[index]));
  }
  entries = std::move(listed);
  stored = std::move(placed);
}

void OpenFile::drop_positional_names() {
  std::vector<std::size_t> order(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::size_t place = number_in(entries[i].name, "arr_", "").value_or(entries.size());
    if (place >= entries.size()) return;
    order[place] = i;
  }
  reorder(order);
  for (FileEntry& entry : entries) entry.name.clear();
  has_names = false;
  by_name_.clear();
}

std::size_t OpenFile::index_of(std::string_view name) const {
  if (!has_names) {
    const std::size_t index =
        number_in(name, "[", "]").value_or(number_in(name, "arr_", "").value_or(entries.size()));
    if (index < entries.size()) return index;
    fail(ErrorKind::not_found,
         "there is no array named {}: the file is a plain list of {}, called [0], [1] and so on", quote(name),
         counted(entries.size(), "array"));
  }
  const auto name_of = [&](std::size_t index) { return std::string_view(entries[index].name); };
  const auto found = std::ranges::lower_bound(by_name_, name, {}, name_of);
  if (found != by_name_.end() && name_of(*found) == name) return *found;
  throw_no_such_array(name, entries);
}

bool OpenFile::is_followed_by_another() {
  const std::string head = input.peek(kMagicBytes);
  return std::ssize(head) == kMagicBytes && format_of(head);
}

void OpenFile::check_loadable(std::span<const std::size_t> indices) const {
  double bytes = 0;
  for (const std::size_t index : indices) {
    if (is_foreign(entries[index])) {
      input.reject(
          fmt::format("{} cannot be loaded: {}{}", quote(label(index)), describe_foreign(entries[index]),
                      indices.size() > 1 ? "; ask for the others by name, with ArrayFile or --select" : ""));
    }
    bytes += static_cast<double>(entries[index].nbytes);
  }
  auto size = static_cast<double>(input.size());
  for (const InputFile& shard : shards) size += static_cast<double>(shard.size());
  if (bytes <= size || bytes <= static_cast<double>(limits.growth_floor)) return;
  constexpr double kHuge = 0x1p62;
  const std::string what = fmt::format("its sparse or compressed data would load to {}, {{}} times the file's size",
                                       describe_bytes(static_cast<std::int64_t>(std::min(bytes, kHuge))));
  try {
    check_limit(limits, &FileLimits::growth, static_cast<std::uint64_t>(std::min(std::ceil(bytes / size), kHuge)),
                what.c_str());
  } catch (const Refusal& refusal) {
    input.reject(refusal.what());
  }
}

}  // namespace ndrt::detail
