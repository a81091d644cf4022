// Samples go to threads, and vectors run across the positions of a label.

#include <ndrt/runtime/detail/cpu.h>

#include <atomic>

#include "ops/ctc/problem.h"
#include "ops/engine/softmax_row_cpu.h"
#include "ops/engine/workspace.h"

namespace ndrt::inline v1::detail::ctc {
namespace {

constexpr int kLanes = kRowLanes;

/// Scaled numbers with their mantissas and their exponents apart, as vectors need them.
template <class Real>
struct ScaledArray {
  Real* mantissas;
  int* exponents;

  template <class... Extents>
  static ScaledArray take(Workspace& workspace, Extents... extents) {
    return {workspace.take<Real>(extents...), workspace.take<int>(extents...)};
  }

  NDRT_INLINE Scaled<Real> operator[](std::int64_t i) const { return {mantissas[i], exponents[i]}; }
  NDRT_INLINE ScaledArray operator+(std::int64_t offset) const { return {mantissas + offset, exponents + offset}; }
  NDRT_INLINE void set(std::int64_t i, Scaled<Real> value) const {
    mantissas[i] = value.mantissa;
    exponents[i] = value.exponent;
  }
};

/// Computes one sample at a time, in its share of the workspace. Its loops run over whole vectors: the
/// positions past a label's end hold harmless values.
template <class Real>
class Worker {
 public:
  Worker(Workspace& workspace, const Sizes& sizes, Mode mode)
      : sizes_(sizes),
        width_(round_up(sizes.max_length + 1, kLanes)),
        table_width_(round_up(sizes.slots, kLanes) + kLanes),
        kept_frames_(mode == Mode::loss_only ? 1 : sizes.frames),
        row_(workspace.take<Real>(round_up(sizes.classes, kLanes))),
        slot_logits_(workspace.take<Real>(table_width_)),
        table_(Array::take(workspace, kept_frames_, table_width_)),
        lattice_(Array::take(workspace, kept_frames_, width_)),
        gathered_(Array::take(workspace, width_)),
        blanks_(Array::take(workspace, width_)),
        labels_{Array::take(workspace, width_ + 2 * kLanes), Array::take(workspace, width_ + 2 * kLanes)},
        classes_(workspace.take<int>(width_ + 1)),
        differs_(workspace.take<int>(width_ + 1)),
        sum_slots_(workspace.take<int>(width_)),
        slot_classes_(workspace.take<int>(sizes.slots)),
        first_slots_(workspace.take<int>(sizes.classes)),
        shares_(workspace.take<Fixed>(width_)),
        sums_(workspace.take<Fixed>(sizes.slots)) {}

  void run(const Problem<Real>& problem, int sample) {
    problem_ = &problem;
    sample_ = sample;
    Sample info{problem.targets.frames(sample), checked_label_length(problem.targets, sample), {}};
    frames_ = info.frames;
    length_ = info.length;
    read_label();
    Scaled<Real> total{};
    vectorized([&] { total = walk_forward(); });
    info.outcome = outcome_of(info, total);
    problem.loss(sample) = loss_of(info.outcome, total);
    if (problem.mode == Mode::loss_only) return;
    if (info.outcome == Outcome::aligned) vectorized([&] { walk_backward(Posterior<Real>(total)); });
    if (problem.mode == Mode::recorded) {
      problem.saved.samples[sample] = info;
      std::copy_n(slot_classes_, sizes_.slots, problem.saved.slot_classes + std::int64_t{sample} * sizes_.slots);
      return;
    }
    for (int frame = 0; frame < sizes_.frames; ++frame) {
      if (Real value; has_constant_gradient(info, frame, value)) {
        for (int label = 0; label < sizes_.classes; ++label) problem.grad(frame, sample, label) = value;
      }
    }
  }

 private:
  using Array = ScaledArray<Real>;
  using Fixed = typename Posterior<Real>::Fixed;

  int blank_slot() const { return sizes_.blank_slot(problem_->targets.blank()); }
  /// Whole vectors that cover `count` positions.
  static int padded(int count) { return round_up(count, kLanes); }

  void read_label() {
    const int blank = problem_->targets.blank();
    for (int i = 0; i <= width_; ++i) classes_[i] = i < length_ ? problem_->targets.label(sample_, i) : blank;
    for (int i = 0; i <= width_; ++i) differs_[i] = i == 0 || classes_[i] != classes_[i - 1] ? 1 : 0;
    for (int slot = 0; slot < sizes_.slots; ++slot) slot_classes_[slot] = sizes_.slots_are_classes() ? slot : -1;
    slot_classes_[blank_slot()] = blank;
    for (int i = length_; i-- > 0;) first_slots_[classes_[i]] = sizes_.slot_of(i, classes_[i]);
    for (int i = 0; i < length_; ++i) {
      sum_slots_[i] = first_slots_[classes_[i]];
      slot_classes_[sum_slots_[i]] = classes_[i];
    }
    std::fill_n(slot_logits_, table_width_, Real{0});
  }

