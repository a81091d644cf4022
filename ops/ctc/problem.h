#pragma once

// What the CPU's and the GPU's kernels for the loss are given, and the layout of what forward saves for backward.

#include "ops/ctc/frames.h"
#include "ops/ctc/scaled.h"
#include "ops/ctc/targets.h"

namespace ndrt::detail::ctc {

enum class Mode {
  loss_only,   ///< Stores no lattice.
  fused,       ///< Writes the gradient too.
  recorded,    ///< Saves what backward needs to write the gradient.
  posteriors,  ///< Writes those in place of the gradient, and no loss.
};

struct Sizes {
  Sizes(const Shape& data, std::int64_t longest_label)
      : frames(static_cast<int>(data[0])),
        samples(static_cast<int>(data[1])),
        classes(static_cast<int>(data[2])),
        max_length(static_cast<int>(longest_label)),
        slots(smaller(classes, max_length + 1)) {}
  explicit Sizes(const ViewCall& call) : Sizes(call.input(kData).shape(), call.plan()) {}

  int frames;
  int samples;
  int classes;
  int max_length;
  /// A frame's emissions and posteriors are kept in slots: one for each class or, if that makes fewer, one for
  /// the blank followed by one for each position. A repeated label's posterior goes to its first position.
  int slots;

  NDRT_INLINE bool slots_are_classes() const { return slots == classes; }
  NDRT_INLINE int blank_slot(int blank) const { return slots_are_classes() ? blank : 0; }
  NDRT_INLINE int slot_of(int position, int label) const { return slots_are_classes() ? label : position + 1; }
};

enum class Outcome : int { aligned, impossible, not_a_number };

struct Sample {
  int frames;  ///< The data's whole length, if the sample's is bad.
  int length;
  Outcome outcome;
};

/// Whether a frame's gradient is the same for every class, and if so its value.
template <class Real>
NDRT_INLINE bool has_constant_gradient(const Sample& sample, std::int64_t frame, Real& value) {
  value = frame < sample.frames && sample.outcome == Outcome::not_a_number ? math::kNaN<Real> : Real{0};
  return frame >= sample.frames || sample.outcome != Outcome::aligned;
}

/// One sample's gradient for a class, from its probability and its posterior.
template <class Real>
struct Gradient {
  Real weight;
  bool has_softmax;

  NDRT_INLINE Real softmax_weight() const { return has_softmax ? weight : Real{0}; }
  NDRT_INLINE Real operator()(Real probability, Real posterior) const {
    // Adding 0 turns -0 into 0.
    return (math::select(has_softmax, probability, Real{0}) - posterior) * weight + Real{0};
  }
};

/// How the samples' losses make the result.
class Objective {
 public:
  Objective(const Attributes& options, int samples)
      : reduction_(options.reduction),
        samples_(samples),
        log_probs_(options.log_probs),
        zero_infinity_(options.zero_infinity),
        zero_if_too_short_(options.zero_if_too_short) {}

  NDRT_INLINE bool reduces() const { return reduction_ != CtcReduction::none; }
  NDRT_INLINE bool averages() const { return reduction_ == CtcReduction::mean; }

  template <class Real>
  NDRT_INLINE Gradient<Real> gradient(int length, Real incoming) const {
    return {averages()
                ? incoming * math::reciprocal(static_cast<Real>(larger(length, 1)) * static_cast<Real>(samples_))
                : incoming,
            !log_probs_};
  }

  /// What a sample adds to the result. `total` is its label's probability.
  template <class Real>
  NDRT_HOST_DEVICE double loss(const Targets& targets, int sample, const Sample& info, Scaled<Real> total) const {
    if (info.outcome == Outcome::not_a_number) return math::kNaN<double>;
    if (info.outcome == Outcome::impossible) {
      const bool is_free = zero_infinity_ || (zero_if_too_short_ && targets.frames_needed(sample) > info.frames);
      return is_free ? 0 : math::kInfinity<double>;
    }
    const Scaled<Real> normal = total.normalised();
    const double loss =
        0 - std::log(normal.mantissa) - normal.exponent * 0.6931471805599453094 + info.frames * kLogOfDither;
    const double kept = log_probs_ ? loss : larger(loss, 0.0);
    return averages() ? kept / larger(info.length, 1) : kept;
  }

