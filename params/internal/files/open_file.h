#pragma once

// A file whose structure has been read and checked. Each format lists its arrays here, and loading.h reads them.

#include <ndrt/params/files.h>

#include <deque>
#include <stdexcept>

#include "params/internal/files/file_io.h"

namespace ndrt::detail {

class ZipReader;

/// Elements that lie side by side in the file, or in a member of its archive.
struct Part {
  std::int64_t offset = 0;
  std::int64_t count = 0;
  std::int64_t member = -1;
  DType dtype = DType::float32;
  bool swapped = false;              ///< The elements are big-endian.
  const InputFile* shard = nullptr;  ///< The file that holds the elements, in a model of several.

  std::int64_t bytes() const { return count * itemsize(dtype); }
};

/// Where an entry's elements are.
struct Stored {
  Part values;
  bool column_major = false;
  /// row_sparse has the rows' indices. csr has indptr, then the columns' indices.
  std::vector<Part> indices = {};
};

/// The cause of a refusal, thrown by code that does not know where in the file it is. A format adds that.
struct Refusal : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Throws a Refusal that says how to raise `limit`, if `found` is over it. `what` has a {} for `found`.
void check_limit(const FileLimits& limits, std::int64_t FileLimits::* limit, std::uint64_t found, const char* what);

/// Throws a Refusal unless the extents make a shape. Those before the last kMaxRank are joined.
Shape shape_from(std::span<const std::int64_t> extents, const FileLimits& limits);

/// 0, 1 and so on.
std::vector<std::size_t> indices_below(std::size_t count);

/// The file at `path` or, if that is a folder, the one that stands for the model in it.
InputFile open_input(const std::filesystem::path& path);

struct NDRT_API OpenFile {
  static const OpenFile& of(const ArrayFile& file) { return *file.file_; }

  OpenFile(InputFile source, const FileLimits& file_limits);
  OpenFile(const std::filesystem::path& path, const FileLimits& file_limits);
  ~OpenFile();
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  /// An entry's name, or "[i]" in a plain list.
  std::string label(std::size_t index) const {
    return has_names ? entries[index].name : fmt::format("[{}]", index);
  }
  const InputFile& holder_of(const Part& part) const { return part.shard != nullptr ? *part.shard : input; }
  /// Finds an entry by its label.
  std::size_t index_of(std::string_view name) const;
  /// Throws if one of these entries is foreign, or if together they are larger than the limits let this file grow.
  void check_loadable(std::span<const std::size_t> indices) const;
  /// For the list format and npy, whose cursor stays at their end: whether another file starts there.
  bool is_followed_by_another();

  /// For the formats. Fills in the entry's dtype and size, and throws a Refusal if the parts do not fit it.
  void add(FileEntry entry, Stored where);
  /// For the formats. `order` has the index of the entry that is to come first, and so on.
  void reorder(std::span<const std::size_t> order);

  InputFile input;
  FileLimits limits;
  FileFormat format = FileFormat::mxnet;
  bool has_names = false;
  std::vector<FileEntry> entries;
  std::vector<Stored> stored;
  FileMetadata metadata;
  std::unique_ptr<ZipReader> archive;
  std::vector<std::string> other_members;  ///< The archive's members that are not arrays.
  std::deque<InputFile> shards;            ///< If there are any, `input` is their index.
  std::int64_t header_bytes = 0;           ///< Counts all headers so far, for the limit.

 private:
  void index_names();
  void drop_positional_names();

  std::vector<std::size_t> by_name_;
};

// Each reads the structure of a file in its format, whose cursor is at the start.

void list_mxnet(OpenFile& file);
void list_npy(OpenFile& file);
void list_npz(OpenFile& file);
/// `input` is the file's own, or one of its shards.
void list_safetensors(OpenFile& file, InputFile& input);
/// Throws, and says what the shard is instead.
void require_safetensors(InputFile& shard);
/// Returns false if the JSON is no index of shards.
bool list_shards(OpenFile& file);

inline bool is_foreign(const FileEntry& entry) { return !entry.foreign_dtype.empty(); }
/// Why a foreign entry cannot be loaded.
NDRT_API std::string describe_foreign(const FileEntry& entry);
inline constexpr std::string_view kStructured = "structured";

/// Throws that there is no array of this name, and suggests the nearest of `entries`.
[[noreturn]] void throw_no_such_array(std::string_view name, const auto& entries) {
  std::vector<std::string_view> names;
  for (const auto& entry : entries) names.push_back(entry.name);
  fail(ErrorKind::not_found, "there is no array named {}{}", quote(name), printable(suggest(name, names)));
}

}  // namespace ndrt::detail
