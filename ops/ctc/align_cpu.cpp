// Alignment on the CPU. A thread walks a sample's segments, and all threads share the sweeps.

#include <atomic>

#include "ops/ctc/align.h"
#include "ops/ctc/align_lanes.h"
#include "ops/ctc/softmax_row_cpu.h"

namespace ndrt::detail::ctc {
namespace {

constexpr int kSweepFrames = kCpuSweeps.frames;
// A strip of a sweep fits the second-level cache, and is wide beside the positions that each lane does again.
constexpr int kWidestStrip = 8192;
constexpr int kNarrowestStrip = 1024;

/// Reads the scores of some positions' labels, into a slot for each class or, if that makes fewer, each position.
template <class Real>
class Emissions {
 public:
  explicit Emissions(const Aligner<Real>& aligner) : aligner_(aligner) {}

  void choose(int sample, int first, int last) {
    sample_ = sample;
    classes_ = aligner_.classes(sample) + first;
    by_class_ = aligner_.sizes.classes <= last - first;
    slots_ = by_class_ ? aligner_.sizes.classes + 1 : last - first + 1;
  }

  bool is_by_class() const { return by_class_; }
  int slots() const { return slots_; }
  /// `index` counts from the first position.
  int slot_of(int index) const { return by_class_ ? classes_[index] : index; }

  /// Writes to every `Step`th of `scores`, and returns the blank's.
  template <std::int64_t Step>
  double read(int frame, double* scores) const {
    const Normaliser<Real> normaliser = aligner_.normaliser(sample_, frame);
    const int classes = aligner_.sizes.classes;
    const std::int64_t stride = aligner_.data.stride();
    const auto score = [=](Real value) { return Aligner<Real>::score_of(value, normaliser.shift); };
    const double blank = aligner_.data.with_row(frame, sample_, [&](const auto* row) {
      if (by_class_) {
        for (int slot = 0; slot < classes; ++slot) scores[slot * Step] = score(row[slot * stride]);
      } else {
        for (int slot = 0; slot < slots_; ++slot)
          scores[slot * Step] = score(row[smaller(classes_[slot], classes - 1) * stride]);
      }
      return score(row[aligner_.targets.blank() * stride]);
    });
    if (aligner_.wildcard < 0) return blank;
    const double anything = Aligner<Real>::wildcard_score(normaliser);
    if (by_class_) {
      scores[aligner_.wildcard * Step] = anything;
    } else {
      for (int slot = 0; slot < slots_; ++slot)
        scores[slot * Step] = classes_[slot] == aligner_.wildcard ? anything : scores[slot * Step];
    }
    return blank;
  }

 private:
  const Aligner<Real>& aligner_;
  const int* classes_ = nullptr;
  int sample_ = 0;
  int slots_ = 0;
  bool by_class_ = false;
};

/// The Team of one thread.
template <class Real>
class Walker {
 public:
  explicit Walker(const Aligner<Real>& aligner)
      : aligner_(aligner),
        emissions_(aligner),
        room_(aligner.buffers.segment_width + 1),
        scores_(5 * room_),
        may_skip_(room_) {}

  static constexpr int first() { return 0; }
  static constexpr int step() { return 1; }
  static void sync() {}
  static bool all(bool condition) { return condition; }
  static int from_first(int value) { return value; }

