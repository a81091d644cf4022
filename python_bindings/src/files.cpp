#include "python_bindings/src/convert.h"

namespace ndrt::python {
namespace {

using Path = std::filesystem::path;

void save_entries(const Path& path, const nb::list& entries, const std::optional<std::string>& format,
                  const nb::dict& metadata, bool compress) {
  NamedArrays arrays;
  for (const nb::handle entry : entries)
    arrays.push_back({to_text(entry[0]), expect_array(entry[1], "save: each value")});
  FileOptions options{.compress = compress};
  if (format) options.format = parse_file_format(*format);
  for (const auto [key, value] : metadata) options.metadata[to_text(key)] = to_text(value);
  without_gil([&] { save(path, arrays, options); });
}

nb::list list_entries(const ArrayFile& file) {
  nb::list entries;
  for (const FileEntry& entry : file.entries()) {
    entries.append(nb::make_tuple(to_str(entry.name), entry.defined, to_string(entry.dtype), to_python(entry.shape),
                                  entry.nbytes, to_string(entry.storage)));
  }
  return entries;
}

nb::dict metadata_of(const ArrayFile& file) {
  nb::dict metadata;
  for (const auto& [key, value] : file.metadata()) metadata[to_str(key)] = to_str(value);
  return metadata;
}

nb::list load_all(const ArrayFile& file, Context context) {
  nb::list entries;
  for (const auto& [name, array] : without_gil([&] { return file.load_all(context); })) {
    entries.append(nb::make_tuple(to_str(name), to_python(array)));
  }
  return entries;
}

}  // namespace

void bind_files(nb::module_ module) {
  module.def("save", save_entries, "path"_a, "entries"_a, "format"_a.none(), "metadata"_a, "compress"_a);
  module.def(
      "open", [](const Path& path, const std::string& limits) { return ArrayFile(path, file_limits(limits)); },
      ReleasesGil());
  nb::class_<ArrayFile>(module, "ArrayFile")
      .def("format", [](const ArrayFile& file) { return to_string(file.format()); })
      .def("entries", list_entries)
      .def("metadata", metadata_of)
      .def("index_of", [](const ArrayFile& file, nb::handle name) { return file.index_of(to_text(name)); })
      .def("load",
           [](const ArrayFile& file, std::size_t index, Context context) {
             return to_python(without_gil([&] { return file.load(index, context); }));
           })
      .def("load_all", load_all);
}

}  // namespace ndrt::python
