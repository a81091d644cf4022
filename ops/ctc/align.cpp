#include "ops/ctc/align.h"

#include <atomic>

#include "ops/core/families.h"
#include "ops/ctc/softmax_row_cpu.h"
#include "ops/internal/promotion.h"

namespace ndrt {
namespace detail::ctc {
namespace {

struct OneThread {
  static constexpr int first() { return 0; }
  static constexpr int step() { return 1; }
  static void sync() {}
  static bool all(bool condition) { return condition; }
};

template <class Real>
void find_normalisers(const Aligner<Real>& aligner, int sample, Real* row) {
  for (int frame = 0, frames = aligner.targets.frames(sample); frame < frames; ++frame) {
    aligner.data.with_row(frame, sample, [&](const auto* logits) {
      copy_row(logits, aligner.data.stride(), row, aligner.sizes.classes);
    });
    aligner.normaliser(sample, frame) =
        aligner.input_rule(weigh_row(frame_rule<Real>(), row, aligner.sizes.classes));
  }
}

void align_on_cpu(const KernelCall& call) {
  visit_real(call.input(kData).dtype(), [&]<class Real>(Real) {
    Aligner<Real> aligner(call, Workspace(call.workspace()));
    const Sizes& sizes = aligner.sizes;
    aligner.targets.find_spans_on_cpu(aligner.buffers.spans);
    std::atomic<int> next_sample = 0;
    const std::int64_t grain = grain_for(sizes.frames * (sizes.classes + 4 * std::int64_t{sizes.max_length}));
    parallel_for(sizes.samples, grain, [&](std::int64_t, std::int64_t) {
      std::vector<Real> row(round_up(sizes.classes, kRowLanes));
      for (int sample = next_sample++; sample < sizes.samples; sample = next_sample++) {
        vectorized([&] {
          find_normalisers(aligner, sample, row.data());
          aligner.align(OneThread(), sample, Trellis(aligner.trellis_memory(sample), aligner.buffers.width));
        });
      }
    });
  });
}

void infer_alignment(Inference& call) {
  infer_targets(call);
  const Sizes sizes(call);
  const DType real = widened(call.input(kData).dtype());
  call.output({sizes.samples, sizes.frames}, DType::int64);
  call.output({sizes.samples, sizes.frames}, real);
  call.output({sizes.samples, sizes.max_length, 2}, DType::int64);
  call.output({sizes.samples, sizes.max_length}, real);
  call.output({sizes.samples}, real);
  call.workspace(
      visit_real(real, [&]<class Real>(Real) { return Workspace::bytes_for<AlignBuffers<Real>>(sizes); }));
}

constexpr OpDef kAlign = with_labels({
    .name = "ctc_align",
    .doc = "The likeliest path that spells each label. It gives each frame's class and log-probability, each "
           "label's span of frames and mean probability, and the path's log-probability.",
    .infer = infer_alignment,
    .cpu = align_on_cpu,
    .gpu = NDRT_IF_CUDA(align_on_gpu),
    .constant = true,
    .dense_outputs = true,
    .several_outputs = true,
});

}  // namespace
}  // namespace detail::ctc

namespace detail {
OpList ctc_align_ops() { return {&ctc::kAlign}; }
}  // namespace detail

CtcAlignment ctc_align(const NDArray& data, const NDArray& labels, const CtcOptions& options) {
  const std::vector<NDArray> results = detail::ctc::call_with_labels(detail::ctc::kAlign, data, labels, options);
  return {results[0], results[1], results[2], results[3], results[4]};
}

}  // namespace ndrt