  NDRT_INLINE double reduce(double sum) const { return averages() ? sum / samples_ : sum; }

 private:
  CtcReduction reduction_;
  int samples_;
  bool log_probs_;
  bool zero_infinity_;
  bool zero_if_too_short_;
};

/// What ctc_loss saves: for each sample, a row for each frame and a row for its labels. All is in one array, since
/// ndrt.torch pays dearly for each allocation. Its dtype is an integer as wide as Real, so that an embedder that
/// looks for NaNs finds none.
template <class Real>
class Saved {
 public:
  /// After its slots, a row has room for a Normaliser or a Sample.
  static constexpr int kTail = sizeof(Sample) / sizeof(int);
  using Word = std::conditional_t<sizeof(Real) == 4, std::int32_t, std::int64_t>;

  static Shape shape(const Sizes& sizes) { return {sizes.samples, sizes.frames + 1, sizes.slots + kTail}; }

  Saved() = default;
  explicit Saved(const ArrayView& words)
      : words_(words.data<Word>()),
        frames_(words.shape()[1] - 1),
        slots_(static_cast<int>(words.shape()[2]) - kTail) {}

  NDRT_INLINE int slots() const { return slots_; }
  NDRT_INLINE Real* posteriors(std::int64_t sample, std::int64_t frame) const {
    return reinterpret_cast<Real*>(row(sample, frame));
  }
  NDRT_INLINE Normaliser<Real> normaliser(std::int64_t sample, std::int64_t frame) const {
    return {posteriors(sample, frame)[slots_], posteriors(sample, frame)[slots_ + 1]};
  }
  NDRT_INLINE void set_normaliser(std::int64_t sample, std::int64_t frame, Normaliser<Real> normaliser) const {
    posteriors(sample, frame)[slots_] = normaliser.shift;
    posteriors(sample, frame)[slots_ + 1] = normaliser.scale;
  }

  /// A slot that is not used may have -1, and has posteriors of 0.
  NDRT_INLINE int* slot_classes(std::int64_t sample) const { return reinterpret_cast<int*>(row(sample, frames_)); }
  NDRT_INLINE Sample& info(std::int64_t sample) const {
    return *reinterpret_cast<Sample*>(slot_classes(sample) + slots_);
  }

 private:
  NDRT_INLINE Word* row(std::int64_t sample, std::int64_t index) const {
    return words_ + (sample * (frames_ + 1) + index) * (slots_ + kTail);
  }

  Word* words_ = nullptr;
  std::int64_t frames_ = 0;
  int slots_ = 0;
};

template <class Real>
struct Problem {
  Problem(const KernelCall& call, Mode wanted)
      : mode(wanted),
        sizes(call),
        input_rule(call.options<Attributes>().log_probs, sizes.frames),
        objective(call.options<Attributes>(), sizes.samples),
        data(call.input(kData)),
        targets(call) {
    if (writes_gradient()) grad = Frames<Real>(call.output(mode == Mode::fused ? 1 : 0));
    data.reorder(call.options<Attributes>().frame_order, sizes.frames);
    grad.reorder(call.options<Attributes>().frame_order, sizes.frames);
    if (mode == Mode::recorded) saved = Saved<Real>(call.output(1));
    if (mode == Mode::posteriors) return;
    loss = reinterpret_cast<Real*>(address(call.output(0)));
    loss_stride = objective.reduces() ? 0 : call.output(0).strides()[0];
  }

  NDRT_INLINE bool writes_gradient() const { return mode == Mode::fused || mode == Mode::posteriors; }
  NDRT_INLINE bool reduces() const { return mode != Mode::posteriors && objective.reduces(); }
  NDRT_INLINE Gradient<Real> gradient(int length) const {
    return mode == Mode::posteriors ? Gradient<Real>{-1, false} : objective.gradient(length, Real{1});
  }

