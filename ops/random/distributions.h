#pragma once

#include <ndrt/ops/op.h>

#include "ops/creation/new_array.h"
#include "ops/engine/functions.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {

/// Names one op's share of the random numbers.
struct Draw {
  std::uint64_t seed;
  std::uint64_t number;
};

Draw next_draw();

struct RandomBlock {
  std::uint32_t words[4];
};

NDRT_INLINE std::uint64_t wide_product(std::uint32_t a, std::uint32_t b) {
#ifdef __CUDA_ARCH__
  // nvcc would take a constant for 64 bits wide, and spend a second instruction on its upper half.
  std::uint64_t product;
  asm("mul.wide.u32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
  return product;
#else
  return std::uint64_t{a} * b;
#endif
}

/// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
NDRT_INLINE RandomBlock philox(Draw draw, std::uint64_t block) {
  const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  const auto high = [](std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); };
  RandomBlock x{{low(block), high(block), low(draw.number), high(draw.number)}};
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t first = wide_product(0xD2511F53, x.words[0]);
    const std::uint64_t second = wide_product(0xCD9E8D57, x.words[2]);
    x = {{high(second) ^ x.words[1] ^ (low(draw.seed) + round * 0x9E3779B9U), low(second),
          high(first) ^ x.words[3] ^ (high(draw.seed) + round * 0xBB67AE85U), low(first)}};
  }
  return x;
}

/// The i-th of a block's numbers in [0, 1): there are four floats, or two doubles.
template <class Real>
NDRT_INLINE Real unit_from(const RandomBlock& block, std::int64_t i) {
  if constexpr (sizeof(Real) == 4) {
    return static_cast<float>(static_cast<std::int32_t>(block.words[i] >> 8)) * 0x1p-24F;
  } else {
    const std::uint64_t bits = std::uint64_t{block.words[2 * i]} << 32 | block.words[2 * i + 1];
    return static_cast<double>(static_cast<std::int64_t>(bits >> 11)) * 0x1p-53;
  }
}

struct UniformDraw : NewArray {
  double low = 0;
  double high = 1;
};

template <class T>
struct Uniform {
  using Options = UniformDraw;
  using Real = Compute<T>;
  static constexpr Domain kDomain = Domain::real;
  static constexpr int kPerBlock = 16 / sizeof(Real);

  Real low;
  Real width;
  Real highest;  ///< Rounding to T could give `high` itself, so results stop at the value before it.

  explicit Uniform(const Options& options)
      : low(static_cast<Real>(options.low)),
        width(static_cast<Real>(options.high - options.low)),
        highest(convert<T>(options.high)) {
    if (highest <= convert<T>(options.low)) return;
    if constexpr (kIsHalf<T>) {
      const T high(highest);
      highest = bit_cast<T>(static_cast<std::uint16_t>(highest > 0 ? high.bits - 1 : (high.bits | 0x8000) + 1));
    } else {
      highest = std::nextafter(highest, low);
    }
  }

  NDRT_INLINE void operator()(const RandomBlock& block, T* out) const {
    // An explicit fma, since compilers fuse a product and a sum differently.
    for (int i = 0; i < kPerBlock; ++i)
      out[i] = T(smaller(std::fma(width, unit_from<Real>(block, i), low), highest));
  }
};

/// The sine of `quarters` + `extra` right angles, for a small `quarters`.
NDRT_INLINE float sin_of_quarters(float quarters, std::uint32_t extra) {
  const float sum = quarters + math::kRounder;
  const std::uint32_t whole = bit_cast<std::uint32_t>(sum) + extra;
  const float r = (quarters - (sum - math::kRounder)) * 1.5707963267948966F;
  const float sine = r + r * r * r * math::polynomial(r * r, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880);
  const float cosine = math::polynomial(r * r, 1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800);
  return bit_cast<float>(bit_cast<std::uint32_t>(math::select((whole & 1) == 0, sine, cosine)) ^ (whole & 2) << 30);
}

/// The square root of 0 or a normal float. The GPU's exact one takes eight instructions to settle the last bit.
NDRT_INLINE float root_of(float x) {
#ifdef __CUDA_ARCH__
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return std::sqrt(x);
#endif
}

struct NormalDraw : NewArray {
  double loc = 0;
  double scale = 1;
};

template <class T>
struct Normal {
  using Options = NormalDraw;
  using Real = Compute<T>;
  static constexpr Domain kDomain = Domain::real;
  static constexpr int kPerBlock = 16 / sizeof(Real);

  Real loc;
  Real scale;

  explicit Normal(const Options& options)
      : loc(static_cast<Real>(options.loc)), scale(static_cast<Real>(options.scale)) {}

