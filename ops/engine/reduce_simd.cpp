// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/engine/reduce_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <ndrt/runtime/detail/cpu.h>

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

template <Widened Fold, int Rows, class Tag>
HWY_INLINE void fold_columns(Tag tag, double* totals, const float* in, std::int64_t stride) {
  auto total = hn::LoadU(tag, totals);
  for (int row = 0; row < Rows; ++row) total = fold<Fold>(total, load_widened(tag, in + row * stride));
  hn::StoreU(total, tag, totals);
}

template <Widened Fold, int Rows>
void fold_some_rows(double* totals, const float* in, const FoldBlock block) {
  constexpr std::int64_t kLine = 64 / sizeof(float);
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(Doubles()));
  std::int64_t j = 0;
  for (; j + lanes <= block.width; j += lanes) {
    for (int row = 0; j % kLine == 0 && row < Rows; ++row) prefetch(in + row * block.stride + j, 1, block.ahead);
    fold_columns<Fold, Rows>(Doubles(), totals + j, in + j, block.stride);
  }
  for (; j < block.width; ++j) fold_columns<Fold, Rows>(OneDouble(), totals + j, in + j, block.stride);
}

template <Widened Fold>
void fold_rows(double* totals, const FoldBlock block) {
  const auto row_at = [&](std::int64_t row) {
    return reinterpret_cast<const float*>(block.in) + row * block.stride;
  };
  std::int64_t row = 0;
  for (; row + 4 <= block.length; row += 4) fold_some_rows<Fold, 4>(totals, row_at(row), block);
  if (block.length - row == 3) fold_some_rows<Fold, 3>(totals, row_at(row), block);
  if (block.length - row == 2) fold_some_rows<Fold, 2>(totals, row_at(row), block);
  if (block.length - row == 1) fold_some_rows<Fold, 1>(totals, row_at(row), block);
}

void fold_any(Widened kind, bool is_runs, double* totals, const FoldBlock& block) {
  switch (kind) {
    case Widened::product:
      return (is_runs ? fold_runs<Widened::product> : fold_rows<Widened::product>)(totals, block);
    case Widened::squares:
      return (is_runs ? fold_runs<Widened::squares> : fold_rows<Widened::squares>)(totals, block);
    default: return (is_runs ? fold_runs<Widened::sum> : fold_rows<Widened::sum>)(totals, block);
  }
}

}  // namespace
}  // namespace ndrt::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndrt::detail {

HWY_EXPORT(fold_any);

void fold_widened(Widened kind, bool is_runs, double* totals, const FoldBlock& block) {
  HWY_DYNAMIC_DISPATCH(fold_any)(kind, is_runs, totals, block);
}

}  // namespace ndrt::detail
#endif
