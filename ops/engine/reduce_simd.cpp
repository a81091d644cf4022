// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/engine/reduce_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "ops/engine/reduce_loops.h"

HWY_BEFORE_NAMESPACE();
namespace ndrt::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::ScalableTag<double>;
using OneDouble = hn::CappedTag<double, 1>;

template <class Tag>
HWY_INLINE hn::Vec<Tag> load_widened(Tag tag, const float* x) {
  return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<float, Tag>(), x));
}

template <Widened Fold, class Vector>
HWY_INLINE Vector fold(Vector total, Vector x) {
  if constexpr (Fold == Widened::squares) return hn::MulAdd(x, x, total);
  return Fold == Widened::product ? hn::Mul(total, x) : hn::Add(total, x);
}

/// A page ahead, and into the first-level cache, which suits a loop that does little else than read.
HWY_INLINE void prefetch_near(const float* x, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += 16) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic may not leave the array.
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(x + i) + 4096));
  }
}

template <Widened Fold>
void fold_runs(double* totals, const FoldBlock block) {
  constexpr Widened kJoin = Fold == Widened::product ? Fold : Widened::sum;
  const Doubles tag;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(tag));
  const auto identity = hn::Set(tag, Fold == Widened::product ? 1 : 0);
  // The last vector overlaps the one before, and these of its lanes have been counted.
  const auto repeated = hn::FirstN(tag, lanes - block.length % lanes);
  for (std::int64_t j = 0; j < block.width; ++j) {
    const float* in = reinterpret_cast<const float*>(block.in) + j * block.stride;
    if (block.length < lanes) {
      auto total = hn::Set(OneDouble(), totals[j]);
      for (std::int64_t i = 0; i < block.length; ++i) total = fold<Fold>(total, load_widened(OneDouble(), in + i));
      totals[j] = hn::GetLane(total);
      continue;
    }
    auto a = identity;
    auto b = identity;
    auto c = identity;
    auto d = fold<Fold>(identity, hn::IfThenElse(repeated, identity, load_widened(tag, in + block.length - lanes)));
    std::int64_t i = 0;
    for (; i + 4 * lanes <= block.length; i += 4 * lanes) {
      prefetch_near(in + i, 4 * lanes);
      a = fold<Fold>(a, load_widened(tag, in + i));
      b = fold<Fold>(b, load_widened(tag, in + i + lanes));
      c = fold<Fold>(c, load_widened(tag, in + i + 2 * lanes));
      d = fold<Fold>(d, load_widened(tag, in + i + 3 * lanes));
    }
    prefetch_near(in + i, block.length - i);
    for (; i + lanes <= block.length; i += lanes) a = fold<Fold>(a, load_widened(tag, in + i));
    a = fold<kJoin>(fold<kJoin>(a, b), fold<kJoin>(c, d));
    if constexpr (Fold == Widened::product) {
      HWY_ALIGN double factors[hn::MaxLanes(tag)];
      hn::Store(a, tag, factors);
      for (std::int64_t half = lanes / 2; half > 0; half /= 2) {
        for (std::int64_t k = 0; k < half; ++k) factors[k] *= factors[k + half];
      }
      totals[j] *= factors[0];
    } else {
      totals[j] += hn::GetLane(hn::SumOfLanes(tag, a));
    }
  }
}

template <Widened Fold>
struct WidenedColumns {
  using Total = double;

  template <int Rows, class Tag>
  static HWY_INLINE void fold_in(Tag tag, double* totals, const float* in, std::int64_t stride) {
    auto total = hn::LoadU(tag, totals);
    for (int row = 0; row < Rows; ++row) total = fold<Fold>(total, load_widened(tag, in + row * stride));
    hn::StoreU(total, tag, totals);
  }
};

/// The highest of some vectors, or with `Lowest` the lowest, lane by lane. The CPU's own maximum loses NaN.
template <bool Lowest, class Tag>
class Extreme {
 public:
  HWY_INLINE explicit Extreme(const float* first) : best_(hn::LoadU(Tag(), first)), nans_(hn::IsNaN(best_)) {}

  HWY_INLINE void take(const float* next) { join(Extreme(next)); }

  HWY_INLINE void join(const Extreme& other) {
    best_ = Lowest ? hn::Min(best_, other.best_) : hn::Max(best_, other.best_);
    nans_ = hn::Or(nans_, other.nans_);
  }

  /// A state is the highest of the elements, which are negated if the lowest is wanted.
  HWY_INLINE hn::Vec<Tag> joined_with(hn::Vec<Tag> states) const {
    return hn::IfThenElse(hn::Or(nans_, hn::IsNaN(states)), hn::NaN(Tag()), hn::Max(turned(), states));
  }

  HWY_INLINE float joined_with(float state) const {
    if (state != state || !hn::AllFalse(Tag(), nans_)) return std::numeric_limits<float>::quiet_NaN();
    return std::max(state, hn::GetLane(hn::MaxOfLanes(Tag(), turned())));
  }

 private:
  HWY_INLINE hn::Vec<Tag> turned() const { return Lowest ? hn::Neg(best_) : best_; }

  hn::Vec<Tag> best_;
  hn::Mask<Tag> nans_;
};

