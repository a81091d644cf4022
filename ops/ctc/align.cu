// Alignment on the GPU. A block walks a sample's segments. A sweep is a launch, whose blocks each begin a sweep's
// frames below their own positions, and so need no other block.

#include "ops/ctc/align.h"
#include "ops/ctc/softmax_row_gpu.cuh"

namespace ndrt::detail::ctc {
namespace {

constexpr int kMostRowThreads = 1024;
constexpr int kLeastThreads = 128;
constexpr int kMostThreads = 512;
constexpr int kPositionsPerThread = 4;
constexpr int kStripWidth = kMostThreads * kPositionsPerThread - kGpuSweeps.frames;

template <class T, class Real = Compute<T>>
__global__ void __launch_bounds__(kMostRowThreads)
    normaliser_kernel(const __grid_constant__ Aligner<Real> aligner) {
  const std::int64_t frame = row_of_thread() / aligner.sizes.samples;
  const auto sample = static_cast<int>(row_of_thread() % aligner.sizes.samples);
  if (frame >= aligner.targets.frames(sample)) return;
  SoftmaxRow<T, RowPart<8, 1, true>> row(aligner.data.template row<T>(frame, sample), aligner.data.stride(),
                                         aligner.sizes.classes);
  const Normaliser<Real> normaliser = aligner.input_rule(row.normalise(frame_rule<Real>()));
  if (threadIdx.x == 0) aligner.normaliser(sample, frame) = normaliser;
}

/// What all positions need of a frame.
struct FrameHead {
  double shift;
  double blank;
  double wildcard;
};

/// Each has two halves, so that one can be written while slower threads read the other.
struct Exchange {
  FrameHead heads[2][kFramesPerWord];
  double entering[2][kFramesPerWord];  ///< The label before the block's first.
  double labels[2][kMostThreads];      ///< Each thread's last.
};

/// A thread's positions, in registers.
template <class Real>
class OwnPositions {
 public:
  /// The block's positions begin at `first`.
  __device__ OwnPositions(const Aligner<Real>& aligner, const Patch& patch, int first)
      : position(first + threadIdx.x * kPositionsPerThread), aligner_(aligner), patch_(patch), first_(first) {
    const StateRow start = aligner.row(patch.sample, patch.begin);
    const int* classes = aligner.classes(patch.sample);
#pragma unroll
    for (int i = 0; i < kPositionsPerThread; ++i) {
      const int nearest = smaller(position + i, patch.highest);
      states[i] = start[position + i];
      classes_[i] = classes[nearest];
      may_skip_[i] = classes_[i] != classes[larger(nearest - 1, 0)];
    }
  }

  /// Takes the patch's frames. Only a segment can be wider than a block, which then takes it in parts.
  template <bool IsSegment>
  __device__ void walk(Exchange& exchange) {
    const int origin = patch_.first(patch_.begin);
    const bool is_fed = IsSegment && first_ > origin;
    const bool feeds =
        IsSegment && threadIdx.x == blockDim.x - 1 && position + kPositionsPerThread <= patch_.highest;
    double* border = aligner_.buffers.borders + std::int64_t{patch_.sample} * aligner_.buffers.segment_frames;
    for (int frame = patch_.begin, half = 0; frame < patch_.end; frame += kFramesPerWord, half ^= 1) {
      const int count = smaller(kFramesPerWord, patch_.end - frame);
      const bool is_wanted = position <= patch_.highest && position + kPositionsPerThread > patch_.first(frame);
      Real values[kFramesPerWord][kPositionsPerThread] = {};
      if (is_wanted) load(frame, count, values);
      if (const int own = blockDim.x - 1 - threadIdx.x; own < count) {
        exchange.heads[half][own] = head_of(frame + own);
        exchange.entering[half][own] = is_fed ? border[frame + own - patch_.begin] : kNever;
      }
      std::uint32_t pointers[kPositionsPerThread] = {};
#pragma unroll
      for (int step = 0; step < kFramesPerWord; ++step) {
        if (step == count) break;
        exchange.labels[step % 2][threadIdx.x] = states[kPositionsPerThread - 1].label;
        __syncthreads();
        if (feeds) border[frame + step - patch_.begin] = states[kPositionsPerThread - 1].label;
        if (!is_wanted) continue;
        const FrameHead head = exchange.heads[half][step];
        double before =
            threadIdx.x == 0 ? exchange.entering[half][step] : exchange.labels[step % 2][threadIdx.x - 1];
#pragma unroll
        for (int i = 0; i < kPositionsPerThread; ++i) {
          const double emitted =
              classes_[i] == aligner_.wildcard ? head.wildcard : aligner_.score_of(values[step][i], head.shift);
          const double label = states[i].label;
          pointers[i] |= states[i].advance(before, may_skip_[i], head.blank, emitted) << 4 * step;
          before = label;
        }
      }
      const bool stores = IsSegment && is_wanted;
#pragma unroll
      for (int i = 0; i < kPositionsPerThread; ++i) {
        if (stores && position + i <= patch_.highest)
          aligner_.pointers(patch_, frame)[position + i - origin] = pointers[i];
      }
    }
  }

  int position;  ///< The first.
  States states[kPositionsPerThread];

