#pragma once

// What the CPU's and the GPU's kernels are given, and the layout of what forward saves for backward.

#include "ops/ctc/scaled.h"
#include "ops/ctc/targets.h"

namespace ndrt::inline v1::detail::ctc {

enum class Mode {
  loss_only,  ///< Stores no lattice.
  fused,      ///< Writes the gradient too.
  recorded,   ///< Saves what backward needs to write it.
};

struct Sizes {
  explicit Sizes(const ViewCall& call)
      : frames(static_cast<int>(call.input(kLogits).shape()[0])),
        samples(static_cast<int>(call.input(kLogits).shape()[1])),
        classes(static_cast<int>(call.input(kLogits).shape()[2])),
        max_length(static_cast<int>(call.input(kLabels).shape()[1])),
        slots(smaller(classes, max_length + 1)) {}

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
  NDRT_INLINE std::int64_t row_of(int sample, std::int64_t frame) const {
    return std::int64_t{sample} * frames + frame;
  }
};

enum class Outcome : int { aligned, impossible, not_a_number };

struct Sample {
  int frames;
  int length;  ///< -1 if a label or a length is bad.
  Outcome outcome;
};

template <class Real>
NDRT_INLINE Outcome outcome_of(const Sample& sample, Scaled<Real> total) {
  if (sample.length < 0 || total.mantissa != total.mantissa) return Outcome::not_a_number;
  return total.is_zero() ? Outcome::impossible : Outcome::aligned;
}

template <class Real>
NDRT_HOST_DEVICE Real loss_of(Outcome outcome, Scaled<Real> total) {
  if (outcome != Outcome::aligned) return outcome == Outcome::impossible ? math::kInfinity<Real> : math::kNaN<Real>;
  const Scaled<Real> normal = total.normalised();
  const double log = std::log(static_cast<double>(normal.mantissa)) + normal.exponent * 0.6931471805599453094;
  return static_cast<Real>(larger(-log, 0.0));
}

/// Whether a frame's gradient is the same for every class, and if so its value.
template <class Real>
NDRT_INLINE bool has_constant_gradient(const Sample& sample, std::int64_t frame, Real& value) {
  value = frame < sample.frames && sample.outcome == Outcome::not_a_number ? math::kNaN<Real> : Real{0};
  return frame >= sample.frames || sample.outcome != Outcome::aligned;
}

/// The saved outputs of ctc_loss. Rows are ordered as by Sizes::row_of.
template <class Real>
struct Saved {
  static constexpr std::size_t kCount = 4;

  static void declare(Inference& call, const Sizes& sizes) {
    call.saved_output({sizes.samples, sizes.frames, 2}, dtype_of<Real>);
    call.saved_output({sizes.samples, sizes.frames, sizes.slots}, dtype_of<Real>);
    call.saved_output({sizes.samples, sizes.slots}, DType::int32);
    call.saved_output({sizes.samples, sizeof(Sample) / sizeof(int)}, DType::int32);
  }

  /// `view(i)` gives the i-th of them.
  template <class ViewAt>
  static Saved from(const ViewAt& view) {
    return {reinterpret_cast<Normaliser<Real>*>(address(view(0))), reinterpret_cast<Real*>(address(view(1))),
            reinterpret_cast<int*>(address(view(2))), reinterpret_cast<Sample*>(address(view(3)))};
  }

  Normaliser<Real>* normalisers;
  Real* posteriors;
  int* slot_classes;  ///< Not set for a slot that is not used, whose posteriors are 0.
  Sample* samples;
};

template <class Real>
struct Problem {
  Problem(const KernelCall& call, Mode wanted)
      : mode(wanted),
        sizes(call),
        targets(call),
        logits(call.input<Real, 3>(kLogits)),
        loss(call.output<Real, 1>(0)) {
    if (mode == Mode::fused) grad = call.output<Real, 3>(1);
    if (mode == Mode::recorded)
      saved = Saved<Real>::from([&](int i) -> const ArrayView& { return call.output(1 + i); });
  }

  Mode mode;
  Sizes sizes;
  Targets targets;
  StridedView<const Real, 3> logits;
  StridedView<Real, 1> loss;
  StridedView<Real, 3> grad;
  Saved<Real> saved{};
};

/// The inputs of backward's op are the logits, the loss's gradient, and the saved outputs.
template <class Real>
struct BackwardProblem {
  explicit BackwardProblem(const KernelCall& call)
      : logits(call.input<Real, 3>(0)),
        loss_grad(call.input<Real, 1>(1)),
        saved(Saved<Real>::from([&](int i) -> const ArrayView& { return call.input(2 + i); })),
        slots(static_cast<int>(call.input(3).shape()[2])),
        grad(call.output<Real, 3>()) {}

  NDRT_INLINE std::int64_t row_of(std::int64_t sample, std::int64_t frame) const {
    return sample * logits.extent(0) + frame;
  }

  NDRT_INLINE static Real probability(Real logit, Normaliser<Real> frame) {
    return frame_rule<Real>().weight(logit, frame.shift) * frame.scale;
  }

  /// Writes the gradient of the class in `slot`. Where slots are not classes, the row has been written without
  /// the posteriors, so one of 0 needs no second write.
  NDRT_INLINE void write_slot(std::int64_t frame, std::int64_t sample, int slot) const {
    const std::int64_t row = row_of(sample, frame);
    const Real posterior = saved.posteriors[row * slots + slot];
    const int label = saved.slot_classes[sample * slots + slot];
    if (posterior == 0 && slots < grad.extent(2)) return;
    grad(frame, sample, label) =
        (probability(logits(frame, sample, label), saved.normalisers[row]) - posterior) * loss_grad(sample);
  }

  StridedView<const Real, 3> logits;
  StridedView<const Real, 1> loss_grad;
  Saved<Real> saved;
  int slots;
  StridedView<Real, 3> grad;
};

/// Calls `visitor(Real{})` with the type in which logits of `dtype` are computed.
template <class Visitor>
decltype(auto) visit_real(DType dtype, const Visitor& visitor) {
  return dtype == DType::float64 ? visitor(double{}) : visitor(float{});
}

std::int64_t cpu_workspace(const Sizes& sizes, Mode mode, DType dtype);
void forward_on_cpu(const KernelCall& call, Mode mode);
void backward_on_cpu(const KernelCall& call);

std::int64_t gpu_workspace(const Sizes& sizes, Mode mode, DType dtype);
void forward_on_gpu(const KernelCall& call, Mode mode);
void backward_on_gpu(const KernelCall& call);

}  // namespace ndrt::inline v1::detail::ctc
