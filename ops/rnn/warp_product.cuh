#pragma once

// One warp's product in the tiled scan: some chunks of a tile of the weights, times those of a group of samples.
// A chunk of the operand is [samples][depth]. A chunk of the weights is in the order in which the lanes use it.

#include <ndrt/runtime/dtype.h>

#include "ops/engine/tensor_cores.cuh"
#include "ops/rnn/tiling.h"

namespace ndrt::detail::rnn::tiled {

inline constexpr int kChunkVectors = kChunkBytes / 16;
inline constexpr int kLaneVectors = kChunkVectors / 32;

/// The warp takes the chunks from `first` to `end`, `stride` apart.
struct Factors {
  const uint4* weights;
  const uint4* resident;  ///< The first `resident_chunks` of `weights`, in shared memory.
  const uint4* operand;
  int resident_chunks;
  int first;
  int stride;
  int end;
};

struct ChunkPosition {
  unsigned row;
  unsigned depth;
};

/// Where an element of one of the vectors of a chunk of the weights belongs.
template <int ElementBytes>
__device__ ChunkPosition position_in_chunk(unsigned vector, unsigned element) {
  if (ElementBytes == 4) return {vector % (kRows / 4) * 4 + element, vector / (kRows / 4)};
  // A vector is a lane's fragment of a 16 x 16 matrix. The depths are permuted so that a lane's two fragments of
  // the operand are one vector too.
  const unsigned lane = vector % 32;
  const unsigned fragment = vector / 32;
  return {fragment / 2 * 16 + element / 2 % 2 * 8 + lane / 4,
          lane % 4 * 8 + fragment % 2 * 4 + element / 4 * 2 + element % 2};
}

// The host starts the tiled scan only from sm_80 on, which these instructions need.

/// `IsShared` keeps the bytes in the first-level cache for the block's other warps.
template <bool IsShared>
__device__ void start_copy([[maybe_unused]] uint4* to, [[maybe_unused]] const uint4* from) {
#if __CUDA_ARCH__ >= 800
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(to));
  if constexpr (IsShared) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from) : "memory");
  } else {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from) : "memory");
  }
#endif
}

__device__ inline void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

/// Leaves the sums in `scratch`, as [Samples][kSumsPitch]. The operand is ready once `wait` has returned.
/// For float32, a lane has 8 rows of a quarter of the samples. It works on one chunk in `scratch` while the next
/// arrives.
template <class T, int Samples, class Wait>
  requires std::is_same_v<T, float>
