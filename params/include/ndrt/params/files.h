#pragma once

#include <ndrt/runtime/ndarray.h>

#include <filesystem>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ndrt {

namespace detail {
struct OpenFile;
}

struct NamedArray {
  std::string name;
  NDArray array;
};

/// The arrays of a file, in its order. In a file that is a plain list, every name is empty.
class NDRT_API NamedArrays : public std::vector<NamedArray> {
 public:
  using vector::at;
  using vector::operator[];
  using vector::vector;

  bool contains(std::string_view name) const;
  /// Throws, suggesting the nearest name, if there is none.
  const NDArray& at(std::string_view name) const;
  const NDArray& operator[](std::string_view name) const { return at(name); }
};

/// `mxnet` is MXNet's list format.
enum class FileFormat { mxnet, npz, npy, safetensors };

NDRT_API std::string to_string(FileFormat format);
NDRT_API FileFormat parse_file_format(std::string_view name);

using FileMetadata = std::map<std::string, std::string>;

struct FileOptions {
  /// By default the extension decides: .npz, .npy or .safetensors, and MXNet's format for any other.
  std::optional<FileFormat> format = {};
  FileMetadata metadata = {};  ///< For safetensors.
  bool compress = false;       ///< For npz.
};

/// The new file takes the place of `path` only when it is whole and on disk, so a save that fails or is killed
/// leaves the old one as it was. Its owner and permissions stay. The path "-" is standard output.
NDRT_API void save(const std::filesystem::path& path, const NamedArrays& arrays, const FileOptions& options = {});
NDRT_API void save(const std::filesystem::path& path, const std::vector<NDArray>& arrays,
                   const FileOptions& options = {});
/// A list of one array. It is a template so that a braced list prefers the overloads above.
template <std::derived_from<NDArray> Array>
void save(const std::filesystem::path& path, const Array& array, const FileOptions& options = {}) {
  save(path, std::vector<NDArray>(1, array), options);
}

/// Writes at the stream's position, once the file is whole. The default format is MXNet's.
NDRT_API void save(std::ostream& stream, const NamedArrays& arrays, const FileOptions& options = {});

/// `save` for destructors.
NDRT_API Status try_save(const std::filesystem::path& path, const NamedArrays& arrays,
                         const FileOptions& options = {}) noexcept;

/// What a file may ask of its reader.
struct FileLimits {
  /// Axes of one array. If it is raised, an array with more than kMaxRank has its first axes joined.
  std::int64_t rank = kMaxRank;
  std::int64_t arrays = 1'000'000;
  std::int64_t name_bytes = 4096;
  /// All the safetensors or npy headers of a file, with its index if it has shards.
  std::int64_t header_bytes = 100'000'000;
  std::int64_t json_depth = 16;
  /// Sparse and compressed arrays may load to this many times the file's size, or to `growth_floor` bytes.
  std::int64_t growth = 100;
  std::int64_t growth_floor = 256 << 20;
};

/// The defaults, changed by the variable NDRT_FILE_LIMITS and then by `changes`. Both read "growth=500,rank=32".
NDRT_API FileLimits file_limits(std::string_view changes = {});

enum class StorageType { dense, row_sparse, csr };

/// MXNet's name: "default", "row_sparse" or "csr".
NDRT_API std::string to_string(StorageType storage);

/// One array of a file, as it would load.
struct FileEntry {
  std::string name;
  Shape shape;
  DType dtype = DType::float32;
  StorageType storage = StorageType::dense;  ///< In the file. It always loads as dense.
  bool defined = true;                       ///< False for what MXNet saved as a handle without storage.
  std::int64_t nbytes = 0;
  /// The file's name for a dtype that ndrt lacks, such as "<U7" or "F8_E4M3". Such an entry cannot be loaded, and
  /// its `dtype` means nothing.
  std::string foreign_dtype = {};
};

/// A shared handle to an open file of any format, which its content decides. Opening checks the file's structure
/// and reads no elements. Any thread may load from it.
class NDRT_API ArrayFile {
 public:
  /// A file, a pipe, "-" for standard input, or the index.json or the folder of a Hugging Face model.
  explicit ArrayFile(const std::filesystem::path& path, const FileLimits& limits = file_limits());
  /// A file in memory. It is copied, unless an `owner` keeps it alive and unchanged.
  explicit ArrayFile(std::span<const std::byte> bytes, const FileLimits& limits = file_limits(),
                     std::shared_ptr<const void> owner = nullptr);
  /// Reads from the stream's position to the end of the file, and then needs the stream no more.
  explicit ArrayFile(std::istream& stream, const FileLimits& limits = file_limits());

  FileFormat format() const;
  /// In the file's order. In a plain list, every name is empty.
  const std::vector<FileEntry>& entries() const;
  const FileMetadata& metadata() const;

  /// A plain list's entries are named "[0]", "[1]" and so on. An unknown name throws, with the nearest as a hint.
  std::size_t index_of(std::string_view name) const;

  // Arrays go to `context`, whichever one the file recorded. An entry that is not defined gives an undefined array.
  // A foreign one throws.

  NDArray load(std::size_t index, Context context = cpu()) const;
  NDArray load(std::string_view name, Context context = cpu()) const { return load(index_of(name), context); }
  NamedArrays load_all(Context context = cpu()) const;

 private:
  friend struct detail::OpenFile;

  std::shared_ptr<const detail::OpenFile> file_;
};

/// `ArrayFile(path).load_all(context)`.
NDRT_API NamedArrays load(const std::filesystem::path& path, Context context = cpu());
NDRT_API NamedArrays load(std::span<const std::byte> bytes, Context context = cpu());

}  // namespace ndrt
