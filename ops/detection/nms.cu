// The candidates are settled a band at a time, so the workspace is linear in their number. The whole GPU finds a
// band's overlaps, and then one block for each image follows the chain of what suppresses what.

#include "ops/detection/nms.h"
#include "ops/engine/on_gpu.cuh"
#include "ops/engine/prefix_sums.cuh"

namespace ndrt::detail {
namespace {

static_assert(kBitsPerWord == kWarpSize);

/// For one candidate of the band: one word of its overlaps there, and a share of the boxes kept before the band.
template <class Real>
struct FindOverlaps {
  __device__ void operator()(std::int64_t i) const {
    const int words = all.band / kBitsPerWord;
    const std::int64_t image = i / (words * all.band);
    const auto within = static_cast<int>(i - image * words * all.band);
    const int word = within / all.band;
    const int place = within % all.band;
    const std::int64_t first = image * all.count;
    if (start + place >= all.count || all.is_dropped[first + start + place]) return;
    const Candidate<Real> own = all.get(first + start + place);
    const int skipped = word * kBitsPerWord;
    if (skipped <= place) all.overlaps[i] = among(first + start + skipped, place - skipped, own);
    const std::int64_t kept = start == 0 ? 0 : all.kept[image];
    for (std::int64_t other = skipped; other < kept; other += all.band) {
      if (among(first + other, kept - other, own) == 0) continue;
      all.is_dropped[first + start + place] = true;
      return;
    }
  }

  /// A bit for each of the next `count` candidates, or of as many as a word holds.
  __device__ std::uint32_t among(std::int64_t first, std::int64_t count, const Candidate<Real>& own) const {
    const auto bits = static_cast<int>(smaller<std::int64_t>(count, kBitsPerWord));
    std::uint32_t found = 0;
#pragma unroll 4
    for (int bit = 0; bit < bits; ++bit) found |= unsigned{all.get(first + bit).overlaps(own, threshold)} << bit;
    return found;
  }

  Candidates<Real> all;
  std::int64_t start;  ///< The rank of the band's first candidate.
  Real threshold;
};

/// The lanes whose candidates are kept, if `earlier` has those that overlap this one. Each round settles a lane at
/// least, and few chains are longer than three.
__device__ unsigned settle_in_warp(bool is_alive, unsigned earlier) {
  unsigned kept = __ballot_sync(kWholeWarp, is_alive);
  for (int round = 0; round < kWarpSize; ++round) {
    const unsigned next = __ballot_sync(kWholeWarp, is_alive && (earlier & kept) == 0);
    if (next == kept) break;
    kept = next;
  }
  return kept;
}

template <class Real>
__global__ void __launch_bounds__(kBand)
    settle_band_kernel(const __grid_constant__ Candidates<Real> all, std::int64_t start) {
  constexpr int kWords = kBand / kBitsPerWord;
  __shared__ unsigned kept_of_warps[kWords];
  wait_for_earlier_kernels();
  const int words = all.band / kBitsPerWord;
  const int warp = static_cast<int>(threadIdx.x) / kWarpSize;
  const std::int64_t rank = start + threadIdx.x;
  for (std::int64_t image = blockIdx.x; image < all.images; image += gridDim.x) {
    const std::int64_t first = image * all.count;
    bool is_alive = rank < all.count && !all.is_dropped[first + rank];
    const std::uint32_t* own = all.overlaps + image * words * all.band + threadIdx.x;
    unsigned overlaps[kWords];
#pragma unroll
    for (int word = 0; word < kWords; ++word) overlaps[word] = is_alive && word <= warp ? own[word * all.band] : 0;
#pragma unroll
    for (int word = 0; word < kWords; ++word) {
      if (word >= words) break;
      if (word == warp) {
        const unsigned kept = settle_in_warp(is_alive, overlaps[word]);
        if (threadIdx.x % kWarpSize == 0) kept_of_warps[word] = kept;
      }
      __syncthreads();
      is_alive &= (overlaps[word] & kept_of_warps[word]) == 0;
    }
    const std::int64_t earlier = start == 0 ? 0 : all.kept[image];
    const Candidate<Real> candidate = is_alive ? all.get(first + rank) : Candidate<Real>{};
    // Its barriers also part these reads from the writes below.
    const PrefixSum<int> kept = prefix_sum_in_block(int{is_alive});
    if (rank < all.count) all.is_dropped[first + rank] = !is_alive;
    if (is_alive) {
      all.set(first + earlier + kept.before, candidate);
      all.kept_ranks[first + earlier + kept.before] = rank;
    }
    if (threadIdx.x == 0) all.kept[image] = earlier + kept.total;
  }
}

}  // namespace

void scores_on_gpu(const KernelCall& call) { run_scores<OnGpu>(call); }

void suppress_on_gpu(const KernelCall& call) {
  run_suppression<OnGpu>(call, [&]<class Real>(const Candidates<Real>& all, Real threshold) {
    const auto blocks = static_cast<unsigned>(smaller<std::int64_t>(all.images, 1 << 16));
    for (std::int64_t start = 0; start < all.count; start += all.band) {
      OnGpu::for_each(call, all.images * (all.band / kBitsPerWord) * all.band,
                      FindOverlaps<Real>{all, start, threshold});
      launch_early<settle_band_kernel<Real>>({blocks, static_cast<unsigned>(all.band)}, call.stream(), all, start);
    }
  });
}

}  // namespace ndrt::detail