  void start_at(int position) {
    for (int i = 0; i < width_; ++i) blanks_.set(i, i == position ? Scaled<Real>::one() : Scaled<Real>::zero());
    for (const Array& labels : labels_) {
      for (int i = 0; i < width_ + 2 * kLanes; ++i) labels.set(i, Scaled<Real>::zero());
    }
  }

  /// Fills a row of the table, and writes what is known of the frame's gradient so far.
  void emit(int frame, Array emissions) {
    const auto& logits = problem_->logits;
    copy_row(&logits(frame, sample_, 0), logits.stride(2), row_, sizes_.classes);
    const int used = sizes_.slots_are_classes() ? sizes_.classes : length_ + 1;
    if (sizes_.slots_are_classes()) {
      std::copy_n(row_, used, slot_logits_);
    } else {
      slot_logits_[0] = row_[problem_->targets.blank()];
      for (int i = 0; i < length_; ++i) slot_logits_[i + 1] = row_[classes_[i]];
    }
    const Normaliser<Real> normaliser = weigh_row(frame_rule<Real>(), row_, sizes_.classes);
    const Real* slot_logits = slot_logits_;
    const int count = sizes_.slots_are_classes() ? padded(used) : padded(used) + kLanes;
#pragma GCC ivdep
    for (int slot = 0; slot < count; ++slot) emissions.set(slot, emission(slot_logits[slot], normaliser));

    if (problem_->mode == Mode::recorded) problem_->saved.normalisers[sizes_.row_of(sample_, frame)] = normaliser;
    if (problem_->mode == Mode::fused && !sizes_.slots_are_classes()) {
      write_scaled_row(row_, normaliser.scale, &problem_->grad(frame, sample_, 0), problem_->grad.stride(2),
                       sizes_.classes);
    }
  }

  /// The emission of each position's label.
  Array by_position(Array emissions) const {
    if (!sizes_.slots_are_classes()) return emissions + 1;
    const Array gathered = gathered_;
    const int* classes = classes_;
    const int count = padded(length_ + 1);
#pragma GCC ivdep
    for (int i = 0; i < count; ++i) gathered.set(i, emissions[classes[i]]);
    return gathered;
  }

  /// One frame for `count` positions. Each takes its neighbour at `side`: -1 forward, and +1 backward.
  template <class OnArrival>
  void advance(int step, int count, int side, Array emissions, const OnArrival& on_arrival) const {
    const Scaled<Real> blank_emission = emissions[blank_slot()];
    const Array label_emissions = by_position(emissions);
    const Array blanks = blanks_;
    const Array before = labels_[step % 2] + kLanes;
    const Array neighbours = before + side;
    const Array after = labels_[1 - step % 2] + kLanes;
    const int* differs = differs_ + (side > 0 ? 1 : 0);
#pragma GCC ivdep
    for (int i = 0; i < count; ++i) {
      Position<Real> position{blanks[i], before[i]};
      on_arrival(i, position.advance(neighbours[i], differs[i] != 0, blank_emission, label_emissions[i]),
                 label_emissions[i]);
      blanks.set(i, position.blank);
      after.set(i, position.label);
    }
    if (step % kStepsPerNormalisation != 0) return;
#pragma GCC ivdep
    for (int i = 0; i < count; ++i) {
      blanks.set(i, blanks[i].normalised());
      after.set(i, after[i].normalised());
    }
  }

  /// Returns the label's probability.
  Scaled<Real> walk_forward() {
    start_at(0);
    for (int frame = 0; frame < frames_; ++frame) {
      const std::int64_t kept = frame < kept_frames_ ? frame : 0;
      const Array emissions = table_ + kept * table_width_;
      const Array lattice = lattice_ + kept * padded(length_ + 1);
      emit(frame, emissions);
      advance(frame, padded(length_ + 1), -1, emissions,
              [lattice](int i, Scaled<Real> arrived, Scaled<Real>) { lattice.set(i, arrived); });
    }
    return blanks_[length_] + labels_[frames_ % 2][kLanes + length_ - 1];
  }

