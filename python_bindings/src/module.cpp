#include "python_bindings/src/convert.h"
#include "runtime/internal/package_folders.h"
#include "runtime/internal/settings.h"

namespace ndrt::python {

void bind_runtime(nb::module_& module);
void bind_text(nb::module_& module);
void bind_array(nb::module_& module);
void bind_exchange(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_autograd(nb::module_& module);
void bind_graph(nb::module_& module);
void bind_symbol(nb::module_& module);
void bind_model(nb::module_& module);
void bind_params(nb::module_& module);
void bind_files(nb::module_ module);
void bind_blocks(nb::module_ module);
void bind_data(nb::module_ module);
void bind_training(nb::module_& module);
void bind_torch_ctc(nb::module_& module);
void bind_jax_ctc(nb::module_& module);
void bind_language_model(nb::module_& module);
void bind_beam_search(nb::module_& module);

namespace {

/// `make` is ndrt.error's function that picks the exception's class.
void translate(const std::exception_ptr& thrown, void* make) {
  // Not a C++ exception: Python is finalising, and is ending this thread from inside Python code that we called.
  if (!thrown) detail::sleep_until_exit();
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const std::string message = error.what();
    const nb::object text =
        nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "backslashreplace"));
    const nb::object exception =
        nb::handle(static_cast<PyObject*>(make))(static_cast<int>(error.kind()), text, error.system_code());
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  }
}

/// Not the script's folder or the current one, from which no library should be loaded.
void pass_on_package_folders() {
  const nb::object encode = nb::module_::import_("os").attr("fsencode");
  for (const nb::handle entry : nb::module_::import_("sys").attr("path")) {
    if (!nb::isinstance<nb::str>(entry)) continue;
    const std::string folder = nb::bytes(encode(entry)).c_str();
    if (folder.ends_with("/site-packages") || folder.ends_with("/dist-packages"))
      detail::add_package_folder(folder);
  }
}

}  // namespace
}  // namespace ndrt::python

NB_MODULE(_core, module) {
  using namespace ndrt::python;
  // Arrays in a cycle or on a daemon thread outlive the interpreter, which is no fault of the program's.
  nb::set_leak_warnings(false);
  ndrt::detail::rescue_nothing_by_default();
  pass_on_package_folders();
  nb::register_exception_translator(translate,
                                    nb::object(nb::module_::import_("ndrt.error").attr("_make")).release().ptr());

  module.attr("version") = NDRT_VERSION;
  bind_runtime(module);
  bind_array(module);
  bind_text(module);
  bind_exchange(module);
  bind_ops(module);
  bind_autograd(module);
  bind_graph(module);
  bind_symbol(module);
  bind_model(module);
  bind_params(module);
  bind_files(module.def_submodule("files"));
  bind_blocks(module.def_submodule("blocks"));
  bind_data(module.def_submodule("data"));
  bind_training(module);
  bind_language_model(module);
  bind_beam_search(module);
  bind_torch_ctc(module);
  bind_jax_ctc(module);
}
