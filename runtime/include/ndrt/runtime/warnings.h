#pragma once

#include <ndrt/runtime/config.h>

#include <functional>
#include <string_view>

namespace ndrt {

using WarningHandler = std::function<void(std::string_view message)>;

/// Sends ndrt's warnings to `handler` in place of stderr, or to stderr again if it is null. It is called on the
/// thread that warns, perhaps inside one of ndrt's calls, so it must not call ndrt. What it throws is dropped.
/// Returns the handler that it replaces. Each is kept until the process ends.
NDRT_API WarningHandler set_warning_handler(WarningHandler handler);

}  // namespace ndrt
