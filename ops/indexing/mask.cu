#include <ndrt/runtime/detail/map_gpu.cuh>

#include "ops/engine/prefix_sums.cuh"
#include "ops/indexing/mask.h"
#include "runtime/internal/copy.h"

namespace ndrt::detail {
namespace {

using Kind = MaskedMove::Kind;

/// A thread has 32 bits of a tile.
constexpr int kThreads = MaskChunks::kTile / 32;

__device__ unsigned pack_bytes(unsigned bytes) { return (__vcmpne4(bytes, 0) & 0x08040201) * 0x01010101 >> 24; }

__global__ void __launch_bounds__(kThreads)
    pack_mask_kernel(MaskChunks chunks, const std::uint8_t* __restrict__ mask, unsigned* __restrict__ bits,
                     std::int64_t* counts) {
  wait_for_earlier_kernels();
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(mask) % sizeof(uint4) == 0;
  const std::int64_t end = smaller(64 * chunks.words(), (blockIdx.x + 1) * chunks.length);
  unsigned count = 0;
  for (std::int64_t first = blockIdx.x * chunks.length + 32 * threadIdx.x; first < end;
       first += MaskChunks::kTile) {
    unsigned word = 0;
    if (is_aligned && first + 32 <= chunks.size) {
      const auto* vectors = reinterpret_cast<const uint4*>(mask + first);
      for (const uint4 bytes : {vectors[1], vectors[0]}) {
        for (const unsigned four : {bytes.w, bytes.z, bytes.y, bytes.x}) word = word << 4 | pack_bytes(four);
      }
    } else {
      for (int i = 0; i < smaller<std::int64_t>(32, chunks.size - first); ++i)
        word |= (mask[first + i] != 0 ? 1U : 0U) << i;
    }
    bits[first / 32] = word;
    count += __popc(word);
  }
  count = prefix_sum_in_block(count).total;
  if (threadIdx.x == 0) counts[blockIdx.x] = count;
}

template <class Word>
__global__ void __launch_bounds__(kThreads) move_masked_kernel(const __grid_constant__ MaskedMove move) {
  constexpr int kBatch = 8;
  wait_for_earlier_kernels();
  std::int64_t earlier = 0;
  for (unsigned chunk = threadIdx.x; chunk < blockIdx.x; chunk += kThreads) earlier += move.counts[chunk];
  earlier = prefix_sum_in_block(earlier).total;
  const bool reads_whole = move.kind == Kind::list || move.kind == Kind::select;
  const unsigned lane = threadIdx.x % kWarpSize;
  const std::int64_t end = smaller(move.chunks.size, (blockIdx.x + 1) * move.chunks.length);
  for (std::int64_t tile = blockIdx.x * move.chunks.length; tile < end; tile += MaskChunks::kTile) {
    const unsigned own =
        tile + 32 * threadIdx.x < end ? reinterpret_cast<const unsigned*>(move.bits)[tile / 32 + threadIdx.x] : 0;
    const PrefixSum<unsigned> sums = prefix_sum_in_block<unsigned>(__popc(own));
    Word* const selected = static_cast<Word*>(move.selected) + earlier;
    earlier += sums.total;
    // The warp goes through its lanes' words together, so that it reads and writes neighbours.
    const std::int64_t first = tile + 32 * (threadIdx.x - lane) + lane;
    const auto left = static_cast<int>(smaller<std::int64_t>(end - first, MaskChunks::kTile));
    Word* const whole = static_cast<Word*>(move.whole) + (move.kind == Kind::list ? 0 : first);
#pragma unroll 1
    for (int batch = 0; batch < kWarpSize; batch += kBatch) {
      Word values[kBatch] = {};
      int ranks[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const unsigned word = __shfl_sync(kWholeWarp, own, batch + i);
        const unsigned rank = __shfl_sync(kWholeWarp, sums.before, batch + i) + count_lanes_before(word);
        const int place = 32 * (batch + i);
        ranks[i] = (word >> lane & 1) != 0 ? static_cast<int>(rank) : -1;
        if (sizeof(Word) == 8 && move.kind == Kind::list) {
          values[i] = static_cast<Word>(first + place);
        } else if (ranks[i] >= 0) {
          values[i] = *(reads_whole ? whole + place : selected + rank);
        }
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int place = 32 * (batch + i);
        if (ranks[i] >= 0 || (move.kind == Kind::expand && place < left))
          *(reads_whole ? selected + ranks[i] : whole + place) = values[i];
      }
    }
  }
}

/// Whole vectors are written back, since the GPU's memory is slower to write part of a sector.
template <class Word>
struct Overwrite {
  Word value;

  __device__ Word operator()(Word old, bool is_selected) const { return is_selected ? value : old; }
};

}  // namespace

void pack_mask_on_gpu(const KernelCall& call) {
  const MaskChunks chunks(call.input(0).size());
  launch_early<pack_mask_kernel>({static_cast<unsigned>(chunks.count), kThreads}, call.stream(), chunks,
                                 reinterpret_cast<const std::uint8_t*>(address(call.input(0))),
                                 reinterpret_cast<unsigned*>(address(call.output(0))),
                                 call.output(1).data<std::int64_t>());
}

void move_masked_on_gpu(StreamHandle stream, const MaskedMove& move) {
  visit_word(move.dtype, [&]<class Word>(Word) {
    launch_early<move_masked_kernel<Word>>({static_cast<unsigned>(move.chunks.count), kThreads}, stream, move);
  });
}

void fill_where_on_gpu(const KernelCall& call, std::uint64_t bits) {
  visit_word(call.input(0).dtype(), [&]<class Word>(Word) {
    const ArrayView words = ArrayImpl::retyped(call.input(0), dtype_of<Word>);
    map_on_gpu<Word, Word, bool>(call.stream(), Overwrite<Word>{static_cast<Word>(bits)}, words, words,
                                 call.input(1));
  });
}

}  // namespace ndrt::detail
