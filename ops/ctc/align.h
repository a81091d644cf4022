#pragma once

// The best path of one sample, by Viterbi's method, written once for a thread of the CPU and a block of the GPU.
// Positions are those of the loss. Scores are float64 sums of the data less each frame's shift: the rest of its
// normaliser is the same on every path.

#include "ops/ctc/problem.h"
#include "ops/engine/workspace.h"

#if defined(__CUDACC__) || defined(__clang__)
#define NDRT_INDEPENDENT_ITERATIONS
#else
#define NDRT_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

namespace ndrt::detail::ctc {

/// A position has two back-pointers of two bits for each frame, and this many frames make a word.
inline constexpr int kFramesPerWord = 8;

/// One sample's states. The GPU keeps them in shared memory if they fit.
struct Trellis {
  /// For `width` positions.
  static NDRT_INLINE std::int64_t doubles_for(int width) { return 5 * std::int64_t{width} + 3; }

  NDRT_INLINE Trellis(double* memory, int width)
      : emitted(memory),
        blanks(emitted + width),
        labels(blanks + width + 1),
        other_labels(labels + width + 1),
        pointers(reinterpret_cast<std::uint32_t*>(other_labels + width)),
        classes(reinterpret_cast<int*>(pointers + width + 1)) {}

  double* emitted;
  double* blanks;
  double* labels;  ///< The current and the next frame's. Both have an entry at index -1.
  double* other_labels;
  std::uint32_t* pointers;
  int* classes;  ///< Has an entry at index -1 too.
};

template <class Real>
struct AlignBuffers {
  AlignBuffers(Workspace& workspace, const Sizes& sizes)
      : width(sizes.max_length + 1),
        words(ceil_div(sizes.frames, kFramesPerWord)),
        spans(workspace.take<LabelSpan>(sizes.samples)),
        normalisers(workspace.take<Normaliser<Real>>(sizes.samples, sizes.frames)),
        trellises(workspace.take<double>(sizes.samples, Trellis::doubles_for(width))),
        pointers(workspace.take<std::uint32_t>(sizes.samples, words, width)) {}

  int width;
  int words;
  LabelSpan* spans;
  Normaliser<Real>* normalisers;
  double* trellises;
  std::uint32_t* pointers;
};

template <class Real>
class Aligner {
 public:
  Aligner(const KernelCall& call, Workspace workspace)
      : sizes(call),
        input_rule(call.options<Attributes>().log_probs, sizes.frames),
        data(call.input(kData)),
        buffers(workspace, sizes),
        targets(call),
        paths_(call.output(0).data<std::int64_t>()),
        frame_scores_(call.output(1).data<Real>()),
        spans_(call.output(2).data<std::int64_t>()),
        label_scores_(call.output(3).data<Real>()),
        scores_(call.output(4).data<Real>()) {}

  NDRT_INLINE Normaliser<Real>& normaliser(std::int64_t sample, std::int64_t frame) const {
    return buffers.normalisers[sample * sizes.frames + frame];
  }

  NDRT_INLINE double* trellis_memory(int sample) const {
    return buffers.trellises + sample * Trellis::doubles_for(buffers.width);
  }

  /// `team` has `first` and `step`, by which its members share a loop, `sync()`, and `all(bool)`, which syncs too.
  template <class Team>
  NDRT_INLINE void align(const Team& team, int sample, Trellis trellis) const {
    const int frames = targets.frames(sample);
    const LabelSpan span = targets.span(sample);
    bool is_valid = frames >= 0 && span.length >= 0;
    for (int i = team.first(); i <= span.length; i += team.step()) {
      trellis.classes[i] = i < span.length ? targets.label(span, i) : targets.blank();
      is_valid &= trellis.classes[i] >= 0;
    }
    if (!team.all(is_valid)) {
      if (team.first() == 0) targets.check(sample);
      return write_no_path(team, sample, 0, math::kNaN<Real>, math::kNaN<Real>);
    }
    bool is_number = true;
    for (int frame = team.first(); frame < frames; frame += team.step())
      is_number &= !std::isnan(normaliser(sample, frame).scale);
    if (!team.all(is_number)) return write_no_path(team, sample, -1, math::kNaN<Real>, math::kNaN<Real>);

    write_no_path(team, sample, -1, 0, -math::kInfinity<Real>);
    walk(team, sample, frames, span.length, trellis);
    const double in_blank = trellis.blanks[span.length];
    const double in_label = trellis.labels[span.length - 1];
    if (larger(in_blank, in_label) == kNever) return;
    if (team.first() == 0) trace_back(sample, frames, span.length, in_label >= in_blank, trellis.classes);
    team.sync();
    write_scores(team, sample, frames, span.length);
  }

  Sizes sizes;
  InputRule<Real> input_rule;
  Frames<Real> data;
  AlignBuffers<Real> buffers;
  Targets targets;

 private:
  static constexpr double kNever = -math::kInfinity<double>;
  // Where a state was reached from. A blank has only the first and the last.
  enum Source : std::uint32_t { kItself, kBlank, kLabelBefore };

  NDRT_INLINE static double score_of(Real value, double shift) {
    return (value > frame_rule<Real>().floor ? value : -math::kInfinity<Real>)-shift;
  }

  NDRT_INLINE std::uint32_t* pointers_at(std::int64_t sample, int frame) const {
    return buffers.pointers + (sample * buffers.words + frame / kFramesPerWord) * buffers.width;
  }

