#include <ndrt/params/files.h>

#include "c_api/src/boundary.h"
#include "runtime/src/fail.h"

using namespace ndrt;
using namespace ndrt::detail::c;

struct ndrt_file {
  NamedArrays entries;
};

namespace {

ndrt_array* handle_or_null(const NDArray& array) { return array.defined() ? new ndrt_array{array} : nullptr; }

}  // namespace

ndrt_status ndrt_save(const char* path, const char* const* names, ndrt_array* const* arrays, size_t count) {
  return on_streams(__func__, [&] {
    const std::vector<NDArray> values = arrays_of(arrays, count, "arrays");
    if (names == nullptr) return save(text_of(path, "path"), values);
    NamedArrays named;
    for (size_t i = 0; i < count; ++i) named.push_back({text_of(names[i], "a name"), values[i]});
    save(text_of(path, "path"), named);
  });
}

ndrt_status ndrt_load(const char* path, ndrt_device device, ndrt_file** file) {
  return give(__func__, file, [&] { return new ndrt_file{load(text_of(path, "path"), context_of(device))}; });
}

ndrt_status ndrt_file_size(const ndrt_file* file, size_t* count) {
  return guarded(__func__, [&] { present(count, "count") = present(file, "file").entries.size(); });
}

ndrt_status ndrt_file_entry(const ndrt_file* file, size_t index, const char** name, ndrt_array** array) {
  if (array != nullptr) *array = nullptr;
  return guarded(__func__, [&] {
    const NamedArrays& entries = present(file, "file").entries;
    if (index >= entries.size()) {
      throw BadArgument(ErrorKind::index,
                        fmt::format("there is no entry {} in a file of {}", index, entries.size()));
    }
    if (name != nullptr) *name = entries[index].name.c_str();
    if (array != nullptr) *array = handle_or_null(entries[index].array);
  });
}

ndrt_status ndrt_file_find(const ndrt_file* file, const char* name, ndrt_array** array) {
  return give(__func__, array, [&] {
    return handle_or_null(present(file, "file").entries.at(std::string_view(text_of(name, "name"))));
  });
}

void ndrt_file_free(ndrt_file* file) { delete file; }
