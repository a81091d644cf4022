#include <cstring>
#include <istream>

#include "params/internal/parameter_loading.h"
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

/// Reads through a Python function that gives at most as many bytes as it is asked for, and none at the end.
class PythonBuffer final : public std::streambuf {
 public:
  explicit PythonBuffer(nb::handle read) : read_(read) {}

 private:
  std::streamsize xsgetn(char* destination, std::streamsize most) override {
    const nb::object piece = read_(most);
    if (!nb::isinstance<nb::bytes>(piece) || std::cmp_greater(nb::len(piece), most))
      refuse_type("as many bytes as the file's read was asked for", piece);
    std::memcpy(destination, nb::borrow<nb::bytes>(piece).c_str(), nb::len(piece));
    return static_cast<std::streamsize>(nb::len(piece));
  }

  nb::handle read_;
};

ArrayFile open_stream(nb::handle read, const std::string& limits) {
  PythonBuffer buffer(read);
  std::istream stream(&buffer);
  return ArrayFile(stream, file_limits(limits));
}

ArrayFile open_bytes(const nb::bytes& bytes, const std::string& limits) {
  const std::shared_ptr<PyObject> owner = share(bytes);
  const std::span content = std::as_bytes(std::span(bytes.c_str(), bytes.size()));
  return without_gil([&] { return ArrayFile(content, file_limits(limits), owner); });
}

nb::list list_entries(const ArrayFile& file) {
  nb::list entries;
  for (const FileEntry& entry : file.entries()) {
    const std::string dtype = entry.foreign_dtype.empty() ? to_string(entry.dtype) : entry.foreign_dtype;
    entries.append(nb::make_tuple(to_str(entry.name), entry.defined, to_str(dtype), to_python(entry.shape),
                                  entry.nbytes, to_string(entry.storage)));
  }
  return entries;
}

nb::dict metadata_of(const ArrayFile& file) {
  nb::dict metadata;
  for (const auto& [key, value] : file.metadata()) metadata[to_str(key)] = to_str(value);
  return metadata;
}

nb::list to_pairs(const NamedArrays& arrays) {
  nb::list entries;
  for (const auto& [name, array] : arrays) entries.append(nb::make_tuple(to_str(name), to_python(array)));
  return entries;
}

}  // namespace

void bind_files(nb::module_ module) {
  module.def("save", save_entries, "path"_a, "entries"_a, "format"_a.none(), "metadata"_a, "compress"_a);
  module.def(
      "open", [](const Path& path, const std::string& limits) { return ArrayFile(path, file_limits(limits)); },
      ReleasesGil());
  module.def("open_bytes", open_bytes);
  module.def("open_stream", open_stream);
  nb::class_<ArrayFile>(module, "ArrayFile")
      .def("format", [](const ArrayFile& file) { return to_string(file.format()); })
      .def("entries", list_entries)
      .def("metadata", metadata_of)
      .def("index_of", [](const ArrayFile& file, nb::handle name) { return file.index_of(to_text(name)); })
      .def("load",
           [](const ArrayFile& file, std::size_t index, Context context) {
             return to_python(without_gil([&] { return file.load(index, context); }));
           })
      .def("load_all",
           [](const ArrayFile& file, Context context) {
             return to_pairs(without_gil([&] { return file.load_all(context); }));
           })
      .def("load_all_but_foreign", [](const ArrayFile& file) {
        return to_pairs(without_gil([&] { return detail::load_all_but_foreign(file); }));
      });
}

}  // namespace ndrt::python
