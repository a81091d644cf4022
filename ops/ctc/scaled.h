#pragma once

// CTC's arithmetic, for both devices. A probability is a mantissa with an exponent of its own: unlike a
// logarithm it loses no digits as it shrinks, and the recurrence needs no exp or log.

#include "ops/ctc/softmax_row.h"

namespace ndrt::detail::ctc {

/// Exponents stop here, so that three of them can be added.
inline constexpr int kZeroExponent = -(1 << 29);
/// Anything lower counts as 0. The gap to kZeroExponent is more than a zero can grow by being added to itself.
inline constexpr int kLeastExponent = -(1 << 28);
/// A step multiplies a mantissa by less than 6, so this many keep it far from overflow.
inline constexpr int kStepsPerNormalisation = 8;

template <class Real>
struct ScaledFields {
  Real mantissa;
  int exponent;
};

/// The padding is a member, so that stores write it: loads read it anyway, which initcheck would report. An empty
/// [[no_unique_address]] member for float will not do: nvcc 13.0 then indexes arrays with the wrong stride.
template <>
struct ScaledFields<double> {
  double mantissa;
  int exponent;
  int padding;
};

/// mantissa * 2^exponent. The mantissa is 1 or more. It is only ever multiplied and added, so a NaN survives.
template <class Real>
struct alignas(2 * sizeof(Real)) Scaled : ScaledFields<Real> {
  using ScaledFields<Real>::mantissa;
  using ScaledFields<Real>::exponent;

  NDRT_INLINE static Scaled zero() { return {1, kZeroExponent}; }
  NDRT_INLINE static Scaled one() { return {1, 0}; }

  NDRT_INLINE bool is_zero() const { return exponent < kLeastExponent; }

  /// The same number with a mantissa below 2.
  NDRT_INLINE Scaled normalised() const {
    using E = math::Encoding<Real>;
    using Bits = typename E::Bits;
    const Bits field = bit_cast<Bits>(mantissa) & bit_cast<Bits>(math::kInfinity<Real>);
    const Real inverse = bit_cast<Real>((Bits{2} * E::kBias << E::kFractionBits) - field);
    return {mantissa * inverse, exponent + static_cast<int>(field >> E::kFractionBits) - E::kBias};
  }

  NDRT_INLINE friend Scaled operator+(Scaled a, Scaled b) {
    const int top = larger(a.exponent, b.exponent);
    return {a.mantissa * math::pow2<Real>(a.exponent - top) + b.mantissa * math::pow2<Real>(b.exponent - top), top};
  }

  NDRT_INLINE friend Scaled operator*(Scaled a, Scaled b) {
    return {a.mantissa * b.mantissa, larger(a.exponent + b.exponent, kZeroExponent)};
  }
};

/// (a + b) * factor. In a silence, b may be too small to change a in frame after frame, and a plain sum would lose
/// every such b. Added to the product before rounding, b tips the rounding as often as it should.
template <class Real>
NDRT_INLINE Scaled<Real> sum_times(Scaled<Real> a, Scaled<Real> b, Scaled<Real> factor) {
  const int top = larger(a.exponent, b.exponent);
  const Real own = a.mantissa * math::pow2<Real>(a.exponent - top);
  const Real added = b.mantissa * math::pow2<Real>(b.exponent - top) * factor.mantissa;
#ifdef __CUDA_ARCH__
  const Real mantissa = fma(own, factor.mantissa, added);
#else
  // A CPU may have no fused operation. A confident emission's mantissa is just under 2, so this does as well.
  const Real mantissa = 2 * own + (own * (factor.mantissa - 2) + added);
#endif
  return {mantissa, larger(top + factor.exponent, kZeroExponent)};
}

template <class Real>
NDRT_INLINE Scaled<Real> choose(bool first, Scaled<Real> a, Scaled<Real> b) {
  return {first ? a.mantissa : b.mantissa, first ? a.exponent : b.exponent};
}

/// Logits of -1e30 and below are masks, and a frame with nothing else has no probability anywhere.
template <class Real>
NDRT_INLINE SoftmaxRule<Real> frame_rule() {
  return {.floor = Real(-1e30F) * Real(0.999), .scale_if_masked = 0};
}

/// Turns what softmax finds in a frame into its normaliser.
template <class Real>
class InputRule {
 public:
  // Log-probabilities may be above 0, but not so far that their sum over the frames could overflow an exponent.
  InputRule(bool log_probs, int frames)
      : log_probs_(log_probs), most_(Real(-kLeastExponent) / 4 / static_cast<Real>(larger(frames, 1))) {}

  NDRT_INLINE Normaliser<Real> operator()(Normaliser<Real> softmax) const {
    if (!log_probs_) return softmax;
    return {0, softmax.scale == softmax.scale && softmax.shift <= most_ ? Real{1} : math::kNaN<Real>};
  }

