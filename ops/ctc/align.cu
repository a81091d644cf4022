#include "ops/ctc/align.h"
#include "ops/ctc/softmax_row_gpu.cuh"

namespace ndrt::detail::ctc {
namespace {

constexpr int kMostThreads = 1024;
constexpr std::int64_t kMostSharedBytes = 48 << 10;

struct WholeBlock {
  __device__ int first() const { return threadIdx.x; }
  __device__ int step() const { return blockDim.x; }
  __device__ void sync() const { __syncthreads(); }
  __device__ bool all(bool condition) const { return __syncthreads_and(condition); }
};

template <class T, class Real = Compute<T>>
__global__ void __launch_bounds__(kMostThreads) normaliser_kernel(const __grid_constant__ Aligner<Real> aligner) {
  const std::int64_t frame = row_of_thread() / aligner.sizes.samples;
  const auto sample = static_cast<int>(row_of_thread() % aligner.sizes.samples);
  if (frame >= aligner.targets.frames(sample)) return;
  SoftmaxRow<T, RowPart<8, 1, true>> row(aligner.data.template row<T>(frame, sample), aligner.data.stride(),
                                         aligner.sizes.classes);
  const Normaliser<Real> normaliser = aligner.input_rule(row.normalise(frame_rule<Real>()));
  if (threadIdx.x == 0) aligner.normaliser(sample, frame) = normaliser;
}

template <class Real>
__global__ void __launch_bounds__(kMostThreads)
    align_kernel(const __grid_constant__ Aligner<Real> aligner, bool in_shared) {
  extern __shared__ double shared_trellis[];
  const int sample = blockIdx.x;
  aligner.align(WholeBlock(), sample,
                Trellis(in_shared ? shared_trellis : aligner.trellis_memory(sample), aligner.buffers.width));
}

}  // namespace

void align_on_gpu(const KernelCall& call) {
  visit_stored(call.input(kData).dtype(), [&]<class T>(T) {
    Aligner<Compute<T>> aligner(call, Workspace(call.workspace()));
    const Sizes& sizes = aligner.sizes;
    aligner.targets.find_spans_on_gpu(call.stream(), aligner.buffers.spans);
    launch(normaliser_kernel<T>,
           shape_for_rows(std::int64_t{sizes.frames} * sizes.samples, ceil_div(sizes.classes, 8)), call.stream(),
           aligner);
    const std::int64_t bytes = Trellis::doubles_for(aligner.buffers.width) * std::int64_t{sizeof(double)};
    const bool in_shared = bytes <= kMostSharedBytes;
    const unsigned threads = smaller(round_up(aligner.buffers.width, kWarpSize), kMostThreads);
    launch(align_kernel<Compute<T>>,
           {static_cast<unsigned>(sizes.samples), threads, in_shared ? static_cast<std::size_t>(bytes) : 0},
           call.stream(), aligner, in_shared);
  });
}

}  // namespace ndrt::detail::ctc
