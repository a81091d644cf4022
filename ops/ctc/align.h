#pragma once

// The best path of one sample, by Viterbi's method: what the CPU and the GPU share.
//
// Positions are those of the loss. Scores are float64 sums of the data less each frame's shift: the rest of its
// normaliser is the same on every path. Time t is the moment after t frames.
//
// A long label's back-pointers would not fit in memory. So sweeps first go through the frames without them, and
// keep the scores at checkpoints. Then the segments between checkpoints are walked again, from the last to the
// first. A path moves at most one position in a frame, so a segment of K frames needs only the K positions below
// the one where the path leaves it. Every score is made by the same additions either way, so ties fall alike.

#include "ops/ctc/problem.h"
#include "ops/engine/workspace.h"

namespace ndrt::detail::ctc {

inline constexpr double kNever = -math::kInfinity<double>;
/// A position has two back-pointers of two bits for each frame, and this many frames make a word.
inline constexpr int kFramesPerWord = 8;

/// Where a state was reached from. A blank has only the first and the last.
enum Source : std::uint32_t { kItself, kBlank, kLabelBefore };

/// The scores of a position's two states.
struct alignas(16) States {
  /// Takes a frame, and returns the back-pointers. A tie goes to the state that moves least.
  NDRT_INLINE std::uint32_t advance(double label_before, bool may_skip, double blank_emitted, double emitted) {
    const bool skips = may_skip & (label_before > larger(label, blank));
    const std::uint32_t of_label = skips ? kLabelBefore : blank > label ? kBlank : kItself;
    const std::uint32_t of_blank = label_before > blank ? kLabelBefore : kItself;
    label = math::select(skips, label_before, larger(label, blank)) + emitted;
    blank = larger(blank, label_before) + blank_emitted;
    return of_blank << 2 | of_label;
  }

  double blank;
  double label;
};

/// A sample's extents.
struct Lattice {
  // The band of positions that can be reached at a time, and from which the end can be.
  NDRT_INLINE int lowest(int time) const { return larger(0, length - 1 - (frames - time)); }
  NDRT_INLINE int highest(int time) const { return smaller(length, time); }

  int frames;  ///< -1 for a sample with a bad value.
  int length;
};

/// Frames from `begin` to before `end`, after which the positions from `lowest` to `highest` are wanted.
struct Patch {
  /// The lowest position that they depend on.
  NDRT_INLINE int first(int time) const { return larger(0, lowest - (end - time)); }

  int sample;
  int begin;
  int end;
  int lowest;
  int highest;
};

/// How a device cuts up the work.
struct SweepRule {
  int frames;       ///< Of one sweep.
  int least_width;  ///< With fewer positions, a sample is one segment and needs no sweep.
};
inline constexpr SweepRule kCpuSweeps = {128, 384};
inline constexpr SweepRule kGpuSweeps = {504, 2049};

template <class Real>
struct AlignBuffers {
  /// More would take memory, and fewer make the second walk longer.
  static constexpr int kMostCheckpoints = 280;

  AlignBuffers(Workspace& workspace, const Sizes& sizes, SweepRule rule)
      : width(sizes.max_length + 1),
        sweep_frames(rule.frames),
        segment_frames(width < rule.least_width || sizes.frames <= rule.frames
                           ? larger(sizes.frames, 1)
                           : round_up(ceil_div(sizes.frames, kMostCheckpoints), rule.frames)),
        segment_width(smaller(width, segment_frames + 2)),
        checkpoints(larger(sizes.frames - 1, 0) / segment_frames),
        rows(checkpoints + (checkpoints > 0 && segment_frames > sweep_frames ? 2 : 0)),
        words(ceil_div(segment_frames, kFramesPerWord)),
        spans(workspace.take<LabelSpan>(sizes.samples)),
        lattices(workspace.take<Lattice>(sizes.samples)),
        classes(workspace.take<int>(sizes.samples, width)),
        normalisers(workspace.take<Normaliser<Real>>(sizes.samples, sizes.frames)),
        states(workspace.take<States>(sizes.samples, rows, width)),
        borders(workspace.take<double>(sizes.samples, checkpoints > 0 ? segment_frames : 0)),
        pointers(workspace.take<std::uint32_t>(sizes.samples, words, segment_width)) {}

  int width;
  int sweep_frames;
  int segment_frames;
  int segment_width;
  int checkpoints;
  int rows;  ///< The checkpoints, and two through which the sweeps between them take turns.
  int words;
  LabelSpan* spans;
  Lattice* lattices;
  int* classes;
  Normaliser<Real>* normalisers;
  States* states;
  double* borders;  ///< For a GPU's block that walks a wide segment in parts.
  std::uint32_t* pointers;
};

/// The states of one sample at a time when a sweep begins or ends. Only the band is stored.
struct StateRow {
  NDRT_INLINE States operator[](int position) const {
    if (position < lowest || position > highest) return {kNever, kNever};
    return states == nullptr ? States{0, kNever} : states[position];
  }

