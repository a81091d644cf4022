#pragma once

// Where pip and conda put libraries, which is not on the loader's path.

#include <ndrt/runtime/config.h>

#include <string>
#include <vector>

namespace ndrt::detail {

/// Adds one of Python's folders of packages. Python's extension calls it as it loads, before any op runs.
NDRT_API void add_package_folder(std::string folder);

/// The file `name` in the first such folder that has it, or else in the one that ndrt's own wheel would be in.
std::string find_in_packages(const std::string& name);

/// What to open for the library `name`: conda's copy if there is one, else the name itself. The environment is that
/// of the running program, such as a Python, or else the active one. A copy that is loaded or on LD_LIBRARY_PATH
/// wins.
std::string prefer_conda(const char* name);

}  // namespace ndrt::detail
