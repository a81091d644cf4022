// Samples go to threads, and vectors run across the positions of a label.

#include <ndrt/runtime/detail/cpu.h>

#include <atomic>
#include <numeric>

#include "ops/ctc/problem.h"
#include "ops/ctc/softmax_row_cpu.h"
#include "ops/engine/workspace.h"

namespace ndrt::detail::ctc {
namespace {

constexpr int kLanes = kRowLanes;
/// Frames between the borders at which drift is corrected.
constexpr int kBorderInterval = 64;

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
        borders_(Array::take(workspace, kept_frames_ / kBorderInterval, 2, width_ + kLanes)),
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

  /// Inference has checked the labels and lengths.
  void run(const Problem<Real>& problem, int sample, double* terms) {
    problem_ = &problem;
    sample_ = sample;
    frames_ = problem.targets.frames(sample);
    length_ = problem.targets.span(sample).length;
    gradient_ = problem.gradient(length_);
    read_label();
    Scaled<Real> total{};
    vectorized([&] { total = walk_forward(); });
    const Sample info = problem.judge(frames_, length_, true, total);
    problem.conclude(sample, info, total, terms);
    if (problem.mode == Mode::loss_only) return;
    if (info.outcome == Outcome::aligned) vectorized([&] { walk_backward(Posterior<Real>(total)); });
    if (problem.mode == Mode::recorded)
      std::copy_n(slot_classes_, sizes_.slots, problem.saved.slot_classes(sample));
    for (int frame = 0; problem.writes_gradient() && frame < sizes_.frames; ++frame) {
      if (Real value; has_constant_gradient(info, frame, value))
        problem.grad.fill(frame, sample, sizes_.classes, value);
    }
  }

 private:
  using Array = ScaledArray<Real>;
  using Number = Scaled<Real>;
  using Fixed = typename Posterior<Real>::Fixed;

  int blank_slot() const { return sizes_.blank_slot(problem_->targets.blank()); }
  /// Whole vectors that cover `count` positions.
  static int padded(int count) { return round_up(count, kLanes); }

  void read_label() {
    const int blank = problem_->targets.blank();
    const LabelSpan span = problem_->targets.span(sample_);
    for (int i = 0; i <= width_; ++i) classes_[i] = i < length_ ? problem_->targets.label(span, i) : blank;
    for (int i = 0; i <= width_; ++i) differs_[i] = i == 0 || classes_[i] != classes_[i - 1] ? 1 : 0;
    for (int slot = 0; slot < sizes_.slots; ++slot) slot_classes_[slot] = sizes_.slots_are_classes() ? slot : -1;
    slot_classes_[blank_slot()] = blank;
    for (int i = length_; i-- > 0;) first_slots_[classes_[i]] = sizes_.slot_of(i, classes_[i]);
    first_slots_[blank] = blank_slot();
    for (int i = 0; i < length_; ++i) {
      sum_slots_[i] = first_slots_[classes_[i]];
      slot_classes_[sum_slots_[i]] = classes_[i];
    }
    std::fill_n(slot_logits_, table_width_, Real{0});
  }

  void start_at(int position) {
    for (int i = 0; i < width_; ++i) blanks_.set(i, i == position ? Number::one() : Number::zero());
    for (const Array& labels : labels_) {
      for (int i = 0; i < width_ + 2 * kLanes; ++i) labels.set(i, Number::zero());
    }
  }

  /// Fills a row of the table, and writes what is known of the frame's gradient so far.
  void emit(int frame, Array emissions) {
    const Frames<Real>& data = problem_->data;
    data.with_row(frame, sample_,
                  [&](const auto* logits) { copy_row(logits, data.stride(), row_, sizes_.classes); });
    const int used = sizes_.slots_are_classes() ? sizes_.classes : length_ + 1;
    if (sizes_.slots_are_classes()) {
      std::copy_n(row_, used, slot_logits_);
    } else {
      slot_logits_[0] = row_[problem_->targets.blank()];
      for (int i = 0; i < length_; ++i) slot_logits_[i + 1] = row_[classes_[i]];
    }
    const Normaliser<Real> normaliser = problem_->input_rule(weigh_row(frame_rule<Real>(), row_, sizes_.classes));
    const Real* slot_logits = slot_logits_;
    const int count = sizes_.slots_are_classes() ? padded(used) : padded(used) + kLanes;
#pragma GCC ivdep
    for (int slot = 0; slot < count; ++slot) emissions.set(slot, emission(slot_logits[slot], normaliser));

    if (problem_->mode == Mode::recorded) problem_->saved.set_normaliser(sample_, frame, normaliser);
    if (problem_->writes_gradient() && !sizes_.slots_are_classes())
      write_row(frame, normaliser.scale * gradient_.softmax_weight());
  }