  States walk(const Patch& segment) {
    const int first = segment.first(segment.begin);
    const int count = segment.highest - first + 1;
    const int* classes = aligner_.classes(segment.sample) + first;
    int* may_skip = may_skip_.data();
    double* slots = scores_.data();
    double* emitted = slots + room_;
    double* blanks = emitted + room_;
    // This frame's and the next one's. Both have an entry at index -1.
    double* labels = blanks + room_ + 1;
    double* next_labels = labels + room_;
    const StateRow start = aligner_.row(segment.sample, segment.begin);
    labels[-1] = next_labels[-1] = kNever;
    for (int i = 0; i < count; ++i) {
      blanks[i] = start[first + i].blank;
      labels[i] = next_labels[i] = start[first + i].label;
      may_skip[i] = i > 0 && classes[i] != classes[i - 1];
    }
    emissions_.choose(segment.sample, first, segment.highest);

    for (int frame = segment.begin; frame < segment.end; ++frame) {
      // Only positions that can be reached and are wanted. Those that share a word come and go together.
      const int phase = frame % kFramesPerWord;
      const int low = segment.first(frame - phase) - first;
      const int high = smaller(count, round_up(frame - phase + kFramesPerWord + 1 - first - low, 8) + low);
      const double blank_emitted = emissions_.template read<1>(frame, emissions_.is_by_class() ? slots : emitted);
      if (emissions_.is_by_class()) {
#pragma omp simd
        for (int i = low; i < high; ++i) emitted[i] = slots[classes[i]];
      }
      std::uint32_t* pointers = aligner_.pointers(segment, frame);
      if (phase == 0 && low < high) std::fill(pointers + low, pointers + high, 0);
#pragma GCC ivdep
      for (int i = low; i < high; ++i) {
        States own{blanks[i], labels[i]};
        pointers[i] |= own.advance(labels[i - 1], may_skip[i] != 0, blank_emitted, emitted[i]) << 4 * phase;
        blanks[i] = own.blank;
        next_labels[i] = own.label;
      }
      std::swap(labels, next_labels);
    }
    return {blanks[count - 1], labels[count - 2]};
  }

 private:
  const Aligner<Real>& aligner_;
  Emissions<Real> emissions_;
  std::int64_t room_;
  std::vector<double> scores_;
  std::vector<int> may_skip_;
};

/// Sweeps a strip of positions. Each lane begins a sweep's frames below its own, and so needs no other.
template <class Real>
class Sweeper {
 public:
  explicit Sweeper(const Aligner<Real>& aligner) : aligner_(aligner), emissions_(aligner) {}

  void sweep(const Patch& strip) {
    const int first = strip.first(strip.begin);
    const int share = ceil_div(strip.highest - strip.lowest + 1, kLanes);
    const int* classes = aligner_.classes(strip.sample);
    emissions_.choose(strip.sample, first, strip.highest);
    table_.resize(std::int64_t{emissions_.slots()} * kFramesAtOnce);
    lanes_.resize(kSweepFrames + share);
    const StateRow from = aligner_.row(strip.sample, strip.begin);
    for (int i = 0; i < kSweepFrames + share; ++i) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const int position = strip.lowest + lane * share - kSweepFrames + i;
        const int nearest = std::clamp(position, first, strip.highest);
        const States states = from[position];
        lanes_[i].blanks[lane] = states.blank;
        lanes_[i].labels[lane] = states.label;
        lanes_[i].repeats[lane] = nearest > 0 && classes[nearest] == classes[nearest - 1] ? -1 : 0;
        lanes_[i].emissions[lane] = std::int64_t{emissions_.slot_of(nearest - first)} * kFramesAtOnce;
      }
    }
    vectorized([&] {
      for (int done = 0; done < kSweepFrames; done += kFramesAtOnce) {
        double blank_emitted[kFramesAtOnce];
#pragma GCC unroll 1
        for (int i = 0; i < kFramesAtOnce; ++i)
          blank_emitted[i] = emissions_.template read<kFramesAtOnce>(strip.begin + done + i, &table_[i]);
        advance_lanes(&lanes_[done], lanes_.data() + lanes_.size(), table_.data(), blank_emitted);
      }
    });
    States* to = aligner_.row(strip.sample, strip.end).states + strip.lowest;
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int i = 0; i < smaller(share, strip.highest - strip.lowest + 1 - lane * share); ++i)
        *to++ = {lanes_[kSweepFrames + i].blanks[lane], lanes_[kSweepFrames + i].labels[lane]};
    }
  }

 private:
  const Aligner<Real>& aligner_;
  Emissions<Real> emissions_;
  std::vector<LanePositions> lanes_;
  std::vector<double> table_;
};

