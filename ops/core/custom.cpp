// Users' own ops: plug-ins, the checks of the elementwise helper, and custom gradients.

#include <dlfcn.h>
#include <ndrt/ops/autograd.h>
#include <ndrt/ops/custom.h>

#include <filesystem>
#include <mutex>
#include <set>

#include "runtime/src/fail.h"

namespace ndrt::inline v1 {
namespace {

using detail::fail;

constexpr OpDef kFunction = {
    .name = "autograd::Function",
    .inputs = {{.name = "inputs", .variadic = true, .saved = true}},
    .options = describe_options<autograd::Function>(),
    .forward = [](const Forward& call) { return call.options<autograd::Function>().forward(call.inputs()); },
    .gradient = [](Backward& call) { call.options<autograd::Function>().backward(call); },
    .saves_outputs = true,
};

}  // namespace

std::vector<NDArray> autograd::Function::operator()(Arrays inputs) const {
  if (!forward || !backward) fail(ErrorKind::value, "an autograd::Function needs both forward and backward");
  return call_op_all(kFunction, inputs, *this);
}

void detail::check_elementwise(const KernelCall& call, DType out, std::initializer_list<DType> in,
                               bool has_gpu_code) {
  if (call.context().is_gpu() && !has_gpu_code) {
    fail(ErrorKind::device, "its kernel was compiled without nvcc, so it cannot run on {}; put it in a .cu file",
         call.context());
  }
  if (call.output().dtype() != out)
    fail(ErrorKind::type, "the functor gives {}, but the output is {}", out, call.output().dtype());
  for (std::size_t i = 0; i < in.size(); ++i) {
    if (!call.input(i).is_number() && call.input(i).dtype() != in.begin()[i]) {
      fail(ErrorKind::type, "the functor takes {} as input {}, got {}", in.begin()[i], i, call.input(i).dtype());
    }
  }
}

void load_plugin(const std::string& path) {
  // Recursive, since a plug-in may load another.
  static auto* const mutex = new std::recursive_mutex;
  static auto* const loaded = new std::set<void*>;
  const std::lock_guard lock(*mutex);
  // dlopen would look for a bare file name everywhere but in the current folder.
  void* library = dlopen((std::filesystem::path(".") / path).c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) fail(ErrorKind::io, "cannot load the plug-in '{}': {}", path, dlerror());
  auto* version = reinterpret_cast<const char* (*)()>(dlsym(library, "ndrt_plugin_version"));
  auto* register_ops = reinterpret_cast<void (*)()>(dlsym(library, "ndrt_plugin_register"));
  if (version == nullptr || register_ops == nullptr)
    fail(ErrorKind::format, "'{}' is not a plug-in: it has no NDRT_PLUGIN", path);
  if (std::string_view(version()) != NDRT_VERSION) {
    fail(ErrorKind::format, "the plug-in '{}' was built for ndrt {}, but this is {}; rebuild it", path, version(),
         NDRT_VERSION);
  }
  if (loaded->contains(library)) return;
  register_ops();
  loaded->insert(library);
}

}  // namespace ndrt::inline v1
