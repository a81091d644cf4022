#pragma once

#include <ndrt/runtime/strided_view.h>

using Input = ndrt::StridedView<const float, 2>;
using Output = ndrt::StridedView<float, 2>;

/// Queues out = a + b on a cudaStream_t, and returns CUDA's status.
int add_on_gpu(const Input& a, const Input& b, const Output& out, void* stream);
