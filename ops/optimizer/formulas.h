#pragma once

// What the optimizers and the clipping do to a chunk, on either device.

#include <algorithm>

#include "ops/internal/math.h"
#include "ops/internal/optimizer.h"
#include "ops/optimizer/array_table.h"

namespace ndrt::detail {

struct UpdateEntry {
  FloatArray array;  ///< The weight.
  const void* gradient;
  void* master;
  void* mean;
  void* variance;
  UpdateRates rates;
};

/// What decide_rates writes for a parameter.
struct Decision {
  UpdateRates rates;
  bool is_void;
};

struct RatesToDecide {
  const DoubtfulRates* doubt = nullptr;
  std::span<const RateTerms> terms;
};

struct DecideRates {
  static constexpr int kCapacity = 96;  ///< So that it fits a kernel's arguments.

  NDRT_INLINE static int count_bits(std::uint64_t bits) {
    int count = 0;
    for (; bits != 0; bits &= bits - 1) ++count;
    return count;
  }

  NDRT_INLINE void operator()(std::int64_t i) const {
    const std::uint64_t void_before = *history & doubt.earlier;
    RateTerms counted = terms[i];
    counted.t -= count_bits(void_before & counted.in_doubt);
    decisions[i] = {doubt.formula(doubt.base_rates[count_bits(void_before)], counted),
                    doubt.is_judged && (*history & 1) != 0};
  }

  DoubtfulRates doubt;
  const std::uint64_t* history;
  Decision* decisions;
  RateTerms terms[kCapacity] = {};
};

template <class Device>
void run_decide_rates(const KernelCall& call) {
  const auto& [doubt, terms] = call.options<RatesToDecide>();
  auto* const decisions = reinterpret_cast<Decision*>(address(call.output()));
  for (std::size_t first = 0; first < terms.size(); first += DecideRates::kCapacity) {
    DecideRates body{*doubt, call.input(0).data<std::uint64_t>(), decisions + first};
    const auto count = smaller<std::size_t>(terms.size() - first, DecideRates::kCapacity);
    std::copy_n(terms.begin() + static_cast<std::ptrdiff_t>(first), count, body.terms);
    Device::for_each(call, static_cast<std::int64_t>(count), body);
  }
}

/// Calls `run(table)` for the tables of a call to update_weights.
template <class Run>
void for_each_update_table(const KernelCall& call, const Run& run) {
  const std::span<const UpdateRates> rates = call.options<Update>().rates;
  const auto entry_at = [&](std::size_t parameter) {
    const std::size_t first = parameter * kArraysPerUpdate;
    const auto at = [&](std::size_t i) {
      return call.has_input(first + i) ? address(call.input(first + i)) : nullptr;
    };
    return UpdateEntry{
        float_array(call.input(first)), at(kGradient), at(kMaster), at(kMean), at(kVariance), rates[parameter]};
  };
  for_each_table(rates.size(), entry_at, run);
}

template <UpdateRule kRule, class T, bool kHasMaster, bool kLacksEpsilon>
struct UpdateElement {
  using Real = Compute<T>;

  static constexpr Real kMostGradient = sizeof(Real) == 4 ? 0x1p63 : 0x1p511;
  static constexpr Real kLeastRoot = 1 / kMostGradient;  ///< That of the least normal number.
  static constexpr Real kLeastGradient = kLeastRoot * 1024;

  T* weights;
  const T* gradients;
  Real *masters, *means, *variances;
  Real rate, wd, keep, epsilon, rescale, limit, beta1, beta2, rest1, rest2;
  Real most, least_divisor;  // The host's loop compares faster with these than with constants.

  NDRT_INLINE UpdateElement(const UpdateEntry& entry, const UpdateRates& rates, const UpdateConstants& constants)
      : weights(static_cast<T*>(entry.array.data)),
        gradients(static_cast<const T*>(entry.gradient)),
        masters(static_cast<Real*>(entry.master)),
        means(static_cast<Real*>(entry.mean)),
        variances(static_cast<Real*>(entry.variance)),
        rate(rates.rate),
        wd(rates.wd),
        keep(rates.keep),
        epsilon(rates.epsilon),
        rescale(constants.rescale),
        limit(constants.clip),
        beta1(constants.beta1),
        beta2(constants.beta2),
        rest1(1 - constants.beta1),
        rest2(1 - constants.beta2),
        most(smaller(limit, Real{kMostGradient})),
        least_divisor(larger(epsilon, Real{kLeastRoot})) {}

  /// NaN stays NaN.
  NDRT_INLINE static Real limited(Real x, Real bound) {
    const Real raised = -bound > x ? -bound : x;
    return bound < raised ? bound : raised;
  }

  NDRT_INLINE Real clip(Real x) const { return limited(x, limit); }

  /// Without decay, a weight of -inf, as in a mask, must not make NaN.
  NDRT_INLINE Real decay_of(Real weight) const { return wd * math::select(wd == 0, Real{0}, weight); }

  /// Adam's steps do not depend on the gradients' scale, but its variance must hold their squares. Tiny ones matter
  /// only if no epsilon outweighs them. An infinite one becomes NaN, so that it is not hidden.
  NDRT_INLINE Real squarable(Real x) const {
    if constexpr (kLacksEpsilon)
      x = ((x != 0) & (std::abs(x) < kLeastGradient)) ? std::copysign(kLeastGradient, x) : x;
    return limited(x, most) + 0 * x;
  }

