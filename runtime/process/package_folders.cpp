#include "runtime/internal/package_folders.h"

#include <unistd.h>

namespace ndrt::detail {
namespace {

std::vector<std::string>& folders() {
  static auto* const all = new std::vector<std::string>;
  return *all;
}

}  // namespace

void add_package_folder(std::string folder) { folders().push_back(std::move(folder) + '/'); }

std::string find_in_packages(const std::string& name) {
  for (const std::string& folder : folders()) {
    if (std::string path = folder + name; access(path.c_str(), R_OK) == 0) return path;
  }
  return "$ORIGIN/../../" + name;
}

}  // namespace ndrt::detail