  /// `total` is the probability of the sample's label.
  NDRT_INLINE Sample judge(int frames, int length, bool is_valid, Scaled<Real> total) const {
    Sample info{frames < 0 ? sizes.frames : frames, length, Outcome::aligned};
    if (total.is_zero()) info.outcome = Outcome::impossible;
    if (!is_valid || total.mantissa != total.mantissa) info.outcome = Outcome::not_a_number;
    return info;
  }

  /// Writes a sample's loss: to `terms`, if they are to be reduced.
  NDRT_HOST_DEVICE void conclude(int sample, const Sample& info, Scaled<Real> total, double* terms) const {
    if (mode == Mode::recorded) saved.info(sample) = info;
    if (mode == Mode::posteriors) return;
    const double term = objective.loss(targets, sample, info, total);
    if (reduces()) {
      terms[sample] = term;
    } else {
      loss[sample * loss_stride] = static_cast<Real>(term);
    }
  }

  Mode mode;
  Sizes sizes;
  InputRule<Real> input_rule;
  Objective objective;
  Frames<Real> data;
  Frames<Real> grad;
  Saved<Real> saved;
  Real* loss = nullptr;
  std::int64_t loss_stride = 0;
  Targets targets;
};

/// The inputs of backward's op are the data, the loss's gradient, and the saved outputs.
template <class Real>
struct BackwardProblem {
  explicit BackwardProblem(const KernelCall& call)
      : sizes(call.input(0).shape(), 0),
        objective(call.options<Attributes>(), sizes.samples),
        data(call.input(0)),
        loss_grad(reinterpret_cast<const Real*>(address(call.input(1)))),
        loss_grad_stride(objective.reduces() ? 0 : call.input(1).strides()[0]),
        saved(call.input(2)),
        grad(call.output()) {}

  NDRT_INLINE Gradient<Real> gradient(std::int64_t sample) const {
    return objective.gradient(saved.info(sample).length, loss_grad[sample * loss_grad_stride]);
  }

  /// As has_constant_gradient. A sample of weight 0 gets 0, even if its loss is NaN.
  NDRT_INLINE bool is_constant(std::int64_t frame, std::int64_t sample, Real& value) const {
    if (!has_constant_gradient(saved.info(sample), frame, value)) return false;
    if (loss_grad[sample * loss_grad_stride] == 0) value = 0;
    return true;
  }

  /// Log-probabilities have no shift, and may be above 0. The exponential holds as far as a float's range.
  NDRT_INLINE static Real probability(Real logit, Normaliser<Real> frame) {
    return math::exp_nonpositive(smaller(logit - frame.shift, Real{88})) * frame.scale;
  }

  /// Corrects the class in `slot`, in a row that has been written without the posteriors.
  template <class T>
  NDRT_INLINE void write_slot(std::int64_t frame, std::int64_t sample, int slot, Gradient<Real> gradient) const {
    const Real posterior = saved.posteriors(sample, frame)[slot];
    const int label = saved.slot_classes(sample)[slot];
    if (posterior == 0) return;
    const Real logit = data.template row<T>(frame, sample)[label * data.stride()];
    grad.template row<T>(frame, sample)[label * grad.stride()] =
        static_cast<T>(gradient(probability(logit, saved.normaliser(sample, frame)), posterior));
  }

  Sizes sizes;
  Objective objective;
  Frames<Real> data;
  const Real* loss_grad;
  std::int64_t loss_grad_stride;
  Saved<Real> saved;
  Frames<Real> grad;
};

std::int64_t cpu_workspace(const Sizes& sizes, Mode mode, DType dtype, int threads);
void forward_on_cpu(const KernelCall& call, Mode mode);
void backward_on_cpu(const KernelCall& call);

std::int64_t gpu_workspace(const Sizes& sizes, Mode mode, DType dtype);
void forward_on_gpu(const KernelCall& call, Mode mode);
void backward_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail::ctc
