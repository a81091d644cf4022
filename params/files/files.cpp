// The public functions.

#include <algorithm>
#include <istream>
#include <ostream>

#include "params/internal/files/loading.h"
#include "params/internal/files/saving.h"
#include "params/internal/parameter_loading.h"

namespace ndrt {
namespace {

using detail::fail;

constexpr std::string_view kFormatNames[] = {"mxnet", "npz", "npy", "safetensors"};

std::shared_ptr<const detail::OpenFile> open_shared(detail::InputFile input, const FileLimits& limits) {
  auto file = std::make_shared<detail::OpenFile>(std::move(input), limits);
  file->input.let_go_of_stream();
  return file;
}

}  // namespace

bool NamedArrays::contains(std::string_view name) const {
  return std::ranges::find(*this, name, &NamedArray::name) != end();
}

const NDArray& NamedArrays::at(std::string_view name) const {
  const auto found = std::ranges::find(*this, name, &NamedArray::name);
  if (found == end()) detail::throw_no_such_array(name, *this);
  return found->array;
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

detail::Outgoing detail::outgoing_of(const NamedArrays& arrays, const FileOptions& options) {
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
  return outgoing;
}

void save(const std::filesystem::path& path, const NamedArrays& arrays, const FileOptions& options) {
  detail::write_file(path, detail::outgoing_of(arrays, options));
}

void save(std::ostream& stream, const NamedArrays& arrays, const FileOptions& options) {
  const auto push = [&](std::string_view bytes) {
    if (!stream.write(bytes.begin(), std::ssize(bytes)).flush()) fail(ErrorKind::io, "cannot write to the stream");
  };
  detail::write_stream(push, detail::outgoing_of(arrays, options));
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
    : file_(open_shared(detail::open_input(path), limits)) {}

ArrayFile::ArrayFile(std::span<const std::byte> bytes, const FileLimits& limits,
                     std::shared_ptr<const void> owner) {
  if (owner == nullptr) {
    const auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
    bytes = *copy;
    owner = copy;
  }
  file_ = open_shared({bytes, std::move(owner)}, limits);
}

ArrayFile::ArrayFile(std::istream& stream, const FileLimits& limits) {
  if (!stream) fail(ErrorKind::io, "cannot read from the stream: it has failed, or was never opened");
  // Reads the stream's buffer directly, since the stream itself would swallow exceptions.
  const auto pull = [&](char* destination, std::int64_t most) { return stream.rdbuf()->sgetn(destination, most); };
  file_ = open_shared(detail::InputFile(detail::InputFile::Pull(pull)), limits);
}

FileFormat ArrayFile::format() const { return file_->format; }
const std::vector<FileEntry>& ArrayFile::entries() const { return file_->entries; }
const FileMetadata& ArrayFile::metadata() const { return file_->metadata; }
std::size_t ArrayFile::index_of(std::string_view name) const { return file_->index_of(name); }

NDArray ArrayFile::load(std::size_t index, Context context) const {
  if (index >= entries().size())
    fail(ErrorKind::index, "there is no entry {} in a file of {}", index, entries().size());
  return detail::load_entries(*file_, {&index, 1}, context)[0];
}

NamedArrays detail::load_all_but_foreign(const ArrayFile& file, Context context) {
  NamedArrays arrays;
  std::vector<std::size_t> indices;
  for (const FileEntry& entry : file.entries()) {
    if (!is_foreign(entry)) indices.push_back(arrays.size());
    arrays.push_back({entry.name, {}});
  }
  std::vector<NDArray> loaded = load_entries(OpenFile::of(file), indices, context);
  for (std::size_t i = 0; i < indices.size(); ++i) arrays[indices[i]].array = std::move(loaded[i]);
  return arrays;
}

NamedArrays ArrayFile::load_all(Context context) const {
  file_->check_loadable(detail::indices_below(entries().size()));
  return detail::load_all_but_foreign(*this, context);
}

NamedArrays load(const std::filesystem::path& path, Context context) { return ArrayFile(path).load_all(context); }

NamedArrays load(std::span<const std::byte> bytes, Context context) {
  // The bytes outlive this call, so an owner that does nothing spares the copy.
  return ArrayFile(bytes, file_limits(), {bytes.data(), [](const void*) {}}).load_all(context);
}

}  // namespace ndrt