  States* states;  ///< Null at the start.
  int lowest;
  int highest;
};

/// A `Team` has `first` and `step`, by which its members share a loop, and `sync()`. Its `all(bool)` and
/// `from_first(int)` sync too. Its `walk(segment)` stores a segment's back-pointers, and gives the blank of its
/// highest position and the label before that.
template <class Real>
class Aligner {
 public:
  Aligner(const KernelCall& call, Workspace workspace, SweepRule rule)
      : sizes(call),
        input_rule(call.options<Attributes>().log_probs, sizes.frames),
        data(call.input(kData)),
        frame_stride(call.input(kData).strides()[0]),
        buffers(workspace, sizes, rule),
        targets(call),
        wildcard(static_cast<int>(call.options<Attributes>().wildcard.value_or(-1))),
        paths_(call.output(0).data<std::int64_t>()),
        frame_scores_(call.output(1).data<Real>()),
        spans_(call.output(2).data<std::int64_t>()),
        label_scores_(call.output(3).data<Real>()),
        scores_(call.output(4).data<Real>()) {}

  NDRT_INLINE static double score_of(Real value, double shift) {
    return (value > frame_rule<Real>().floor ? value : -math::kInfinity<Real>)-shift;
  }

  /// That of a probability of 1.
  NDRT_INLINE static double wildcard_score(Normaliser<Real> frame) {
    return frame.scale > 0 ? 0 - std::log(frame.scale) : kNever;
  }

  NDRT_INLINE Normaliser<Real>& normaliser(std::int64_t sample, std::int64_t frame) const {
    return buffers.normalisers[sample * sizes.frames + frame];
  }

  /// Of each position. That of the last, which has no label, is the blank.
  NDRT_INLINE int* classes(std::int64_t sample) const { return buffers.classes + sample * buffers.width; }

  NDRT_INLINE StateRow row(std::int64_t sample, int time) const {
    const Lattice lattice = buffers.lattices[sample];
    const int index = time % buffers.segment_frames == 0 ? time / buffers.segment_frames - 1
                                                         : buffers.checkpoints + time / buffers.sweep_frames % 2;
    return {time == 0 ? nullptr : buffers.states + (sample * buffers.rows + index) * buffers.width,
            lattice.lowest(time), lattice.highest(time)};
  }

  /// The time at which a sample's last segment begins, and its sweeps end.
  NDRT_INLINE int last_checkpoint(int frames) const {
    return larger(frames - 1, 0) / buffers.segment_frames * buffers.segment_frames;
  }

  /// What the sweep from time `begin` must find. It may have no positions.
  NDRT_INLINE Patch sweep(int sample, int begin) const {
    const Lattice lattice = buffers.lattices[sample];
    const int end = begin + buffers.sweep_frames;
    if (end > last_checkpoint(lattice.frames)) return {sample, begin, end, 0, -1};
    return {sample, begin, end, lattice.lowest(end), lattice.highest(end)};
  }

  /// The word with a frame's back-pointers, for each position from the segment's first on.
  NDRT_INLINE std::uint32_t* pointers(const Patch& segment, int frame) const {
    const std::int64_t word = (frame - segment.begin) / kFramesPerWord;
    return buffers.pointers + (std::int64_t{segment.sample} * buffers.words + word) * buffers.segment_width;
  }

  /// Checks a sample whose normalisers are known, and writes the results that it has without a path.
  template <class Team>
  NDRT_INLINE void prepare(const Team& team, int sample) const {
    const int frames = targets.frames(sample);
    const LabelSpan span = targets.span(sample);
    bool is_valid = frames >= 0 && span.length >= 0;
    for (int i = team.first(); i <= span.length; i += team.step()) {
      const int label = i < span.length ? targets.label(span, i) : targets.blank();
      classes(sample)[i] = label;
      is_valid &= label >= 0;
    }
    bool is_number = true;
    for (int frame = team.first(); frame < frames; frame += team.step())
      is_number &= !std::isnan(normaliser(sample, frame).scale);
    is_valid = team.all(is_valid);
    const bool is_sound = team.all(is_number) && is_valid;
    if (team.first() == 0) {
      if (!is_valid) targets.check(sample);
      buffers.lattices[sample] = {is_sound ? frames : -1, span.length};
      scores_[sample] = is_sound ? -math::kInfinity<Real> : math::kNaN<Real>;
    }
    fill_results(team, sample, is_valid ? -1 : 0, is_sound ? Real{0} : math::kNaN<Real>);
    team.sync();
  }