  /// The transform of Box and Muller.
  NDRT_INLINE void operator()(const RandomBlock& block, T* out) const {
    for (int i = 0; i < kPerBlock; i += 2) {
      const Real above_zero = 1 - unit_from<Real>(block, i);
      const Real quarters = 4 * unit_from<Real>(block, i + 1) - 2;
      if constexpr (sizeof(Real) == 4) {
        const Real radius = scale * root_of(-2 * math::LogParts(above_zero).log());
        out[i] = T(loc + radius * sin_of_quarters(quarters, 1));
        out[i + 1] = T(loc + radius * sin_of_quarters(quarters, 0));
      } else {
        const Real radius = scale * std::sqrt(-2 * std::log(above_zero));
        out[i] = loc + radius * std::cos(quarters * 1.5707963267948966);
        out[i + 1] = loc + radius * std::sin(quarters * 1.5707963267948966);
      }
    }
  }
};

struct IntegerDraw : NewArray {
  IntegerDraw(const NewArray& array = {.dtype = DType::int32}, std::int64_t lowest = 0, std::int64_t end = 2)
      : NewArray(array), low(lowest), high(end) {}

  std::int64_t low;
  std::int64_t high;
};

template <class T>
struct Integers {
  using Options = IntegerDraw;
  static constexpr Domain kDomain = Domain::numeric;
  static constexpr int kPerBlock = 1;

  std::uint64_t low;
  std::uint64_t count;

  explicit Integers(const Options& options)
      : low(options.low), count(static_cast<std::uint64_t>(options.high) - low) {}

  /// Scales all 128 bits by the count, so that even the widest range has no bias that could be measured.
  NDRT_INLINE void operator()(const RandomBlock& block, T* out) const {
    if (count >> 32 == 0) {
      // The lower bits matter only if they carry, which they can for one block in 2^32.
      const auto narrow = static_cast<std::uint32_t>(count);
      const std::uint64_t top = wide_product(block.words[0], narrow) + (wide_product(block.words[1], narrow) >> 32);
      if (static_cast<std::uint32_t>(top) != UINT32_MAX) {
        *out = convert<T>(static_cast<std::int64_t>(low + (top >> 32)));
        return;
      }
    }
    using Wide = unsigned __int128;
    const auto scaled = [&](int word) {
      return Wide{std::uint64_t{block.words[word]} << 32 | block.words[word + 1]} * count;
    };
    *out = convert<T>(
        static_cast<std::int64_t>(low + static_cast<std::uint64_t>((scaled(0) + (scaled(2) >> 64)) >> 64)));
  }
};

struct BernoulliDraw : NewArray {
  double prob = 0.5;
};

template <class T>
struct Bernoulli {
  using Options = BernoulliDraw;
  static constexpr Domain kDomain = Domain::any;
  static constexpr int kPerBlock = 4;

  std::uint64_t threshold;

  explicit Bernoulli(const Options& options) : threshold(static_cast<std::uint64_t>(options.prob * 0x1p32)) {}

  NDRT_INLINE void operator()(const RandomBlock& block, T* out) const {
    for (int i = 0; i < kPerBlock; ++i) out[i] = convert<T>(block.words[i] < threshold);
  }
};

/// Fills the elements of a dense array that one Philox block serves.
template <class T, class Distribution>
struct FillBlock {
  static constexpr int kCount = Distribution::kPerBlock;

  struct alignas(smaller<std::size_t>(sizeof(T) * kCount, 16)) Values {
    T items[kCount];
  };

  Distribution distribution;
  Draw draw;
  T* out;
  std::int64_t size;

  NDRT_INLINE void operator()(std::int64_t block) const {
    Values values;
    distribution(philox(draw, block), values.items);
    T* first = out + block * kCount;
    const bool is_whole = kCount == 1 || (block + 1) * kCount <= size;
    if (is_whole && reinterpret_cast<std::uintptr_t>(out) % alignof(Values) == 0) {
      *reinterpret_cast<Values*>(first) = values;
      return;
    }
    for (int i = 0; i < kCount; ++i) {
      if (block * kCount + i < size) first[i] = values.items[i];
    }
  }
};

/// Calls `fill_blocks(fill, blocks)` with the call's FillBlock.
template <template <class> class Distribution, class FillBlocks>
void run_distribution(const KernelCall& call, const FillBlocks& fill_blocks) {
  const ArrayView& out = call.output();
  visit_domain<Distribution<float>::kDomain>(out.dtype(), [&]<class T>(T) {
    using Chosen = Distribution<T>;
    const FillBlock<T, Chosen> fill{Chosen(call.options<typename Chosen::Options>()), next_draw(), out.data<T>(),
                                    out.size()};
    fill_blocks(fill, ceil_div(out.size(), Chosen::kPerBlock));
  });
}

/// Defined in the .cu file, for the distributions listed here.
template <template <class> class Distribution>
void run_distribution_on_gpu(const KernelCall& call);

#define NDRT_DISTRIBUTIONS(X) X(Uniform) X(Normal) X(Integers) X(Bernoulli)

}  // namespace ndrt::detail
