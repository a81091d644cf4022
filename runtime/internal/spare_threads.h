#pragma once

namespace ndrt::detail {

/// How many of `wanted` further threads the system allows now, found by starting them. OpenMP and OpenBLAS end the
/// process if they are refused one.
int count_spare_threads(int wanted);

}  // namespace ndrt::detail
