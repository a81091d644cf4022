#include <dlfcn.h>
#include <ndrt/ops/custom.h>

#include <filesystem>
#include <mutex>
#include <set>

#include "runtime/internal/fail.h"

namespace ndrt {

using detail::fail;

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

}  // namespace ndrt
