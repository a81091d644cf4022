#pragma once

#include <ndrt/ops/op.h>

/// A GPU kernel's name, or null in a build without CUDA, where it is not defined.
#if NDRT_WITH_CUDA
#define NDRT_IF_CUDA(...) __VA_ARGS__
#else
#define NDRT_IF_CUDA(...) nullptr
#endif

namespace ndrt::inline v1::detail {

using OpList = std::vector<const OpDef*>;

// The built-in families. The registry calls each one, so that no linker can drop it.
OpList arithmetic_ops();
OpList copy_ops();
OpList creation_ops();
OpList ctc_ops();
OpList indexing_ops();
OpList matmul_ops();
OpList random_ops();
OpList reduce_ops();
OpList reshape_ops();
OpList slice_ops();
OpList softmax_ops();
OpList transpose_ops();

}  // namespace ndrt::inline v1::detail
