#pragma once

#include <ndrt/ndrt.h>

namespace ndrt::test {

/// A user's GPU kernel, which copies a float32 matrix through its strided view.
void copy_matrix_on_gpu(const KernelCall& call);

void read_past_the_end_on_gpu(const KernelCall& call);

}  // namespace ndrt::test
