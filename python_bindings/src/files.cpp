#include "python_bindings/src/convert.h"

namespace ndrt::python {
namespace {

using Path = std::filesystem::path;

void save_named(const Path& path, const nb::dict& arrays) {
  NamedArrays named;
  for (const auto [name, array] : arrays) named.push_back({to_text(name), expect_array(array, "save: each value")});
  without_gil([&] { save(path, named); });
}

nb::list load_named(const Path& path, Context context) {
  nb::list entries;
  for (const auto& [name, array] : without_gil([&] { return load(path, context); })) {
    entries.append(nb::make_tuple(to_str(name), to_python(array)));
  }
  return entries;
}

}  // namespace

void bind_files(nb::module_ module) {
  module.def("save_list", nb::overload_cast<const Path&, const std::vector<NDArray>&>(save), ReleasesGil());
  module.def("save_named", save_named);
  module.def("load", load_named);
}

}  // namespace ndrt::python