 private:
  bool log_probs_;
  Real most_;
};

/// Every emission carries this factor. Times a probability within a few roundings of 1, as in a confident silence,
/// a state would hardly move, and so would round the same way in frame after frame.
inline constexpr float kDither = 0.99F;
inline constexpr double kLogOfDither = -0.010050326220427584;

/// A class's probability in a frame, however far its logit is below the highest, times kDither.
template <class Real>
NDRT_INLINE Scaled<Real> emission(Real logit, Normaliser<Real> frame) {
  constexpr Real kLowestGap = Real(kLeastExponent) * Real(0.69);
  const Real gap = logit - frame.shift;
  const bool possible = (gap > kLowestGap) & (gap < -kLowestGap);
  // The subtraction's rounding error, by Knuth's two-sum. For a gap of 100 it would cost 4e-6 in every frame.
  const Real shift_part = gap - logit;
  const Real lost = (logit - (gap - shift_part)) - (frame.shift + shift_part);
  const auto [exponent, rest] = math::reduce_by_ln2(math::select(possible, gap, Real{0}));
  const Real weight = 1 + math::expm1_near_zero(math::clamp(rest + lost, Real{-1}, Real{1}));
  const Real scale = math::select(frame.scale == 0, Real{1}, frame.scale) * kDither;
  return Scaled<Real>{weight * scale, exponent + (possible ? 0 : kZeroExponent)}.normalised();
}

template <class Real>
NDRT_INLINE Real probability_of(Scaled<Real> emitted) {
  return emitted.mantissa * math::pow2<Real>(emitted.exponent) * static_cast<Real>(1.0 / kDither);
}

/// The two states of one position of a label: the blank that comes before it, and the label itself.
template <class Real>
struct alignas(16) Position {
  Scaled<Real> blank;
  Scaled<Real> label;

  /// One step of the alpha or beta recursion. `neighbour` is the label state of the position before, and `differs`
  /// says whether that position has another class. Returns the sum that enters the label state, before its
  /// emission.
  NDRT_INLINE Scaled<Real> advance(Scaled<Real> neighbour, bool differs, Scaled<Real> blank_emission,
                                   Scaled<Real> label_emission) {
    const Scaled<Real> arrived = label + choose(differs, blank + neighbour, blank);
    blank = sum_times(blank, neighbour, blank_emission);
    label = arrived * label_emission;
    return arrived;
  }

  NDRT_INLINE void normalise() {
    blank = blank.normalised();
    label = label.normalised();
  }
};

/// Rounding moves all alphas together, and all betas, in float32 by up to 3e-8 a frame. So in a long sample,
/// posteriors are divided by the label's probability as alpha and beta give it at a nearby border between frames:
/// that estimate has the same drift.
NDRT_INLINE constexpr bool drifts(int frames) { return frames > 200; }

/// Posteriors are summed as fixed-point integers, so that the order of the terms cannot matter.
template <class Real>
struct Posterior {
  using Fixed = std::conditional_t<sizeof(Real) == 4, int, long long>;
  static constexpr int kFractionBits = 8 * sizeof(Real) - 2;
  static constexpr Fixed kOne = Fixed{1} << kFractionBits;

  /// `total` is the label's probability, and is not zero.
  NDRT_INLINE explicit Posterior(Scaled<Real> total)
      : inverse_(static_cast<Real>(kOne) * math::reciprocal(total.normalised().mantissa)),
        exponent_(total.normalised().exponent) {}

  /// A label state's posterior, from its alpha and beta, both without the frame's emission.
  NDRT_INLINE Fixed of(Scaled<Real> forward, Scaled<Real> backward, Scaled<Real> emitted) const {
    const int exponent = forward.exponent + backward.exponent + emitted.exponent - exponent_;
    const Real share = forward.mantissa * backward.mantissa * emitted.mantissa * inverse_;
    // Cut off well above the subnormals, which are slow on a CPU, and far below one fixed-point unit.
    return static_cast<Fixed>(
        math::select(exponent < -120, Real{0}, share) * math::pow2<Real>(smaller(exponent, 2)) + Real(0.5));
  }

  /// The posterior of the paths that enter a position at a border. `before` and `neighbour` are alphas in the frame
  /// before the border. `after` has the betas of the same blank and label, in the frame after.
  NDRT_INLINE Fixed at_border(Position<Real> before, Scaled<Real> neighbour, bool differs,
                              Position<Real> after) const {
    before.advance(neighbour, differs, after.blank, after.label);
    return of((before.blank + before.label).normalised(), Scaled<Real>::one(), Scaled<Real>::one());
  }

  /// A copy that is renormalised for drift: posteriors that add up to `sum` under this object add up to 1 under the
  /// copy.
  NDRT_INLINE Posterior corrected(Fixed sum) const {
    Posterior result = *this;
    result.inverse_ *= math::reciprocal(to_real(sum));
    return result;
  }

  /// Only label states are stored: the blank has what they leave.
  NDRT_INLINE static Fixed of_blank(Fixed of_labels, bool is_masked) {
    return is_masked ? Fixed{0} : larger(kOne - of_labels, Fixed{0});
  }

  NDRT_INLINE static Real to_real(Fixed sum) { return static_cast<Real>(sum) / static_cast<Real>(kOne); }

 private:
  Real inverse_;
  int exponent_;
};

}  // namespace ndrt::detail::ctc
