#pragma once

// The gradients that need their input. The forward pass saves each output's last state. A rule turns that and the
// output's gradient into two numbers, and then gives each element's gradient from the element and those two. A half
// type has the states and the rules of float.

#include "ops/engine/workspace.h"
#include "ops/reduce/extremes.h"
#include "ops/reduce/products.h"

namespace ndrt::detail {

template <class Real>
struct Coefficients {
  Real first;
  Real second;
};

/// The elements that tie for the extreme share its gradient.
template <class T>
struct MaxSlope {
  using Real = Compute<T>;
  using State = typename MaxWithTies<T>::State;

  Max<T> values;
  Real count;

  static MaxSlope of(bool is_lowest, std::int64_t count) {
    return {is_lowest ? Max<T>::turned_round() : Max<T>{}, static_cast<Real>(count)};
  }

  NDRT_INLINE Coefficients<Real> prepare(const State& state, Real grad) const {
    return {values.turn(state.highest), grad / math::select(state.highest == values.identity(), count, state.ties)};
  }

  struct Apply {
    NDRT_INLINE Real operator()(Real x, Real best, Real share) const {
      return math::select(x == best, share, Real{0});
    }
  };
};

/// An element at -inf has no weight, even if all are at -inf, and the elements at +inf share the whole weight.
template <class T>
struct LogSumExpSlope {
  using Real = Compute<T>;
  using State = typename LogSumExp<T>::State;

  static LogSumExpSlope of(bool, std::int64_t) { return {}; }

  NDRT_INLINE Coefficients<Real> prepare(const State& state, Real grad) const {
    const bool has_none = (grad == 0) | ((state.highest == -math::kInfinity<Real>)&(state.total == state.total));
    return {state.highest, math::select(has_none, Real{0}, grad / state.total)};
  }

  struct Apply {
    NDRT_INLINE Real operator()(Real x, Real highest, Real share) const {
      const Real weight = math::exp_nonpositive(math::select(x == highest, Real{0}, x - highest));
      return math::select((weight == 0) | (share == 0), Real{0}, weight * share);
    }
  };
};

/// The product of the other elements, found without dividing by a zero. The whole product may be out of range where
/// that is not, so it is written as `leading * scale * scale`. The scale is negative if there is a zero.
template <class T>
struct ProductSlope {
  using Real = Compute<T>;
  using State = typename ProductWithZeros<T>::State;

  static ProductSlope of(bool, std::int64_t) { return {}; }

  NDRT_INLINE Coefficients<Real> prepare(const State& state, Real grad) const {
    constexpr int kMost = math::Encoding<Real>::kBias - 2;
    const auto within = [](int n, int most) { return smaller(larger(n, -most), most); };
    const WideProduct whole = state.nonzero * Product<T>{}.lift(grad, 0);
    const int own_bits = within(math::exponent_of(whole.mantissa), WideProduct::kBitsPerStep);
    const int bits = own_bits + WideProduct::kBitsPerStep * static_cast<int>(math::clamp(whole.steps, -8.0, 8.0));
    const int scale_bits = within((bits - within(bits, kMost)) / 2, kMost);
    const double leading =
        whole.mantissa * math::pow2<double>(-own_bits) * math::pow2<double>(within(bits - 2 * scale_bits, 1022));
    const auto scale = static_cast<double>(math::pow2<Real>(scale_bits));
    return {static_cast<Real>(math::select(state.zeros > 1, 0.0, leading)),
            static_cast<Real>(math::select(state.zeros > 0, -scale, scale))};
  }

  struct Apply {
    NDRT_INLINE Real operator()(Real x, Real leading, Real scale) const {
      const Real others = leading / ProductWithZeros<T>::nonzero(x) * scale * scale;
      return math::select((x == 0) ^ (scale < 0), Real{0}, others);
    }
  };
};

struct SlopeOptions : AxesOptions {
  bool is_lowest = false;
};

/// The inputs of a slope's op.
enum SlopeInput { kSlopeData, kSlopeStates, kSlopeGrad };

template <class Real>
struct SlopeBuffers {
  SlopeBuffers(Workspace& workspace, std::int64_t outputs)
      : firsts(workspace.take<Real>(outputs)), seconds(workspace.take<Real>(outputs)) {}

  Real* firsts;
  Real* seconds;
};

template <class Slope, class T>
struct PrepareSlopes {
  Slope slope;
  const typename Slope::State* states;
  const T* grads;
  SlopeBuffers<Compute<T>> buffers;

  NDRT_INLINE void operator()(std::int64_t i) const {
    const Coefficients<Compute<T>> found = slope.prepare(states[i], grads[i]);
    buffers.firsts[i] = found.first;
    buffers.seconds[i] = found.second;
  }
};

/// Unless `ReadsHalves`, the gradient of a half type comes as float32.
template <class Device, template <class> class Slope, bool ReadsHalves>
void run_slope(const KernelCall& call) {
  const ArrayView& data = call.input(kSlopeData);
  const ArrayView& grad = call.input(kSlopeGrad);
  if (data.size() == 0) return;
  const auto& options = call.options<SlopeOptions>();
  const Shape shape = reduced_shape(data.shape(), options, true);
  visit_domain<Domain::real>(data.dtype(), [&]<class T>(T) {
    using Real = Compute<T>;
    using Grad = std::conditional_t<ReadsHalves, T, Real>;
    Workspace workspace(call.workspace());
    const SlopeBuffers<Real> buffers(workspace, grad.size());
    const auto* states = reinterpret_cast<const typename Slope<Real>::State*>(address(call.input(kSlopeStates)));
    const auto slope = Slope<Real>::of(options.is_lowest, data.size() / grad.size());
    Device::for_each(call, grad.size(),
                     PrepareSlopes<Slope<Real>, Grad>{slope, states, grad.data<Grad>(), buffers});
    Device::template map<T, T, Real, Real>(call, typename Slope<Real>::Apply{}, call.output(), data,
                                           ArrayView(buffers.firsts, dtype_of<Real>, shape),
                                           ArrayView(buffers.seconds, dtype_of<Real>, shape));
  });
}

template <template <class> class Slope>
void run_slope_on_gpu(const KernelCall& call);

/// The `gradient` of each record.
void max_gradient(Backward& call);
void min_gradient(Backward& call);
void product_gradient(Backward& call);
void logsumexp_gradient(Backward& call);

}  // namespace ndrt::detail
