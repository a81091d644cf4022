#pragma once

#include "runtime/src/shared_library.h"

namespace ndrt::inline v1::detail {

/// Opens OpenBLAS with kernels that suit this CPU, unless the user or the host has chosen them already.
SharedLibrary open_openblas();

}  // namespace ndrt::inline v1::detail
