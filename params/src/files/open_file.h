#pragma once

// A file whose structure has been read and checked. Each format lists its arrays here, and loading.h reads them.

#include <ndrt/params/files.h>

#include <span>
#include <stdexcept>

#include "params/src/files/file_io.h"

namespace ndrt::inline v1::detail {

class ZipReader;

/// Elements that lie side by side in the file, or in a member of its archive.
struct Part {
  std::int64_t offset = 0;
  std::int64_t count = 0;
  std::int64_t member = -1;
  DType dtype = DType::float32;
  bool swapped = false;  ///< They are big-endian.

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

struct NDRT_API OpenFile {
  OpenFile(const std::filesystem::path& path, const FileLimits& file_limits);
  ~OpenFile();
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  /// Its name, or "[i]" in a plain list.
  std::string label(std::size_t index) const;
  /// By label.
  std::size_t index_of(std::string_view name) const;
  /// Throws if these entries together are larger than the limits let this file grow.
  void check_growth(std::span<const std::size_t> indices) const;

  /// For the formats. It fills in the entry's dtype and size, and throws a Refusal if the parts do not fit it.
  void add(FileEntry entry, Stored where);

  InputFile input;
  FileLimits limits;
  FileFormat format = FileFormat::mxnet;
  bool has_names = false;
  std::vector<FileEntry> entries;
  std::vector<Stored> stored;
  FileMetadata metadata;
  std::unique_ptr<ZipReader> archive;

 private:
  void index_names();
  void drop_positional_names();

  std::vector<std::size_t> by_name_;
};

// Each reads the structure of a file in its format, whose cursor is at the start.

void list_mxnet(OpenFile& file);
void list_npy(OpenFile& file);
void list_npz(OpenFile& file);
void list_safetensors(OpenFile& file);

/// What users call an entry of a plain list: "[i]".
std::string positional_label(std::size_t index);
/// What formats that need names call the arrays of a plain list.
std::string positional_name(std::size_t index);

/// Throws that there is no array of this name, and suggests one.
[[noreturn]] void throw_no_such_array(std::string_view name, const std::vector<std::string_view>& names);

}  // namespace ndrt::inline v1::detail