  /// The mirror image of the forward walk: here a position's blank is the one after its label.
  void walk_backward(const Posterior<Real> posterior) {
    start_at(length_ - 1);
    for (int step = 0; step < frames_; ++step) {
      const std::int64_t frame = frames_ - 1 - step;
      const Array emissions = table_ + frame * table_width_;
      const Array lattice = lattice_ + frame * padded(length_ + 1);
      Fixed* shares = shares_;
      advance(step, padded(length_), 1, emissions, [=](int i, Scaled<Real> arrived, Scaled<Real> emitted) {
        shares[i] = posterior.of(lattice[i], arrived, emitted);
      });
      sum_shares(emissions);
      write_frame(frame, emissions);
    }
  }

  void sum_shares(Array emissions) const {
    std::fill_n(sums_, sizes_.slots, 0);
    Fixed of_labels = 0;
    for (int first = 0; first < length_; first += kLanes) {
      // In a long label, all but a few positions have no share of a frame.
      Fixed of_vector = 0;
#pragma omp simd reduction(+ : of_vector)
      for (int i = 0; i < kLanes; ++i) of_vector += shares_[first + i];
      if (of_vector == 0) continue;
      of_labels += of_vector;
      for (int i = first, end = smaller(first + kLanes, length_); i < end; ++i) sums_[sum_slots_[i]] += shares_[i];
    }
    sums_[blank_slot()] = Posterior<Real>::of_blank(of_labels, emissions[blank_slot()]);
  }

  void write_frame(std::int64_t frame, Array emissions) const {
    const Fixed* sums = sums_;
    const int slots = sizes_.slots;
    if (problem_->mode == Mode::recorded) {
      Real* posteriors = problem_->saved.posteriors + sizes_.row_of(sample_, frame) * slots;
      for (int slot = 0; slot < slots; ++slot) posteriors[slot] = Posterior<Real>::to_real(sums[slot]);
      return;
    }
    Real* grad = &problem_->grad(frame, sample_, 0);
    const std::int64_t stride = problem_->grad.stride(2);
    const auto gradient = [=](int slot) { return emissions[slot].value() - Posterior<Real>::to_real(sums[slot]); };
    if (sizes_.slots_are_classes() && stride == 1) {
#pragma GCC ivdep
      for (int slot = 0; slot < slots; ++slot) grad[slot] = gradient(slot);
      return;
    }
    for (int slot = 0; slot < slots; ++slot) {
      if (sums[slot] != 0 || sizes_.slots_are_classes()) grad[slot_classes_[slot] * stride] = gradient(slot);
    }
  }

  Sizes sizes_;
  int width_;
  int table_width_;
  int kept_frames_;

  Real* row_;
  Real* slot_logits_;
  Array table_;    ///< Each frame's emissions, by slot.
  Array lattice_;  ///< What reached each label state in the forward walk.
  Array gathered_;
  Array blanks_;
  Array labels_[2];  ///< Before and after a step, with a vector of zeros at each end.
  int* classes_;
  int* differs_;    ///< From the position before.
  int* sum_slots_;  ///< The slot that each position's posterior is added to.
  int* slot_classes_;
  int* first_slots_;  ///< By class.
  Fixed* shares_;
  Fixed* sums_;

  const Problem<Real>* problem_ = nullptr;
  int sample_ = 0;
  int frames_ = 0;
  int length_ = 0;
};

}  // namespace

std::int64_t cpu_workspace(const Sizes& sizes, Mode mode, DType dtype) {
  const std::int64_t sample_cost =
      std::int64_t{sizes.frames} * (sizes.classes + 4 * std::int64_t{sizes.max_length});
  const std::int64_t workers = std::clamp<std::int64_t>(sizes.samples / grain_for(sample_cost), 1, num_threads());
  return workers *
         visit_real(dtype, [&]<class Real>(Real) { return Workspace::bytes_for<Worker<Real>>(sizes, mode); });
}

void forward_on_cpu(const KernelCall& call, Mode mode) {
  visit_real(call.output().dtype(), [&]<class Real>(Real) {
    const Problem<Real> problem(call, mode);
    const std::int64_t share = Workspace::bytes_for<Worker<Real>>(problem.sizes, mode);
    // Samples differ in length, so each worker takes the next when it is free.
    std::atomic<int> next_sample = 0;
    parallel_for(std::ssize(call.workspace()) / share, 1, [&](std::int64_t index, std::int64_t) {
      Workspace workspace(call.workspace().subspan(index * share));
      Worker<Real> worker(workspace, problem.sizes, mode);
      for (int sample = next_sample++; sample < problem.sizes.samples; sample = next_sample++)
        worker.run(problem, sample);
    });
  });
}

}  // namespace ndrt::inline v1::detail::ctc