  template <class Team>
  NDRT_INLINE void write_no_path(const Team& team, std::int64_t sample, int integer, Real real, Real score) const {
    for (int frame = team.first(); frame < sizes.frames; frame += team.step()) {
      paths_[sample * sizes.frames + frame] = integer;
      frame_scores_[sample * sizes.frames + frame] = real;
    }
    for (int i = team.first(); i < sizes.max_length; i += team.step()) {
      spans_[2 * (sample * sizes.max_length + i)] = spans_[2 * (sample * sizes.max_length + i) + 1] = integer;
      label_scores_[sample * sizes.max_length + i] = real;
    }
    if (team.first() == 0) scores_[sample] = score;
  }

  /// Leaves the last frame's label states in `trellis.labels`. A tie goes to the state that moves least.
  template <class Team>
  NDRT_INLINE void walk(const Team& team, int sample, int frames, int length, Trellis& trellis) const {
    for (int i = team.first(); i <= length; i += team.step()) {
      trellis.blanks[i] = i == 0 ? 0 : kNever;
      trellis.labels[i - 1] = trellis.other_labels[i - 1] = kNever;
      trellis.pointers[i] = 0;
    }
    if (team.first() == 0) {
      trellis.labels[length] = kNever;
      trellis.classes[-1] = -1;
    }
    team.sync();
    for (int frame = 0; frame < frames; ++frame) {
      const Trellis now = trellis;
      const double highest = normaliser(sample, frame).shift;
      const double blank_emitted = score_of(data.get(frame, sample, targets.blank()), highest);
      data.with_row(frame, sample, [&](const auto* row) {
        for (int i = team.first(); i <= length; i += team.step())
          now.emitted[i] = score_of(row[now.classes[i] * data.stride()], highest);
      });
      const int shift = 4 * (frame % kFramesPerWord);
      const std::uint32_t kept = shift == 0 ? 0 : ~0U;
      NDRT_INDEPENDENT_ITERATIONS
      for (int i = team.first(); i <= length; i += team.step()) {
        const double blank = now.blanks[i];
        const double label = now.labels[i];
        const double before = now.labels[i - 1];
        const bool skips = (now.classes[i] != now.classes[i - 1]) & (before > larger(label, blank));
        const std::uint32_t of_label = skips ? kLabelBefore : blank > label ? kBlank : kItself;
        const std::uint32_t of_blank = before > blank ? kLabelBefore : kItself;
        now.blanks[i] = larger(blank, before) + blank_emitted;
        now.other_labels[i] = math::select(skips, before, larger(label, blank)) + now.emitted[i];
        now.pointers[i] = (now.pointers[i] & kept) | (of_blank << 2 | of_label) << shift;
      }
      if (frame % kFramesPerWord == kFramesPerWord - 1 || frame == frames - 1) {
        std::uint32_t* stored = pointers_at(sample, frame);
        for (int i = team.first(); i <= length; i += team.step()) stored[i] = now.pointers[i];
      }
      trellis.labels = now.other_labels;
      trellis.other_labels = now.labels;
      team.sync();
    }
  }

  NDRT_INLINE void trace_back(std::int64_t sample, int frames, int length, bool in_label,
                              const int* classes) const {
    std::int64_t* path = paths_ + sample * sizes.frames;
    std::int64_t* spans = spans_ + 2 * sample * sizes.max_length;
    std::int64_t position = in_label ? length - 1 : length;
    Source source = kLabelBefore;
    for (int frame = frames - 1; frame >= 0; --frame) {
      path[frame] = in_label ? classes[position] : targets.blank();
      if (in_label && source != kItself) spans[2 * position + 1] = frame + 1;
      const std::uint32_t both = pointers_at(sample, frame)[position] >> (4 * (frame % kFramesPerWord));
      source = static_cast<Source>((in_label ? both : both >> 2) & 3);
      if (source == kItself) continue;
      if (in_label) spans[2 * position] = frame;
      in_label = source == kLabelBefore;
      position -= in_label ? 1 : 0;
    }
  }

  template <class Team>
  NDRT_INLINE void write_scores(const Team& team, std::int64_t sample, int frames, int length) const {
    Real* frame_scores = frame_scores_ + sample * sizes.frames;
    for (int frame = team.first(); frame < frames; frame += team.step()) {
      const Normaliser<Real> own = normaliser(sample, frame);
      const Real value = data.get(frame, sample, static_cast<int>(paths_[sample * sizes.frames + frame]));
      frame_scores[frame] = (value - own.shift) + std::log(own.scale);
    }
    team.sync();
    for (int i = team.first(); i < length; i += team.step()) {
      const std::int64_t* span = spans_ + 2 * (sample * sizes.max_length + i);
      double sum = 0;
      for (std::int64_t frame = span[0]; frame < span[1]; ++frame) sum += std::exp(frame_scores[frame]);
      label_scores_[sample * sizes.max_length + i] =
          static_cast<Real>(sum / static_cast<double>(span[1] - span[0]));
    }
    if (team.first() != 0) return;
    double sum = 0;
    for (int frame = 0; frame < frames; ++frame) sum += frame_scores[frame];
    scores_[sample] = static_cast<Real>(sum);
  }

  std::int64_t* paths_;
  Real* frame_scores_;
  std::int64_t* spans_;
  Real* label_scores_;
  Real* scores_;
};

void align_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail::ctc
