#pragma once

// One step of one unit, forward and backward, for each kind of cell.

#include <ndrt/ops/rnn.h>

#include "ops/engine/functions.h"

namespace ndrt::detail::rnn {

/// A few values of one unit. In memory they lie a layer's width apart.
template <class Real, int Count>
struct PerUnit {
  Real at[Count];

  static constexpr int kCount = Count;

  static NDRT_INLINE PerUnit load(const Real* first, std::int64_t units) {
    PerUnit values;
    for (int i = 0; i < Count; ++i) values.at[i] = first[i * units];
    return values;
  }

  template <class T>
  NDRT_INLINE void store(T* first, std::int64_t units) const {
    for (int i = 0; i < Count; ++i) first[i * units] = static_cast<T>(at[i]);
  }

  NDRT_INLINE PerUnit<Compute<Real>, Count> widened() const {
    PerUnit<Compute<Real>, Count> values;
    for (int i = 0; i < Count; ++i) values.at[i] = at[i];
    return values;
  }

  NDRT_INLINE Real operator[](int i) const { return at[i]; }

  NDRT_INLINE PerUnit operator+(const PerUnit& other) const {
    PerUnit sum;
    for (int i = 0; i < Count; ++i) sum.at[i] = at[i] + other.at[i];
    return sum;
  }
};

/// A unit's state, or its gradient.
template <class Real>
struct State {
  Real h;
  Real c;
};

template <class Real>
NDRT_INLINE Real sigmoid(Real x) {
#ifdef __CUDA_ARCH__
  // This reciprocal is right to the last place but one, and has no branch.
  if (sizeof(Real) == 4) return __fdividef(1, 1 + math::exp(-x));
#endif
  return 1 / (1 + math::exp(-x));
}

/// `forward` takes the gates' two sums, that of the input and that of the state, each with its bias. It advances
/// the state and returns what backward needs, which begins with the earlier h. `backward` gives the gradients of
/// both sums, and leaves in `grad` the part of the earlier state's gradient that does not pass through the weights.
template <class R, int GateCount, int SavedCount, bool SumsDiffer = false>
struct CellTypes {
  using Real = R;
  using Gates = PerUnit<Real, GateCount>;
  using Saved = PerUnit<Real, SavedCount>;
  struct GateGrads {
    Gates of_input;
    Gates of_state;
  };

  static constexpr int kGates = GateCount;
  static constexpr int kSaved = SavedCount;
  static constexpr bool kSumsDiffer = SumsDiffer;  ///< Whether the two gradients can differ.
};

template <class Real>
struct Elman : CellTypes<Real, 1, 2> {
  using typename Elman::CellTypes::GateGrads;
  using typename Elman::CellTypes::Gates;
  using typename Elman::CellTypes::Saved;

  NDRT_INLINE Saved forward(const Gates& a, const Gates& u, State<Real>& state) const {
    const Real earlier = state.h;
    const Real sum = a[0] + u[0];
    state.h = math::select(is_relu, math::select(sum < 0, Real(0), sum), math::tanh(sum));
    return {{earlier, state.h}};
  }

  NDRT_INLINE GateGrads backward(const Saved& saved, State<Real>& grad) const {
    const Real h = saved[1];
    const Gates gates{{math::select(is_relu, math::select(h <= 0, Real(0), grad.h), grad.h * (1 - h * h))}};
    grad.h = 0;
    return {gates, gates};
  }

  bool is_relu;
};

template <class Real>
struct Lstm : CellTypes<Real, 4, 6> {
  using typename Lstm::CellTypes::GateGrads;
  using typename Lstm::CellTypes::Gates;
  using typename Lstm::CellTypes::Saved;

  NDRT_INLINE Saved forward(const Gates& a, const Gates& u, State<Real>& state) const {
    const Real i = sigmoid(a[0] + u[0]);
    const Real f = sigmoid(a[1] + u[1]);
    const Real g = math::tanh(a[2] + u[2]);
    const Real o = sigmoid(a[3] + u[3]);
    const Saved saved{{state.h, state.c, i, f, g, o}};
    state.c = f * state.c + i * g;
    state.h = o * math::tanh(state.c);
    return saved;
  }

  NDRT_INLINE GateGrads backward(const Saved& saved, State<Real>& grad) const {
    const Real earlier = saved[1];
    const Real i = saved[2];
    const Real f = saved[3];
    const Real g = saved[4];
    const Real o = saved[5];
    const Real squashed = math::tanh(f * earlier + i * g);
    const Real c = grad.c + grad.h * o * (1 - squashed * squashed);
    const Gates gates{
        {c * g * i * (1 - i), c * earlier * f * (1 - f), c * i * (1 - g * g), grad.h * squashed * o * (1 - o)}};
    grad = {0, c * f};
    return {gates, gates};
  }
};

template <class Real>
struct Gru : CellTypes<Real, 3, 5, true> {
  using typename Gru::CellTypes::GateGrads;
  using typename Gru::CellTypes::Gates;
  using typename Gru::CellTypes::Saved;

  NDRT_INLINE Saved forward(const Gates& a, const Gates& u, State<Real>& state) const {
    const Real r = sigmoid(a[0] + u[0]);
    const Real z = sigmoid(a[1] + u[1]);
    const Real n = math::tanh(a[2] + r * u[2]);
    const Saved saved{{state.h, r, z, n, u[2]}};
    state.h = (1 - z) * n + z * state.h;
    return saved;
  }

  NDRT_INLINE GateGrads backward(const Saved& saved, State<Real>& grad) const {
    const Real r = saved[1];
    const Real z = saved[2];
    const Real n = saved[3];
    const Real of_n = grad.h * (1 - z) * (1 - n * n);
    const Real of_r = of_n * saved[4] * r * (1 - r);
    const Real of_z = grad.h * (saved[0] - n) * z * (1 - z);
    grad.h *= z;
    return {{{of_r, of_z, of_n}}, {{of_r, of_z, of_n * r}}};
  }
};

template <class Real, class Visitor>
constexpr auto visit_cell(RNNMode mode, const Visitor& visitor) {
  if (mode == RNNMode::lstm) return visitor(Lstm<Real>());
  if (mode == RNNMode::gru) return visitor(Gru<Real>());
  return visitor(Elman<Real>{{}, mode == RNNMode::rnn_relu});
}

}  // namespace ndrt::detail::rnn
