#pragma once

#include "ops/random/distributions.h"

namespace ndrt::detail {

/// One draw, by Marsaglia and Tsang, "A simple method for generating gamma variables" (2000). Each attempt takes a
/// Philox block of its own, so that no element depends on how many attempts the others needed.
template <class T>
struct DrawGamma {
  using Real = Compute<T>;

  /// An attempt fails once in twenty at most.
  static constexpr std::uint64_t kMostAttempts = 64;
  static constexpr int kAttemptShift = 56;

  /// Above 0 and below 1.
  static NDRT_INLINE Real unit(std::uint32_t word) {
    return (static_cast<Real>(word >> 9) + Real(0.5)) * Real(0x1p-23);
  }

  NDRT_INLINE void operator()(std::int64_t i) const {
    const std::int64_t distribution = draws_of_each == 1 ? i : i / draws_of_each;
    const Real shape = alpha[distribution];
    const Real scale = beta[distribution];
    out[i] = T(shape >= 0 && scale >= 0 ? scale * standard(shape, i) : math::kNaN<Real>);
  }

  NDRT_INLINE Real standard(Real shape, std::uint64_t i) const {
    // A shape below 1 is drawn as shape + 1, and then scaled down.
    const Real d = (shape < 1 ? shape + 1 : shape) - Real(1) / 3;
    const Real c = 1 / std::sqrt(9 * d);
    for (std::uint64_t attempt = 0; attempt < kMostAttempts; ++attempt) {
      const RandomBlock block = philox(draw, i | attempt << kAttemptShift);
      const Real quarters = 4 * unit(block.words[1]) - 2;
      Real x = std::sqrt(-2 * std::log(unit(block.words[0])));
      if constexpr (sizeof(Real) == 4) {
        x *= sin_of_quarters(quarters, 1);
      } else {
        x *= std::cos(quarters * 1.5707963267948966);
      }
      const Real step = c * x;
      if (step <= -1) continue;
      const Real u = unit(block.words[2]);
      const Real excess = step * (3 + step * (3 + step));
      if (u < 1 - Real(0.0331) * x * x * x * x || std::log(u) < x * x / 2 + d * (3 * std::log1p(step) - excess)) {
        const Real drawn = d * (1 + step) * (1 + step) * (1 + step);
        return shape < 1 ? drawn * std::exp(std::log(unit(block.words[3])) / shape) : drawn;
      }
    }
    return d;
  }

  const T* alpha;
  const T* beta;
  T* out;
  std::int64_t draws_of_each;
  Draw draw;
};

/// Calls `for_each(count, body)`.
template <class ForEach>
void run_gamma(const KernelCall& call, const ForEach& for_each) {
  const Draw draw = next_draw();
  const ArrayView& out = call.output();
  if (out.size() == 0) return;
  visit_domain<Domain::real>(out.dtype(), [&]<class T>(T) {
    for_each(out.size(), DrawGamma<T>{call.input(0).data<T>(), call.input(1).data<T>(), out.data<T>(),
                                      out.size() / call.input(0).size(), draw});
  });
}

void gamma_on_gpu(const KernelCall& call);
const OpDef& gamma_op();

}  // namespace ndrt::detail
