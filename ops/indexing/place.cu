#include <ndrt/runtime/detail/early_launch.cuh>

#include "ops/indexing/place.h"
#include "ops/indexing/words.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 256;
/// What a block fills, unless one slab is larger.
constexpr std::int64_t kBlockBytes = 16 << 10;
/// A slab past either of these is too much for one block.
constexpr std::int64_t kMostSlabBytes = 128 << 10;
constexpr std::int64_t kMostSlabValues = 2048;

/// Each block fills its share of the output's elements, and then writes its share of the values.
struct Shares {
  std::int64_t elements;
  std::int64_t values;
};

template <class Word>
__device__ void fill_with_block(Word* first, Word* end, std::uint64_t bits) {
  constexpr int kVector = 16 / sizeof(Word);
  const int count = static_cast<int>(end - first);
  const int head = smaller(count, static_cast<int>(-reinterpret_cast<std::uintptr_t>(first) % 16 / sizeof(Word)));
  const int vectors = (count - head) / kVector;
  const int thread = threadIdx.x;
  for (int i = thread; i < vectors; i += kThreads) reinterpret_cast<ulonglong2*>(first + head)[i] = {bits, bits};
  if (thread < head) first[thread] = static_cast<Word>(bits);
  if (thread < count - head - vectors * kVector) end[-1 - thread] = static_cast<Word>(bits);
}

template <class Word>
__global__ void __launch_bounds__(kThreads)
    place_kernel(const __grid_constant__ Placing job, Shares shares, Word* out, Word invalid) {
  const auto& [outer, extent, inner] = job.result;
  wait_for_earlier_kernels();
  if (shares.elements > 0) {
    const std::int64_t first = blockIdx.x * shares.elements;
    fill_with_block(out + first, out + smaller(first + shares.elements, outer * extent * inner),
                    job.background_bits);
    __syncthreads();
  }
  const std::int64_t per_slab = job.count * inner;
  const std::int64_t end = smaller((blockIdx.x + 1) * shares.values, outer * per_slab);
  for (std::int64_t i = blockIdx.x * shares.values + threadIdx.x; i < end; i += kThreads) {
    const Word value = job.values == nullptr ? job.placed_bits : static_cast<const Word*>(job.values)[i];
    const std::int64_t position = job.indices[job.run == 1 ? i : i / job.run];
    Word* line = out + (per_slab == 1 ? i : i / per_slab) * extent * inner + (inner == 1 ? 0 : i % inner);
    if (position >= 0) {
      line[position * inner] = value;
    } else {
#pragma unroll 1
      for (std::int64_t k = 0; k < extent; ++k) line[k * inner] = invalid;
    }
  }
}

}  // namespace

void place_on_gpu(const KernelCall& call, const Placing& job) {
  const ArrayView& out = call.output();
  visit_word(out.dtype(), [&]<class Word>(Word) {
    const auto run = [&](std::int64_t blocks, Shares shares) {
      launch_early<place_kernel<Word>>({static_cast<unsigned>(blocks), kThreads}, call.stream(), job, shares,
                                       reinterpret_cast<Word*>(address(out)),
                                       static_cast<Word>(invalid_bits(out.dtype())));
    };
    constexpr std::int64_t kBlockElements = kBlockBytes / sizeof(Word);
    const std::int64_t per_slab = job.count * job.result.inner;
    const bool has_background = job.count < job.result.extent;
    if (has_background && job.slab_size() * std::int64_t{sizeof(Word)} <= kMostSlabBytes &&
        per_slab <= kMostSlabValues) {
      // The values then land in the cache, where on short lines a second kernel would read all of the output back.
      const std::int64_t slabs = larger<std::int64_t>(kBlockElements / job.slab_size(), 1);
      return run(ceil_div(job.result.outer, slabs), {slabs * job.slab_size(), slabs * per_slab});
    }
    if (has_background) run(ceil_div(out.size(), kBlockElements), {kBlockElements, 0});
    run(ceil_div(job.result.outer * per_slab, kThreads), {0, kThreads});
  });
}

}  // namespace ndrt::detail
