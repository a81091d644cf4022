#include "ops/ctc/targets.h"
#include "ops/engine/row_threads.cuh"

namespace ndrt::detail::ctc {
namespace {

constexpr int kSummingThreads = 128;

/// A warp for each sample.
__global__ void padded_spans_kernel(const __grid_constant__ Targets targets, int samples, LabelSpan* spans) {
  const auto sample = static_cast<int>(row_of_thread());
  if (sample >= samples) return;
  Targets::Ends ends = targets.find_ends(sample, threadIdx.x, kWarpSize);
  ends.first_padding = combine_in_lanes(ends.first_padding, [](int a, int b) { return smaller(a, b); });
  ends.last_label = combine_in_lanes(ends.last_label, [](int a, int b) { return larger(a, b); });
  if (threadIdx.x == 0) spans[sample] = targets.span_to_padding(sample, ends);
}

/// One block, with a run of samples for each thread.
__global__ void concatenated_spans_kernel(const __grid_constant__ Targets targets, int samples, LabelSpan* spans) {
  __shared__ std::int64_t sums[kSummingThreads];
  const int share = ceil_div(samples, kSummingThreads);
  const int begin = smaller<int>(threadIdx.x * share, samples);
  const int end = smaller(begin + share, samples);
  sums[threadIdx.x] = targets.sum_lengths(begin, end);
  __syncthreads();
  std::int64_t skipped = 0;
  std::int64_t total = 0;
  for (unsigned thread = 0; thread < kSummingThreads; ++thread) {
    if (thread == threadIdx.x) skipped = total;
    total += sums[thread];
  }
  targets.place(begin, end, skipped, total, spans);
}

}  // namespace

void Targets::find_spans_on_gpu(StreamHandle stream, LabelSpan* spans) {
  if (!needs_spans()) return;
  if (is_concatenated()) {
    launch(concatenated_spans_kernel, {1, kSummingThreads}, stream, *this, samples_, spans);
  } else {
    launch(padded_spans_kernel, shape_for_rows(samples_, kWarpSize), stream, *this, samples_, spans);
  }
  spans_ = spans;
}

}  // namespace ndrt::detail::ctc
