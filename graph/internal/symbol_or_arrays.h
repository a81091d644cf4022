#pragma once

#include <ndrt/graph/symbol.h>

#include <variant>

#include "params/internal/files/open_file.h"

namespace ndrt::detail {

/// Reads a file as what its start says that it is. It opens the file once, so it may be a pipe.
/// If a symbol is expected, any text is taken for one.
NDRT_API std::variant<Symbol, std::unique_ptr<const OpenFile>> open_symbol_or_arrays(
    const std::filesystem::path& path, const FileLimits& limits, bool expects_symbol);

}  // namespace ndrt::detail
