#pragma once

#include <ndrt/graph/symbol.h>

#include "params/internal/files/file_io.h"

namespace ndrt::detail {

/// Symbol::load, of a file that is open already and whose cursor is at its start.
NDRT_API Symbol read_symbol(InputFile& input);

}  // namespace ndrt::detail
