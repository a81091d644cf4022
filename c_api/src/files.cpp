#include <ndrt/params/files.h>

#include "c_api/src/boundary.h"

using namespace ndrt;
using namespace ndrt::detail::c;

struct ndrt_file {
  template <class Source>
  ndrt_file(const Source& source, ndrt_device device, const char* limits)
      : context(context_of(device)), file(source, file_limits(limits == nullptr ? "" : limits)) {
    for (const auto& [key, value] : file.metadata()) metadata.push_back({key.c_str(), value.c_str()});
  }

  const FileEntry& entry(size_t index) const {
    if (index >= file.entries().size()) {
      throw BadArgument(ErrorKind::index,
                        fmt::format("there is no entry {} in a file of {}", index, file.entries().size()));
    }
    return file.entries()[index];
  }

  ndrt_array* handle(size_t index) const {
    if (!entry(index).defined) return nullptr;
    return new ndrt_array{loaded.empty() ? file.load(index, context) : loaded[index].array};
  }

  Context context;
  ArrayFile file;
  std::vector<ndrt_attr> metadata;
  NamedArrays loaded;  ///< Empty unless ndrt_load made it.
};

namespace {

static_assert(NDRT_FORMAT_MXNET == static_cast<int>(FileFormat::mxnet) &&
              NDRT_FORMAT_NPZ == static_cast<int>(FileFormat::npz) &&
              NDRT_FORMAT_NPY == static_cast<int>(FileFormat::npy) &&
              NDRT_FORMAT_SAFETENSORS == static_cast<int>(FileFormat::safetensors));

void require_c_string(const std::string& text, const char* role) {
  if (text.find('\0') != std::string::npos)
    detail::fail(ErrorKind::format, "{} {:?} has a NUL in it, which would cut it short", role, text);
}

void save_handles(const char* path, const char* const* names, ndrt_array* const* arrays, size_t count,
                  const FileOptions& options) {
  const std::vector<NDArray> values = arrays_of(arrays, count, "arrays");
  NamedArrays named;
  for (size_t i = 0; i < count; ++i)
    named.push_back({names == nullptr ? "" : text_of(names[i], "a name"), values[i]});
  save(text_of(path, "path"), named, options);
}

}  // namespace

ndrt_status ndrt_save(const char* path, const char* const* names, ndrt_array* const* arrays, size_t count) {
  return on_streams(__func__, [&] { save_handles(path, names, arrays, count, {}); });
}

ndrt_status ndrt_save_as(const char* path, ndrt_format format, uint32_t flags, const char* const* names,
                         ndrt_array* const* arrays, size_t count, const ndrt_attr* metadata, size_t num_metadata) {
  return on_streams(__func__, [&] {
    check_flags(flags, NDRT_SAVE_COMPRESS);
    FileOptions options{.format = static_cast<FileFormat>(format), .compress = (flags & NDRT_SAVE_COMPRESS) != 0};
    for (const ndrt_attr& pair : list_of(metadata, num_metadata, "metadata"))
      options.metadata[text_of(pair.name, "a name")] = text_of(pair.value, "a value");
    save_handles(path, names, arrays, count, options);
  });
}

ndrt_status ndrt_load(const char* path, ndrt_device device, ndrt_file** file) {
  return give(__func__, file, [&] {
    auto opened = std::make_unique<ndrt_file>(text_of(path, "path"), device, nullptr);
    opened->loaded = opened->file.load_all(opened->context);
    return opened.release();
  });
}

ndrt_status ndrt_file_open(const char* path, ndrt_device device, const char* limits, ndrt_file** file) {
  return give(__func__, file, [&] { return new ndrt_file(text_of(path, "path"), device, limits); });
}

ndrt_status ndrt_file_open_bytes(const void* bytes, size_t size, ndrt_device device, const char* limits,
                                 ndrt_file** file) {
  return give(__func__, file, [&] {
    return new ndrt_file(list_of(static_cast<const std::byte*>(bytes), size, "bytes"), device, limits);
  });
}

ndrt_status ndrt_file_format(const ndrt_file* file, ndrt_format* format) {
  return guarded(
      __func__, [&] { present(format, "format") = static_cast<ndrt_format>(present(file, "file").file.format()); });
}

ndrt_status ndrt_file_metadata(const ndrt_file* file, const ndrt_attr** metadata, size_t* count) {
  return guarded(__func__, [&] {
    for (const auto& [key, value] : present(file, "file").file.metadata()) {
      require_c_string(key, "the metadata's key");
      require_c_string(value, "the metadata's value");
    }
    present(metadata, "metadata") = file->metadata.data();
    present(count, "count") = file->metadata.size();
  });
}

ndrt_status ndrt_file_size(const ndrt_file* file, size_t* count) {
  return guarded(__func__, [&] { present(count, "count") = present(file, "file").file.entries().size(); });
}

ndrt_status ndrt_file_layout(const ndrt_file* file, size_t index, ndrt_dtype* dtype, int32_t* ndim,
                             const int64_t** shape) {
  return guarded(__func__, [&] {
    const FileEntry& entry = present(file, "file").entry(index);
    if (dtype != nullptr) *dtype = entry.foreign_dtype.empty() ? static_cast<ndrt_dtype>(entry.dtype) : -1;
    if (ndim != nullptr) *ndim = entry.defined ? static_cast<int32_t>(entry.shape.size()) : -1;
    if (shape != nullptr) *shape = entry.shape.begin();
  });
}

ndrt_status ndrt_file_entry(const ndrt_file* file, size_t index, const char** name, ndrt_array** array) {
  if (array != nullptr) *array = nullptr;
  return on_streams(__func__, [&] {
    const FileEntry& entry = present(file, "file").entry(index);
    if (name != nullptr) {
      require_c_string(entry.name, "the name");
      *name = entry.name.c_str();
    }
    if (array != nullptr) *array = file->handle(index);
  });
}

ndrt_status ndrt_file_find(const ndrt_file* file, const char* name, ndrt_array** array) {
  return give(__func__, array, [&] {
    const size_t index = present(file, "file").file.index_of(text_of(name, "name"));
    return file->handle(index);
  });
}

void ndrt_file_free(ndrt_file* file) { delete file; }