template <class Real>
void sweep_all(const Aligner<Real>& aligner) {
  const int threads = num_threads();
  const int samples = aligner.sizes.samples;
  std::vector<Sweeper<Real>> sweepers(threads, Sweeper<Real>(aligner));
  std::vector<Patch> strips;
  for (int begin = 0; begin < aligner.last_checkpoint(aligner.sizes.frames); begin += kSweepFrames) {
    strips.clear();
    for (int sample = 0; sample < samples; ++sample) {
      const Patch whole = aligner.sweep(sample, begin);
      const int width = whole.highest - whole.lowest + 1;
      if (width <= 0) continue;
      const int even = round_up(ceil_div(width, kWidestStrip), ceil_div(threads, samples));
      const int share = ceil_div(width, smaller(even, ceil_div(width, kNarrowestStrip)));
      for (int lowest = whole.lowest; lowest <= whole.highest; lowest += share)
        strips.push_back({sample, begin, whole.end, lowest, smaller(lowest + share - 1, whole.highest)});
    }
    std::atomic<std::size_t> next = 0;
    parallel_for(smaller<std::int64_t>(threads, std::ssize(strips)), 1, [&](std::int64_t thread, std::int64_t) {
      for (std::size_t i = next++; i < strips.size(); i = next++) sweepers[thread].sweep(strips[i]);
    });
  }
}

template <class Real>
void find_normalisers(const Aligner<Real>& aligner, int sample, int begin, int end) {
  std::vector<Real> row(round_up(aligner.sizes.classes, kRowLanes));
  vectorized([&] {
    for (int frame = begin; frame < end; ++frame) {
      aligner.data.with_row(frame, sample, [&](const auto* logits) {
        copy_row(logits, aligner.data.stride(), row.data(), aligner.sizes.classes);
      });
      aligner.normaliser(sample, frame) =
          aligner.input_rule(weigh_row(frame_rule<Real>(), row.data(), aligner.sizes.classes));
    }
  });
}

template <class Real>
void align(const Aligner<Real>& aligner) {
  const Sizes& sizes = aligner.sizes;
  const auto prepare = [&](Walker<Real>& walker, int sample) {
    // Inside another parallel loop, this one is a plain call.
    parallel_for(aligner.targets.frames(sample), grain_for(sizes.classes),
                 [&](std::int64_t begin, std::int64_t end) {
                   find_normalisers(aligner, sample, static_cast<int>(begin), static_cast<int>(end));
                 });
    aligner.prepare(walker, sample);
  };
  const auto for_each_sample = [&](bool prepares, bool finishes) {
    std::atomic<int> next = 0;
    const std::int64_t grain = grain_for(sizes.frames * (sizes.classes + 4 * std::int64_t{sizes.max_length}));
    parallel_for(sizes.samples, grain, [&](std::int64_t, std::int64_t) {
      Walker<Real> walker(aligner);
      for (int sample = next++; sample < sizes.samples; sample = next++) {
        if (prepares) prepare(walker, sample);
        if (finishes) vectorized([&] { aligner.finish(walker, sample); });
      }
    });
  };
  if (aligner.buffers.checkpoints == 0) return for_each_sample(true, true);
  for_each_sample(true, false);
  sweep_all(aligner);
  for_each_sample(false, true);
}

}  // namespace

void align_on_cpu(const KernelCall& call) {
  visit_real(call.input(kData).dtype(), [&]<class Real>(Real) {
    Aligner<Real> aligner(call, Workspace(call.workspace()), kCpuSweeps);
    aligner.targets.find_spans_on_cpu(aligner.buffers.spans);
    align(aligner);
  });
}

}  // namespace ndrt::detail::ctc
