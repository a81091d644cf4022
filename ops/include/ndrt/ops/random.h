#pragma once

// An element's value depends on the seed, on how many draws came before, and on its position: not on the
// device or the number of threads. Uniform draws agree in every bit, and normal ones to rounding.

#include <ndrt/runtime/ndarray.h>

#include <optional>

namespace ndrt::random {

/// Restarts the one generator that all threads and devices share. A process starts with seed 0. A forked child
/// gets a seed of its own, from its parent's and from the number of forks since that was set.
NDRT_API void seed(std::uint64_t seed);

/// Where the generator stands. Setting it again repeats the draws that followed.
struct State {
  std::uint64_t seed = 0;
  std::uint64_t draws = 0;  ///< Calls since the seed was set.
  std::uint64_t forks = 0;  ///< Children since then.
};

NDRT_API State get_state();
NDRT_API void set_state(const State& state);

struct UniformOptions {
  double low = 0;
  double high = 1;               ///< Never drawn.
  DType dtype = DType::float32;  ///< With `out`, its dtype is used instead.
};

NDRT_API NDArray uniform(const Shape& shape, Context context = Context::current(),
                         const UniformOptions& options = {}, const NDArray& out = {});

struct NormalOptions {
  double loc = 0;
  double scale = 1;
  DType dtype = DType::float32;  ///< With `out`, its dtype is used instead.
};

NDRT_API NDArray normal(const Shape& shape, Context context = Context::current(), const NormalOptions& options = {},
                        const NDArray& out = {});

struct GammaOptions {
  Shape shape;                                ///< Of the draws from each distribution. It follows that of `alpha`.
  std::optional<DType> dtype = std::nullopt;  ///< By default that of the parameters.
};

/// Draws from gamma distributions with shapes `alpha` and scales `beta`, two arrays of one shape. A negative
/// parameter gives NaN.
NDRT_API NDArray gamma(const NDArray& alpha, const NDArray& beta, const GammaOptions& options = {});

/// Integers from `low` up to, but not including, `high`.
NDRT_API NDArray randint(std::int64_t low, std::int64_t high, const Shape& shape,
                         Context context = Context::current(), DType dtype = DType::int32);

/// 1 with probability `prob`, else 0.
NDRT_API NDArray bernoulli(double prob, const Shape& shape, Context context = Context::current(),
                           DType dtype = DType::float32);

/// The int64 numbers below `count`, in random order.
NDRT_API NDArray permutation(std::int64_t count, Context context = Context::current());

}  // namespace ndrt::random
