#include "runtime/internal/package_folders.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>

namespace ndrt::detail {
namespace {

std::vector<std::string>& folders() {
  static auto* const all = new std::vector<std::string>;
  return *all;
}

bool is_readable(const std::filesystem::path& path) { return access(path.c_str(), R_OK) == 0; }

std::string from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_chosen_already(const char* name) {
  if (void* loaded = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) return dlclose(loaded), true;
  std::istringstream path(from_environment("LD_LIBRARY_PATH"));
  for (std::string folder; std::getline(path, folder, ':');) {
    if (is_readable(std::filesystem::path(folder) / name)) return true;
  }
  return false;
}

}  // namespace

void add_package_folder(std::string folder) { folders().push_back(std::move(folder) + '/'); }

std::string find_in_packages(const std::string& name) {
  for (const std::string& folder : folders()) {
    if (std::string path = folder + name; is_readable(path)) return path;
  }
  return "$ORIGIN/../../" + name;
}

std::string prefer_conda(const char* name) {
  std::error_code ignored;
  std::filesystem::path prefix =
      std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
  if (!is_readable(prefix / "conda-meta")) prefix = from_environment("CONDA_PREFIX");
  const std::filesystem::path copy = prefix / "lib" / name;
  return prefix.is_absolute() && is_readable(copy) && !is_chosen_already(name) ? copy.string() : name;
}

}  // namespace ndrt::detail