  /// Finds the path, once the sweeps are done.
  template <class Team>
  NDRT_INLINE void finish(Team& team, int sample) const {
    const Lattice lattice = buffers.lattices[sample];
    if (lattice.frames < 0) return;
    Cursor cursor{lattice.length, false, kLabelBefore};
    for (int begin = last_checkpoint(lattice.frames); begin >= 0; begin -= buffers.segment_frames) {
      const int end = begin + smaller(buffers.segment_frames, lattice.frames - begin);
      const Patch segment{sample, begin, end, cursor.position - 1, cursor.position};
      const States ends = team.walk(segment);
      if (end == lattice.frames) {
        if (larger(ends.blank, ends.label) == kNever) return;
        cursor.in_label = ends.label >= ends.blank;
        cursor.position -= cursor.in_label ? 1 : 0;
      }
      if (team.first() == 0) trace_back(segment, cursor);
      cursor.position = team.from_first(cursor.position);
    }
    write_scores(team, sample, lattice);
  }

  Sizes sizes;
  InputRule<Real> input_rule;
  Frames<Real> data;
  std::int64_t frame_stride;
  AlignBuffers<Real> buffers;
  Targets targets;
  int wildcard;  ///< Or -1. It need not be a class of the data.

 private:
  /// A state of the path, and where the state of the next frame came from.
  struct Cursor {
    int position;
    bool in_label;
    Source source;
  };

  template <class Team>
  NDRT_INLINE void fill_results(const Team& team, std::int64_t sample, int integer, Real real) const {
    for (int frame = team.first(); frame < sizes.frames; frame += team.step()) {
      paths_[sample * sizes.frames + frame] = integer;
      frame_scores_[sample * sizes.frames + frame] = real;
    }
    for (int i = team.first(); i < sizes.max_length; i += team.step()) {
      spans_[2 * (sample * sizes.max_length + i)] = spans_[2 * (sample * sizes.max_length + i) + 1] = integer;
      label_scores_[sample * sizes.max_length + i] = real;
    }
  }

  NDRT_INLINE void trace_back(const Patch& segment, Cursor& cursor) const {
    const std::int64_t sample = segment.sample;
    std::int64_t* path = paths_ + sample * sizes.frames;
    std::int64_t* spans = spans_ + 2 * sample * sizes.max_length;
    const int first = segment.first(segment.begin);
    for (int frame = segment.end - 1; frame >= segment.begin; --frame) {
      const std::int64_t position = cursor.position;
      const int shift = 4 * ((frame - segment.begin) % kFramesPerWord);
      const std::uint32_t both = pointers(segment, frame)[position - first] >> shift;
      path[frame] = cursor.in_label ? classes(sample)[position] : targets.blank();
      if (cursor.in_label && cursor.source != kItself) spans[2 * position + 1] = frame + 1;
      cursor.source = static_cast<Source>((cursor.in_label ? both : both >> 2) & 3);
      if (cursor.source == kItself) continue;
      if (cursor.in_label) spans[2 * position] = frame;
      cursor.in_label = cursor.source == kLabelBefore;
      cursor.position -= cursor.in_label ? 1 : 0;
    }
  }

  template <class Team>
  NDRT_INLINE void write_scores(const Team& team, std::int64_t sample, Lattice lattice) const {
    Real* frame_scores = frame_scores_ + sample * sizes.frames;
    for (int frame = team.first(); frame < lattice.frames; frame += team.step()) {
      const Normaliser<Real> own = normaliser(sample, frame);
      const auto label = static_cast<int>(paths_[sample * sizes.frames + frame]);
      if (label != wildcard)
        frame_scores[frame] = (data.get(frame, sample, label) - own.shift) + std::log(own.scale);
    }
    team.sync();
    for (int i = team.first(); i < lattice.length; i += team.step()) {
      const std::int64_t* span = spans_ + 2 * (sample * sizes.max_length + i);
      double sum = 0;
      for (std::int64_t frame = span[0]; frame < span[1]; ++frame) sum += std::exp(frame_scores[frame]);
      label_scores_[sample * sizes.max_length + i] =
          static_cast<Real>(sum / static_cast<double>(span[1] - span[0]));
    }
    if (team.first() != 0) return;
    double sum = 0;
    for (int frame = 0; frame < lattice.frames; ++frame) sum += frame_scores[frame];
    scores_[sample] = static_cast<Real>(sum);
  }

  std::int64_t* paths_;
  Real* frame_scores_;
  std::int64_t* spans_;
  Real* label_scores_;
  Real* scores_;
};

void align_on_cpu(const KernelCall& call);
void align_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail::ctc
