#pragma once

#include <ndrt/ndrt.h>

namespace ndrt::test {

/// A user's GPU kernel, which copies a float32 matrix through its strided view.
void copy_matrix_on_gpu(const KernelCall& call);

}  // namespace ndrt::test