  NDRT_INLINE void operator()(std::int64_t i) const {
    Real weight = weights[i];
    if constexpr (kHasMaster) {
      // A weight that its master does not round to was written since the last step, and that write must count.
      const Real master = masters[i];
      weight = math::select(static_cast<Real>(T(master)) == weight, master, weight);
    }
    const Real scaled = rescale * static_cast<Real>(gradients[i]);
    if constexpr (kRule == UpdateRule::sgd) {
      weight -= rate * (clip(scaled) + decay_of(weight));
    } else if constexpr (kRule == UpdateRule::sgd_with_momentum) {
      const Real velocity = beta1 * means[i] - rate * (clip(scaled) + decay_of(weight));
      means[i] = velocity;
      weight += velocity;
    } else {
      const Real gradient = squarable(clip(scaled + decay_of(weight)));
      const Real mean = beta1 * means[i] + rest1 * gradient;
      const Real variance = beta2 * variances[i] + rest2 * gradient * gradient;
      means[i] = mean;
      variances[i] = variance;
      weight = keep * weight - rate * mean / larger(least_divisor, std::sqrt(variance) + epsilon);
    }
    if constexpr (kHasMaster) masters[i] = weight;
    if constexpr (kIsHalf<T>) {
      weights[i].bits = T(weight).bits;
    } else {
      weights[i] = weight;
    }
  }
};

template <UpdateRule kRule>
struct UpdateChunk {
  UpdateConstants constants;
  const Decision* decisions;  ///< Null if the entries' rates hold.

  template <class T, bool kLacksEpsilon = false>
  NDRT_INLINE void run(const UpdateEntry& entry, const UpdateRates& rates, const Chunk& chunk) const {
    if constexpr (kRule == UpdateRule::adam && !kLacksEpsilon) {
      if (static_cast<Compute<T>>(rates.epsilon) == 0) return run<T, true>(entry, rates, chunk);
    }
    if constexpr (kIsHalf<T>) {
      if (entry.master != nullptr)
        return for_each_element(chunk, UpdateElement<kRule, T, true, kLacksEpsilon>(entry, rates, constants));
    }
    for_each_element(chunk, UpdateElement<kRule, T, false, kLacksEpsilon>(entry, rates, constants));
  }

  NDRT_INLINE void operator()(const UpdateEntry& entry, const Chunk& chunk, std::int64_t) const {
    const Decision decision = decisions == nullptr ? Decision{entry.rates, false} : decisions[entry.array.number];
    if (!decision.is_void) run_as(entry.array.dtype, *this, entry, decision.rates, chunk);
  }
};

/// Calls `run(body)` with the UpdateChunk of the call's rule.
template <class Run>
void with_update_rule(const KernelCall& call, const Run& run) {
  const auto& update = call.options<Update>();
  const std::size_t last = update.rates.size() * kArraysPerUpdate;
  const auto* decided =
      call.has_input(last) ? reinterpret_cast<const Decision*>(address(call.input(last))) : nullptr;
  switch (update.rule) {
    case UpdateRule::sgd: return run(UpdateChunk<UpdateRule::sgd>{update.constants, decided});
    case UpdateRule::sgd_with_momentum:
      return run(UpdateChunk<UpdateRule::sgd_with_momentum>{update.constants, decided});
    case UpdateRule::adam: return run(UpdateChunk<UpdateRule::adam>{update.constants, decided});
  }
}

struct NormEntry {
  FloatArray array;
};

/// Calls `run(table)` for the tables of a call's inputs, from `first` on.
template <class Run>
void for_each_norm_table(const KernelCall& call, std::size_t first, const Run& run) {
  const auto entry_at = [&](std::size_t i) { return NormEntry{float_array(call.input(first + i))}; };
  for_each_table(call.num_inputs() - first, entry_at, run);
}

template <class T>
NDRT_INLINE double square_at(const NormEntry& entry, std::int64_t i) {
  const auto x = convert<double>(static_cast<const T*>(entry.array.data)[i]);
  return x * x;
}

struct NormLimit {
  double max_norm = 0;
};

template <class T>
struct ScaleElement {
  T* elements;
  Compute<T> factor;

  NDRT_INLINE void operator()(std::int64_t i) const {
    if constexpr (kIsHalf<T>) {
      elements[i].bits = T(factor * static_cast<float>(elements[i])).bits;
    } else {
      elements[i] *= factor;
    }
  }
};

struct LimitChunk {
  explicit LimitChunk(const KernelCall& call)
      : norm(call.input(0).data<double>()), max_norm(call.options<NormLimit>().max_norm) {}

  template <class T>
  NDRT_INLINE void run(const NormEntry& entry, const Chunk& chunk, double factor) const {
    for_each_element(chunk, ScaleElement<T>{static_cast<T*>(entry.array.data), static_cast<Compute<T>>(factor)});
  }

  NDRT_INLINE void operator()(const NormEntry& entry, const Chunk& chunk, std::int64_t) const {
    if (!(*norm > max_norm && *norm < math::kInfinity<double>)) return;
    // A factor that would underflow is applied as its root, twice.
    const bool is_tiny = max_norm / *norm < 1e-37;
    const double factor = is_tiny ? std::sqrt(max_norm) / std::sqrt(*norm) : max_norm / *norm;
    for (int left = is_tiny ? 2 : 1; left > 0; --left) run_as(entry.array.dtype, *this, entry, chunk, factor);
  }

  const double* norm;
  double max_norm;
};

void decide_rates_on_gpu(const KernelCall& call);
void update_on_gpu(const KernelCall& call);
void global_norm_on_gpu(const KernelCall& call);
void limit_norm_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
