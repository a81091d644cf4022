#pragma once

// One warp's part of the implicit GEMM. In shared memory, a line of `a` has a chunk of one row's terms, and a line
// of `b` one term of all the tile's filters. A step is two packets of terms.
//
// For each block of kFilterBlock filters, a lane sums one packet of them, in rows that are kLaneRows apart.

#include "ops/convolution/gpu/finish.cuh"
#include "ops/engine/tensor_cores.cuh"

namespace ndrt::detail::fused {

inline constexpr int kChunkPackets = Tile::kChunkBytes / kPacketBytes;
inline constexpr int kRowPitch = kChunkPackets + 1;

/// `Pitch` is that of `b`, in packets.
template <class T, int Rows, int Columns, int Pitch>
struct WarpSums;

/// Without the tensor cores, which would round the factors to TF32.
template <int Rows, int Columns, int Pitch>
struct WarpSums<float, Rows, Columns, Pitch> {
  static constexpr int kLaneRows = 4;
  static constexpr int kOwnRows = Rows / kLaneRows;
  static constexpr int kBlocks = Columns / kFilterBlock;

  // Shared memory serves 16 bytes to each lane in half the time if neighbours read the same ones.
  static __device__ int first_row(int lane) { return lane % 2 + lane / 16 * 2; }
  static __device__ int packet(int lane) { return lane / 2 % 8; }

  __device__ void add(const uint4* a, const uint4* b, int lane, int steps) {
    const auto* terms = reinterpret_cast<const float4*>(a) + first_row(lane) * kRowPitch;
    const auto* weights = reinterpret_cast<const float4*>(b) + packet(lane);
#pragma unroll(kOwnRows* kBlocks > 4 ? 1 : 2)
    for (int step = 0; step < steps; ++step) {
#pragma unroll
      for (int half = 0; half < 2; ++half)
        add_packet(terms + 2 * step + half, weights + (2 * step + half) * 4 * Pitch);
    }
  }

  __device__ void add_packet(const float4* terms, const float4* weights) {
    float values[kOwnRows][4];
#pragma unroll
    for (int i = 0; i < kOwnRows; ++i) {
      const float4 four = terms[i * kLaneRows * kRowPitch];
      values[i][0] = four.x, values[i][1] = four.y, values[i][2] = four.z, values[i][3] = four.w;
    }
#pragma unroll
    for (int k = 0; k < 4; ++k) {
#pragma unroll
      for (int block = 0; block < kBlocks; ++block) {
        const float4 four = weights[k * Pitch + block * 8];
        const float factors[] = {four.x, four.y, four.z, four.w};
#pragma unroll
        for (int i = 0; i < kOwnRows * 4; ++i) sums[block][i / 4][i % 4] += values[i / 4][k] * factors[i % 4];
      }
    }
  }

  float sums[kBlocks][kOwnRows][4] = {};
};

/// Loads four matrices of 8 x 8. Each lane names one of their rows.
template <bool IsTransposed>
__device__ uint4 load_matrices(const uint4* row) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(row));
  uint4 words;
  if constexpr (IsTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "r"(address));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "r"(address));
  }
  return words;
}

/// A lane of the tensor cores sums two columns of every eight. The weights are stored with their filters permuted
/// so that those of a block are one packet.
template <class T, int Rows, int Columns, int Pitch>
  requires kIsHalf<T>
struct WarpSums<T, Rows, Columns, Pitch> {
  static constexpr int kLaneRows = 8;
  static constexpr int kOwnRows = Rows / kLaneRows;
  static constexpr int kBlocks = Columns / kFilterBlock;

  static __device__ int first_row(int lane) { return lane / 4; }
  static __device__ int packet(int lane) { return lane % 4; }

  __device__ void add(const uint4* a, const uint4* b, int lane, int steps) {
    const uint4* terms = a + lane % 16 * kRowPitch + lane / 16;
    const uint4* weights = b + lane % 16 * Pitch + lane / 16;
    if (steps == kChunkPackets / 2) {
#pragma unroll
      for (int step = 0; step < kChunkPackets / 2; ++step) add_step(terms + 2 * step, weights + 16 * step * Pitch);
    } else {
#pragma unroll 1
      for (int step = 0; step < steps; ++step) add_step(terms + 2 * step, weights + 16 * step * Pitch);
    }
  }

  __device__ void add_step(const uint4* terms, const uint4* weights) {
    uint4 values[Rows / 16];
    uint4 factors[Columns / 16];
#pragma unroll
    for (int i = 0; i < Rows / 16; ++i) values[i] = load_matrices<false>(terms + i * 16 * kRowPitch);
#pragma unroll
    for (int j = 0; j < Columns / 16; ++j) factors[j] = load_matrices<true>(weights + 2 * j);
#pragma unroll
    for (int j = 0; j < Columns / 8; ++j) {
      const uint4& both = factors[j / 2];
#pragma unroll
      for (int i = 0; i < Rows / 16; ++i) {
        float* const upper = sums[j / 4][2 * i] + j % 4 * 2;
        float* const lower = sums[j / 4][2 * i + 1] + j % 4 * 2;
        float four[] = {upper[0], upper[1], lower[0], lower[1]};
        add_product<T>(four, values[i], j % 2 == 0 ? both.x : both.z, j % 2 == 0 ? both.y : both.w);
        upper[0] = four[0], upper[1] = four[1], lower[0] = four[2], lower[1] = four[3];
      }
    }
  }

  float sums[kBlocks][kOwnRows][8] = {};
};

}  // namespace ndrt::detail::fused
