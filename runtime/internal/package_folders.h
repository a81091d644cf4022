#pragma once

// Where pip has put NVIDIA's libraries, which is not on the loader's path.

#include <ndrt/runtime/config.h>

#include <string>
#include <vector>

namespace ndrt::detail {

/// Adds one of Python's folders of packages. Python's extension calls it as it loads, before any op runs.
NDRT_API void add_package_folder(std::string folder);

/// The file `name` in the first such folder that has it, or else in the one that ndrt's own wheel would be in.
std::string find_in_packages(const std::string& name);

}  // namespace ndrt::detail