/// `length` is at least a vector's.
template <bool Lowest, class Tag>
HWY_INLINE float fold_extreme_run(Tag tag, float state, const float* in, std::int64_t length, std::int64_t ahead) {
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(tag));
  constexpr std::int64_t kBytes = sizeof(float);
  Extreme<Lowest, Tag> a(in);
  Extreme<Lowest, Tag> b = a;
  std::int64_t i = 0;
  for (; i + 4 * lanes <= length; i += 4 * lanes) {
    prefetch(in + i, 4 * lanes * kBytes, ahead);
    for (std::int64_t k = 0; k < 4; ++k) (k % 2 == 0 ? a : b).take(in + i + k * lanes);
  }
  prefetch(in + i, (length - i) * kBytes, ahead);
  for (; i + lanes < length; i += lanes) a.take(in + i);
  // The last vector may overlap the one before, which changes no extreme.
  b.take(in + length - lanes);
  a.join(b);
  return a.joined_with(state);
}

template <bool Lowest>
void fold_extreme_runs(float* states, const FoldBlock block) {
  const hn::ScalableTag<float> tag;
  for (std::int64_t j = 0; j < block.width; ++j) {
    const float* in = reinterpret_cast<const float*>(block.in) + j * block.stride;
    states[j] = std::cmp_less(block.length, hn::Lanes(tag))
                    ? fold_extreme_run<Lowest>(hn::CappedTag<float, 1>(), states[j], in, block.length, block.ahead)
                    : fold_extreme_run<Lowest>(tag, states[j], in, block.length, block.ahead);
  }
}

template <bool Lowest>
struct ExtremeColumns {
  using Total = float;

  template <int Rows, class Tag>
  static HWY_INLINE void fold_in(Tag tag, float* states, const float* in, std::int64_t stride) {
    Extreme<Lowest, Tag> extreme(in);
    for (int row = 1; row < Rows; ++row) extreme.take(in + row * stride);
    hn::StoreU(extreme.joined_with(hn::LoadU(tag, states)), tag, states);
  }
};

template <class Columns, int Rows, class Total>
void fold_some_rows(Total* totals, const float* in, const FoldBlock block) {
  constexpr std::int64_t kLine = 64 / sizeof(float);
  const hn::ScalableTag<Total> tag;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(tag));
  std::int64_t j = 0;
  for (const std::int64_t step = std::max(kLine, lanes); j + step <= block.width; j += step) {
    for (int row = 0; row < Rows; ++row) prefetch(in + row * block.stride + j, 1, block.ahead);
    for (std::int64_t k = j; k < j + step; k += lanes)
      Columns::template fold_in<Rows>(tag, totals + k, in + k, block.stride);
  }
  for (int row = 0; j < block.width && row < Rows; ++row) prefetch(in + row * block.stride + j, 1, block.ahead);
  for (; j + lanes <= block.width; j += lanes)
    Columns::template fold_in<Rows>(tag, totals + j, in + j, block.stride);
  for (; j < block.width; ++j)
    Columns::template fold_in<Rows>(hn::CappedTag<Total, 1>(), totals + j, in + j, block.stride);
}

template <class Columns>
void fold_rows(typename Columns::Total* totals, const FoldBlock block) {
  const auto row_at = [&](std::int64_t row) {
    return reinterpret_cast<const float*>(block.in) + row * block.stride;
  };
  // Up to seven rows at the end take one pass over the totals.
  std::int64_t row = 0;
  for (; row + 8 <= block.length; row += 4) fold_some_rows<Columns, 4>(totals, row_at(row), block);
  switch (block.length - row) {
    case 1: return fold_some_rows<Columns, 1>(totals, row_at(row), block);
    case 2: return fold_some_rows<Columns, 2>(totals, row_at(row), block);
    case 3: return fold_some_rows<Columns, 3>(totals, row_at(row), block);
    case 4: return fold_some_rows<Columns, 4>(totals, row_at(row), block);
    case 5: return fold_some_rows<Columns, 5>(totals, row_at(row), block);
    case 6: return fold_some_rows<Columns, 6>(totals, row_at(row), block);
    case 7: return fold_some_rows<Columns, 7>(totals, row_at(row), block);
    default: return;
  }
}

void fold_any_extreme(bool is_lowest, bool is_runs, float* states, const FoldBlock& block) {
  if (is_lowest) return (is_runs ? fold_extreme_runs<true> : fold_rows<ExtremeColumns<true>>)(states, block);
  (is_runs ? fold_extreme_runs<false> : fold_rows<ExtremeColumns<false>>)(states, block);
}

void fold_any(Widened kind, bool is_runs, double* totals, const FoldBlock& block) {
  switch (kind) {
    case Widened::product:
      return (is_runs ? fold_runs<Widened::product> : fold_rows<WidenedColumns<Widened::product>>)(totals, block);
    case Widened::squares:
      return (is_runs ? fold_runs<Widened::squares> : fold_rows<WidenedColumns<Widened::squares>>)(totals, block);
    default: return (is_runs ? fold_runs<Widened::sum> : fold_rows<WidenedColumns<Widened::sum>>)(totals, block);
  }
}

}  // namespace
}  // namespace ndrt::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndrt::detail {

HWY_EXPORT(fold_any);
HWY_EXPORT(fold_any_extreme);

void fold_widened(Widened kind, bool is_runs, double* totals, const FoldBlock& block) {
  HWY_DYNAMIC_DISPATCH(fold_any)(kind, is_runs, totals, block);
}

void fold_extreme(bool is_lowest, bool is_runs, float* states, const FoldBlock& block) {
  HWY_DYNAMIC_DISPATCH(fold_any_extreme)(is_lowest, is_runs, states, block);
}

}  // namespace ndrt::detail
#endif