  void write_row(std::int64_t frame, Real scale) const {
    const Frames<Real>& grad = problem_->grad;
    grad.with_row(frame, sample_,
                  [&](auto* out) { write_scaled_row(row_, scale, out, grad.stride(), sizes_.classes); });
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
    const Number blank_emission = emissions[blank_slot()];
    const Array label_emissions = by_position(emissions);
    const Array blanks = blanks_;
    const Array before = labels_[step % 2] + kLanes;
    const Array neighbours = before + side;
    const Array after = labels_[1 - step % 2] + kLanes;
    const int* differs = differs_ + (side > 0 ? 1 : 0);
#pragma GCC ivdep
    for (int i = 0; i < count; ++i) {
      Position<Real> position{blanks[i], before[i]};
      const Number emitted = label_emissions[i];
      on_arrival(i, position.advance(neighbours[i], differs[i] != 0, blank_emission, emitted), emitted);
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

  bool is_border(int frame) const {
    return frame % kBorderInterval == 0 && frame > 0 && frame < kept_frames_ && drifts(frames_);
  }

  /// The labels follow the blanks, with the zero that comes before the first.
  Array border_at(int frame) const {
    return borders_ + std::int64_t{frame / kBorderInterval - 1} * 2 * (width_ + kLanes);
  }

  void keep_border(int frame) const {
    const Array kept = border_at(frame);
    for (int i = 0; i <= length_; ++i) kept.set(i, blanks_[i]);
    for (int i = -1; i <= length_; ++i) kept.set(width_ + kLanes + i, labels_[frame % 2][kLanes + i]);
  }

  /// Sums the posteriors at a border, once beta's `step` has taken the frame after that border.
  Fixed sum_border(int step, Number first_blank, const Posterior<Real> posterior) const {
    const Array blanks_before = border_at(frames_ - 1 - step);
    const Array labels_before = blanks_before + width_ + kLanes;
    const Array blanks_after = blanks_;
    const Array labels_after = labels_[1 - step % 2] + kLanes;
    const int* differs = differs_;
    const auto share = [=](int i, Number blank_after) {
      return posterior.at_border({blanks_before[i], labels_before[i]}, labels_before[i - 1], differs[i] != 0,
                                 {blank_after, labels_after[i]});
    };
    Fixed sum = share(0, first_blank);
    for (int i = 1, last = length_; i <= last; ++i) sum += share(i, blanks_after[i - 1]);
    return sum;
  }

  /// Returns the label's probability.
  Number walk_forward() {
    start_at(0);
    for (int frame = 0; frame < frames_; ++frame) {
      const std::int64_t kept = frame < kept_frames_ ? frame : 0;
      const Array emissions = table_ + kept * table_width_;
      const Array lattice = lattice_ + kept * padded(length_ + 1);
      if (is_border(frame)) keep_border(frame);
      emit(frame, emissions);
      advance(frame, padded(length_ + 1), -1, emissions,
              [lattice](int i, Number arrived, Number) { lattice.set(i, arrived); });
    }
    return blanks_[length_] + labels_[frames_ % 2][kLanes + length_ - 1];
  }

  /// The beta recursion, which mirrors alpha's: here a position's blank is the blank after its label.
  void walk_backward(Posterior<Real> posterior) {
    start_at(length_ - 1);
    Number first_blank = length_ == 0 ? Number::one() : Number::zero();
    for (int step = 0; step < frames_; ++step) {
      const std::int64_t frame = frames_ - 1 - step;
      const Array emissions = table_ + frame * table_width_;
      const Array lattice = lattice_ + frame * padded(length_ + 1);
      Fixed* shares = shares_;
      advance(step, padded(length_), 1, emissions, [=](int i, Number arrived, Number emitted) {
        shares[i] = posterior.of(lattice[i], arrived, emitted);
      });
      sum_shares(emissions);
      write_frame(frame, emissions);
      first_blank = sum_times(first_blank, labels_[step % 2][kLanes], emissions[blank_slot()]).normalised();
      if (is_border(frames_ - 1 - step)) posterior = posterior.corrected(sum_border(step, first_blank, posterior));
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
    of_labels -= sums_[blank_slot()];  // A label may hold the blank.
    sums_[blank_slot()] = Posterior<Real>::of_blank(of_labels, emissions[blank_slot()].is_zero());
  }

  void write_frame(std::int64_t frame, Array emissions) const {
    const Fixed* sums = sums_;
    const int slots = sizes_.slots;
    const auto posterior = [sums](int slot) { return static_cast<Real>(Posterior<Real>::to_real(sums[slot])); };
    if (problem_->mode == Mode::recorded) {
      Real* posteriors = problem_->saved.posteriors(sample_, frame);
      for (int slot = 0; slot < slots; ++slot) posteriors[slot] = posterior(slot);
      return;
    }
    const Gradient<Real> gradient = gradient_;
    if (sizes_.slots_are_classes()) {
      Real* row = row_;
#pragma GCC ivdep
      for (int slot = 0; slot < slots; ++slot)
        row[slot] = gradient(probability_of(emissions[slot]), posterior(slot));
      return write_row(frame, 1);
    }
    for (int slot = 0; slot < slots; ++slot) {
      if (sums[slot] != 0)
        problem_->grad.set(frame, sample_, slot_classes_[slot],
                           gradient(probability_of(emissions[slot]), posterior(slot)));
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
  Array borders_;  ///< The forward walk's blanks and labels before every kBorderInterval-th frame.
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
  Gradient<Real> gradient_{};
  int sample_ = 0;
  int frames_ = 0;
  int length_ = 0;
};

/// What the workers share. Their own parts follow it in the workspace.
struct Batch {
  Batch(Workspace& workspace, const Sizes& sizes)
      : spans(workspace.take<LabelSpan>(sizes.samples)), terms(workspace.take<double>(sizes.samples)) {}

  LabelSpan* spans;
  double* terms;
};

template <class Real>
void run_forward(const KernelCall& call, Mode mode) {
  Problem<Real> problem(call, mode);
  const Sizes& sizes = problem.sizes;
  Workspace head(call.workspace());
  const Batch batch(head, sizes);
  problem.targets.find_spans_on_cpu(batch.spans);
  const std::span rest = call.workspace().subspan(Workspace::bytes_for<Batch>(sizes));
  const std::int64_t share = Workspace::bytes_for<Worker<Real>>(sizes, mode);
  // Samples differ in length, so each worker takes the next when it is free.
  std::atomic<int> next_sample = 0;
  parallel_for(std::ssize(rest) / share, 1, [&](std::int64_t index, std::int64_t) {
    Workspace workspace(rest.subspan(index * share));
    Worker<Real> worker(workspace, sizes, mode);
    for (int sample = next_sample++; sample < sizes.samples; sample = next_sample++)
      worker.run(problem, sample, batch.terms);
  });
  if (problem.reduces()) {
    *problem.loss =
        static_cast<Real>(problem.objective.reduce(std::accumulate(batch.terms, batch.terms + sizes.samples, 0.0)));
  }
}

}  // namespace

std::int64_t cpu_workspace(const Sizes& sizes, Mode mode, DType dtype, int threads) {
  const std::int64_t sample_cost =
      std::int64_t{sizes.frames} * (sizes.classes + 4 * std::int64_t{sizes.max_length});
  const std::int64_t workers = std::clamp<std::int64_t>(sizes.samples / grain_for(sample_cost), 1, threads);
  return Workspace::bytes_for<Batch>(sizes) + workers * visit_real(dtype, [&]<class Real>(Real) {
                                                return Workspace::bytes_for<Worker<Real>>(sizes, mode);
                                              });
}

void forward_on_cpu(const KernelCall& call, Mode mode) {
  visit_real(call.input(kData).dtype(), [&]<class Real>(Real) { run_forward<Real>(call, mode); });
}

}  // namespace ndrt::detail::ctc
