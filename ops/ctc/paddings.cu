#include "ops/ctc/paddings.h"
#include "ops/engine/row_threads.cuh"

namespace ndrt::detail::ctc {
namespace {

constexpr int kMostThreads = 1024;

/// Calls `visit(position, is_kept, kept_before)` for each entry, and returns how many are kept, or -1.
template <class Visit>
__device__ int count_kept(const Padding& padding, int sample, const Visit& visit) {
  __shared__ int of_warps[kMostThreads / kWarpSize];
  const unsigned lane = threadIdx.x % kWarpSize;
  const unsigned warp = threadIdx.x / kWarpSize;
  int total = 0;
  bool is_bad = false;
  for (int first = 0; first < padding.extent(); first += blockDim.x) {
    const int position = first + threadIdx.x;
    const Padding::Entry entry =
        position < padding.extent() ? padding.read(sample, position) : Padding::Entry::padded;
    const bool is_kept = entry == Padding::Entry::kept;
    const unsigned kept = __ballot_sync(kWholeWarp, is_kept);
    if (lane == 0) of_warps[warp] = __popc(kept);
    const int count = __syncthreads_count(is_kept);
    const int in_earlier_warps =
        combine_in_lanes(lane < warp ? of_warps[lane] : 0, [](int a, int b) { return a + b; });
    if (position < padding.extent())
      visit(position, is_kept, total + in_earlier_warps + __popc(kept & ((1U << lane) - 1)));
    total += count;
    is_bad |= __syncthreads_or(entry == Padding::Entry::bad) != 0;
  }
  return is_bad ? -1 : total;
}

/// A block for each sample's frames, and one for its label.
__global__ void __launch_bounds__(kMostThreads) paddings_kernel(const __grid_constant__ Paddings paddings) {
  const auto sample = static_cast<int>(blockIdx.x);
  const bool has_frames = blockIdx.y == 0;
  const int length = count_kept(has_frames ? paddings.frames : paddings.labels, sample,
                                [&](int frame, bool is_kept, int kept_before) {
                                  if (has_frames) paddings.place(sample, frame, is_kept, kept_before);
                                });
  if (threadIdx.x == 0) (has_frames ? paddings.data_lengths : paddings.label_lengths)[sample] = length;
}

}  // namespace

void read_paddings_on_gpu(const KernelCall& call) {
  const Paddings paddings(call);
  const int longest = larger(larger(paddings.frames.extent(), paddings.labels.extent()), 1);
  const auto threads = static_cast<unsigned>(round_up(smaller(longest, kMostThreads), kWarpSize));
  launch(paddings_kernel, {dim3(paddings.samples, 2), threads}, call.stream(), paddings);
}

}  // namespace ndrt::detail::ctc
