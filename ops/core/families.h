#pragma once

#include <ndrt/ops/op.h>

/// A GPU kernel's name, or null in a build without CUDA, where it is not defined.
#if NDRT_WITH_CUDA
#define NDRT_IF_CUDA(...) __VA_ARGS__
#else
#define NDRT_IF_CUDA(...) nullptr
#endif

namespace ndrt::detail {

using OpList = std::vector<const OpDef*>;

// The built-in families. The registry calls each one, so that no linker can drop it.
OpList activations_ops();
OpList analytic_ops();
OpList arithmetic_ops();
OpList copy_ops();
OpList creation_ops();
OpList ctc_align_ops();
OpList ctc_decode_ops();
OpList ctc_ops();
OpList cumsum_ops();
OpList dot_ops();
OpList indexing_ops();
OpList joining_ops();
OpList layer_ops();
OpList logic_ops();
OpList matmul_ops();
OpList piecewise_ops();
OpList random_ops();
OpList ranges_ops();
OpList reduce_ops();
OpList reshape_ops();
OpList rnn_ops();
OpList scatter_ops();
OpList selection_ops();
OpList sequence_ops();
OpList slice_ops();
OpList softmax_ops();
OpList sort_ops();
OpList spread_ops();
OpList transpose_ops();

}  // namespace ndrt::detail