__device__ void multiply(const Factors& factors, float* scratch, const Wait& wait) {
  constexpr int kDepth = kDepthBytes / 4;
  constexpr int kOwn = Samples / 4;
  constexpr int kOperandVectors = Samples * kDepthBytes / 16;
  const int lane = threadIdx.x % 32;
  // Shared memory serves 16 bytes to each lane in half the time if neighbours read the same ones.
  const int first_row = lane / 2 % 8 * 4;
  const int first_sample = lane % 2 + lane / 16 * 2;
  const auto stage = [&](int which) {
    return reinterpret_cast<uint4*>(scratch) + which * (kChunkVectors + kOperandVectors);
  };
  const auto fetch_weights = [&](int chunk, uint4* to) {
    if (chunk >= factors.end || chunk < factors.resident_chunks) return;
    const uint4* from = factors.weights + chunk * kChunkVectors + lane;
#pragma unroll
    for (int i = 0; i < kChunkVectors; i += 32) start_copy<true>(to + lane + i, from + i);
  };
  const auto fetch_operand = [&](int chunk, uint4* to) {
    if (chunk >= factors.end) return;
    const uint4* from = factors.operand + chunk * kOperandVectors + lane;
#pragma unroll
    for (int i = 0; i < kOperandVectors; i += 32) start_copy<false>(to + kChunkVectors + lane + i, from + i);
  };
  fetch_weights(factors.first, stage(0));
  wait();
  fetch_operand(factors.first, stage(0));

  float sums[kOwn][8] = {};
#pragma unroll 1
  for (int chunk = factors.first, which = 0; chunk < factors.end; chunk += factors.stride, which ^= 1) {
    finish_copies();
    __syncwarp();
    fetch_operand(chunk + factors.stride, stage(which ^ 1));
    fetch_weights(chunk + factors.stride, stage(which ^ 1));

    const uint4* source = chunk < factors.resident_chunks ? factors.resident + chunk * kChunkVectors : stage(which);
    const auto* weights = reinterpret_cast<const float4*>(source) + first_row / 4;
    const auto* operand = reinterpret_cast<const float4*>(stage(which) + kChunkVectors) + first_sample * kDepth / 4;
#pragma unroll
    for (int quad = 0; quad < kDepth / 4; ++quad) {
      float values[kOwn][4];
#pragma unroll
      for (int i = 0; i < kOwn; ++i) {
        const float4 four = operand[i * kDepth + quad];
        values[i][0] = four.x, values[i][1] = four.y, values[i][2] = four.z, values[i][3] = four.w;
      }
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        const float4 low = weights[(quad * 4 + k) * kRows / 4];
        const float4 high = weights[(quad * 4 + k) * kRows / 4 + kRows / 8];
        const float rows[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
        for (int i = 0; i < kOwn * 8; ++i) sums[i / 8][i % 8] += values[i / 8][k] * rows[i % 8];
      }
    }
  }
  __syncwarp();
#pragma unroll
  for (int i = 0; i < kOwn * 2; ++i) {
    const float* four = sums[i / 2] + i % 2 * 4;
    *reinterpret_cast<float4*>(scratch + (first_sample + i / 2 * 4) * kSumsPitch + i % 2 * kRows / 2 + first_row) =
        make_float4(four[0], four[1], four[2], four[3]);
  }
}

/// For half types, both factors go straight to the registers of the tensor cores' fragments. The operand comes from
/// other blocks, with the cache's latency, so several chunks of it are loaded at once.
template <class T, int Samples, class Wait>
  requires kIsHalf<T>
__device__ void multiply(const Factors& factors, float* scratch, const Wait& wait) {
  constexpr int kEights = Samples / 8;
  constexpr int kAtOnce = 4;
  const int lane = threadIdx.x % 32;

  uint4 weights[2][kLaneVectors] = {};
  const auto load_weights = [&](int chunk, uint4(&vectors)[kLaneVectors]) {
    if (chunk >= factors.end) return;
    const uint4* source = chunk < factors.resident_chunks ? factors.resident : factors.weights;
#pragma unroll
    for (int i = 0; i < kLaneVectors; ++i) vectors[i] = source[chunk * kChunkVectors + i * 32 + lane];
  };
  load_weights(factors.first, weights[0]);
  wait();

  float sums[kRows / 16][kEights][4] = {};
  for (int first = factors.first; first < factors.end; first += kAtOnce * factors.stride) {
    uint4 operand[kAtOnce][kEights] = {};
#pragma unroll
    for (int i = 0; i < kAtOnce * kEights; ++i) {
      const int chunk = first + i / kEights * factors.stride;
      if (chunk < factors.end)
        operand[i / kEights][i % kEights] = __ldcg(factors.operand + (chunk * kEights + i % kEights) * 32 + lane);
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const int chunk = first + i * factors.stride;
      if (chunk >= factors.end) break;
      load_weights(chunk + factors.stride, weights[(i + 1) % 2]);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
#pragma unroll
        for (int j = 0; j < kRows / 16 * kEights; ++j) {
          const uint4& values = operand[i][j % kEights];
          add_product<T>(sums[j / kEights][j % kEights], weights[i % 2][j / kEights * 2 + half],
                         half == 0 ? values.x : values.z, half == 0 ? values.y : values.w);
        }
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kRows / 16 * kEights * 4; ++i) {
    const int sixteen = i / 4 / kEights;
    const int eight = i / 4 % kEights;
    scratch[(eight * 8 + lane % 4 * 2 + i % 2) * kSumsPitch + sixteen * 16 + i / 2 % 2 * 8 + lane / 4] =
        sums[sixteen][eight][i % 4];
  }
}

}  // namespace ndrt::detail::rnn::tiled
