// The public functions.

#include <algorithm>
#include <numeric>

#include "params/src/files/loading.h"
#include "params/src/files/saving.h"
#include "params/src/status.h"
#include "params/src/text.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1 {
namespace {

using detail::fail;

const Error* const kOutOfMemory = new Error(ErrorKind::out_of_memory, "the host is out of memory");

constexpr std::string_view kFormatNames[] = {"mxnet", "npz", "npy", "safetensors"};

}  // namespace

const Error& detail::out_of_memory_error() noexcept { return *kOutOfMemory; }

bool NamedArrays::contains(std::string_view name) const {
  return std::ranges::find(*this, name, &NamedArray::name) != end();
}

const NDArray& NamedArrays::at(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const NamedArray& entry : *this) {
    if (entry.name == name) return entry.array;
    names.push_back(entry.name);
  }
  detail::throw_no_such_array(name, names);
}

std::string to_string(FileFormat format) {
  const auto index = static_cast<std::size_t>(format);
  return std::string(index < std::size(kFormatNames) ? kFormatNames[index] : "an unknown format");
}

FileFormat parse_file_format(std::string_view name) {
  const std::string_view* found = std::ranges::find(kFormatNames, name);
  if (found == std::end(kFormatNames))
    fail(ErrorKind::value, "there is no file format {}; they are {}", detail::quote(name),
         fmt::join(kFormatNames, ", "));
  return static_cast<FileFormat>(found - kFormatNames);
}

std::string to_string(StorageType storage) {
  if (storage == StorageType::dense) return "default";
  return storage == StorageType::csr ? "csr" : "row_sparse";
}

void save(const std::filesystem::path& path, const NamedArrays& arrays, const FileOptions& options) {
  detail::Outgoing outgoing{
      .has_names = std::ranges::any_of(arrays, [](const NamedArray& entry) { return !entry.name.empty(); }),
      .options = options,
      .fetch = [&](std::size_t index) { return arrays[index].array; }};
  for (const auto& [name, array] : arrays) {
    FileEntry& entry = outgoing.entries.emplace_back(FileEntry{name});
    if (!array.defined()) {
      fail(ErrorKind::value, "cannot save {}: the array is undefined",
           detail::quote(outgoing.label(outgoing.entries.size() - 1)));
    }
    entry.shape = array.shape();
    entry.dtype = array.dtype();
    entry.nbytes = array.nbytes();
  }
  detail::write_file(path, outgoing);
}

void save(const std::filesystem::path& path, const std::vector<NDArray>& arrays, const FileOptions& options) {
  NamedArrays unnamed;
  for (const NDArray& array : arrays) unnamed.push_back({"", array});
  save(path, unnamed, options);
}

Status try_save(const std::filesystem::path& path, const NamedArrays& arrays, const FileOptions& options) noexcept {
  return detail::status_of([&] { save(path, arrays, options); });
}

ArrayFile::ArrayFile(const std::filesystem::path& path, const FileLimits& limits)
    : file_(std::make_shared<detail::OpenFile>(path, limits)) {}

FileFormat ArrayFile::format() const { return file_->format; }
const std::vector<FileEntry>& ArrayFile::entries() const { return file_->entries; }
const FileMetadata& ArrayFile::metadata() const { return file_->metadata; }
std::size_t ArrayFile::index_of(std::string_view name) const { return file_->index_of(name); }

NDArray ArrayFile::load(std::size_t index, Context context) const {
  if (index >= entries().size())
    fail(ErrorKind::index, "there is no entry {} in a file of {}", index, entries().size());
  return detail::load_entries(*file_, {&index, 1}, context)[0];
}

NamedArrays ArrayFile::load_all(Context context) const {
  std::vector<std::size_t> indices(entries().size());
  std::iota(indices.begin(), indices.end(), 0);
  NamedArrays arrays;
  arrays.reserve(indices.size());
  for (NDArray& array : detail::load_entries(*file_, indices, context))
    arrays.push_back({entries()[arrays.size()].name, std::move(array)});
  return arrays;
}

NamedArrays load(const std::filesystem::path& path, Context context) { return ArrayFile(path).load_all(context); }

}  // namespace ndrt::inline v1
