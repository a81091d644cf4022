#pragma once

// Our own kernels for products on the GPU, which `gemm_on_gpu` chooses among.

#include "ops/engine/gemm/gemm.h"

namespace ndrt::detail {

/// For any product.
void plain_gemm_on_gpu(StreamHandle stream, const Gemm& gemm);

/// The longest side that counts as short. cuBLAS's smallest tiles would be mostly empty.
inline constexpr std::int64_t kShortSide = 16;

/// For floats and few terms. It reads through the cache, and needs no workspace.
void short_sums_on_gpu(StreamHandle stream, const Gemm& gemm);

/// For floats, results with two short sides, and a batch of at most kMostParts. The blocks share the terms.
void long_sums_on_gpu(StreamHandle stream, const Gemm& gemm, std::span<std::byte> workspace);
inline constexpr std::int64_t kMostParts = 1024;

/// Sets each row of c to the bias.
void write_bias_on_gpu(const KernelCall& call, const Gemm& gemm);

}  // namespace ndrt::detail