 private:
  /// A word's frames at once, so that the loads overlap.
  __device__ void load(int frame, int count, Real (&values)[kFramesPerWord][kPositionsPerThread]) const {
    const Frames<Real>& data = aligner_.data;
    data.with_row(frame, patch_.sample, [&](const auto* row) {
#pragma unroll
      for (int i = 0; i < kPositionsPerThread; ++i) {
        const auto* column = row + smaller(classes_[i], aligner_.sizes.classes - 1) * data.stride();
#pragma unroll
        for (int step = 0; step < kFramesPerWord; ++step)
          values[step][i] = column[smaller(step, count - 1) * aligner_.frame_stride];
      }
    });
  }

  __device__ FrameHead head_of(int frame) const {
    const Normaliser<Real> normaliser = aligner_.normaliser(patch_.sample, frame);
    return {normaliser.shift,
            aligner_.score_of(aligner_.data.get(frame, patch_.sample, aligner_.targets.blank()), normaliser.shift),
            aligner_.wildcard < 0 ? kNever : aligner_.wildcard_score(normaliser)};
  }

  const Aligner<Real>& aligner_;
  Patch patch_;
  int first_;
  int classes_[kPositionsPerThread];
  bool may_skip_[kPositionsPerThread];
};

/// The Team of a block.
template <class Real>
struct WholeBlock {
  __device__ int first() const { return threadIdx.x; }
  __device__ int step() const { return blockDim.x; }
  __device__ void sync() const { __syncthreads(); }
  __device__ bool all(bool condition) const { return __syncthreads_and(condition); }

  /// A walk comes between any two calls.
  __device__ int from_first(int value) const {
    __shared__ int shared;
    if (threadIdx.x == 0) shared = value;
    __syncthreads();
    return shared;
  }

  __device__ States walk(const Patch& segment) const {
    __shared__ Exchange exchange;
    __shared__ States ends;
    for (int first = segment.first(segment.begin); first <= segment.highest;
         first += blockDim.x * kPositionsPerThread) {
      OwnPositions<Real> own(aligner, segment, first);
      own.template walk<true>(exchange);
#pragma unroll
      for (int i = 0; i < kPositionsPerThread; ++i) {
        if (own.position + i == segment.highest) ends.blank = own.states[i].blank;
        if (own.position + i == segment.highest - 1) ends.label = own.states[i].label;
      }
      __syncthreads();
    }
    return {ends.blank, segment.highest > 0 ? ends.label : kNever};
  }

  const Aligner<Real>& aligner;
};

template <class Real>
__global__ void __launch_bounds__(kMostThreads)
    align_kernel(const __grid_constant__ Aligner<Real> aligner, bool prepares, bool finishes) {
  const WholeBlock<Real> block{aligner};
  if (prepares) aligner.prepare(block, blockIdx.x);
  if (finishes) aligner.finish(block, blockIdx.x);
}

template <class Real>
__global__ void __launch_bounds__(kMostThreads)
    align_sweep_kernel(const __grid_constant__ Aligner<Real> aligner, int begin, unsigned strips) {
  __shared__ Exchange exchange;
  Patch strip = aligner.sweep(blockIdx.x / strips, begin);
  const int skipped = blockIdx.x % strips * kStripWidth;
  if (skipped > strip.highest - strip.lowest) return;
  strip.lowest += skipped;
  strip.highest = smaller(strip.highest, strip.lowest + kStripWidth - 1);
  OwnPositions<Real> own(aligner, strip, strip.first(begin));
  own.template walk<false>(exchange);
  States* row = aligner.row(strip.sample, strip.end).states;
#pragma unroll
  for (int i = 0; i < kPositionsPerThread; ++i) {
    if (own.position + i >= strip.lowest && own.position + i <= strip.highest)
      row[own.position + i] = own.states[i];
  }
}

template <class Real>
void align(const Aligner<Real>& aligner, StreamHandle stream) {
  const AlignBuffers<Real>& buffers = aligner.buffers;
  const unsigned samples = aligner.sizes.samples;
  const int threads = round_up(ceil_div(buffers.segment_width, kPositionsPerThread), kWarpSize);
  const LaunchShape shape{samples, static_cast<unsigned>(larger(kLeastThreads, smaller(threads, kMostThreads)))};
  launch(align_kernel<Real>, shape, stream, aligner, true, buffers.checkpoints == 0);
  if (buffers.checkpoints == 0) return;
  const unsigned strips = ceil_div(buffers.width, kStripWidth);
  for (int begin = 0; begin < aligner.last_checkpoint(aligner.sizes.frames); begin += buffers.sweep_frames)
    launch(align_sweep_kernel<Real>, {samples * strips, kMostThreads}, stream, aligner, begin, strips);
  launch(align_kernel<Real>, shape, stream, aligner, false, true);
}

}  // namespace

void align_on_gpu(const KernelCall& call) {
  visit_stored(call.input(kData).dtype(), [&]<class T>(T) {
    Aligner<Compute<T>> aligner(call, Workspace(call.workspace()), kGpuSweeps);
    const Sizes& sizes = aligner.sizes;
    aligner.targets.find_spans_on_gpu(call.stream(), aligner.buffers.spans);
    launch(normaliser_kernel<T>,
           shape_for_rows(std::int64_t{sizes.frames} * sizes.samples, ceil_div(sizes.classes, 8)), call.stream(),
           aligner);
    align(aligner, call.stream());
  });
}

}  // namespace ndrt::detail::ctc
