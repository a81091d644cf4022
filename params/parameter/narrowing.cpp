#include "params/internal/narrowing.h"

#include <algorithm>

#include "ops/internal/statistics.h"
#include "params/internal/text.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/capacity.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

/// Computed on the array's own device. NaN if no element is finite.
double largest_finite_size(const NDArray& array) {
  const Statistics statistics = statistics_of(array.detach());
  return std::max(-statistics.lowest, statistics.highest);
}

/// The least normal value of a floating dtype that is narrower than float64.
double least_normal(DType dtype) { return dtype == DType::float16 ? 0x1p-14 : 0x1p-126; }

template <class T>
bool is_same_value(T a, T b) {
  return a == b || (std::isnan(a) && std::isnan(b));
}

}  // namespace

bool have_same_values(const NDArray& a, const NDArray& b) {
  bool same = a.shape() == b.shape();
  if (!same) return false;
  const auto is_at_hand = [](const NDArray& x) {
    return x.is_dense() && !x.context().is_gpu() && !is_placeholder(x);
  };
  if (a.dtype() == b.dtype() && is_at_hand(a) && is_at_hand(b)) {
    const auto* first = reinterpret_cast<const unsigned char*>(address(view_of(a)));
    const auto* second = reinterpret_cast<const unsigned char*>(address(view_of(b)));
    if (std::equal(first, first + a.size() * itemsize(a.dtype()), second)) return true;
  }
  visit_side_by_side(a, b, [&]<class A, class B>(std::span<A> first, std::span<B> second) {
    same = same && std::ranges::equal(first, second, is_same_value<ExactReal<A, B>>);
  });
  return same;
}

bool can_lose_values(DType from, DType to) {
  // Any value can become a bool, so Capacity allows that, but only 0 and 1 come back.
  return from != to && (to == DType::bool_ || !Capacity(to).holds_all(from));
}

std::string LostValues::describe(DType dtype) const {
  return fmt::format("{} that {} cannot hold ({})", counted(count, "value"), dtype, first);
}

LostValues lost_values(const NDArray& array, DType dtype, Underflow underflow) {
  LostValues lost;
  if (!can_lose_values(array.dtype(), dtype) || array.size() == 0) return lost;
  const bool may_round = is_floating(array.dtype()) && is_floating(dtype);
  bool zero_is_loss = underflow != Underflow::is_rounding;
  if (may_round && underflow != Underflow::is_loss && array.size() > 1) {
    const double largest = largest_finite_size(array);
    zero_is_loss = zero_is_loss && largest < least_normal(dtype);
    if (!zero_is_loss && Capacity(dtype).holds(largest)) return lost;
  }
  const auto compare = [&]<class A, class B>(std::span<A> before, std::span<B> after) {
    for (std::size_t i = 0; i < before.size(); ++i) {
      const auto x = static_cast<ExactReal<A, B>>(before[i]);
      const auto y = static_cast<ExactReal<A, B>>(after[i]);
      if (is_same_value(x, y)) continue;
      if (may_round && !std::isinf(y) && (y != 0 || !zero_is_loss)) continue;
      if (lost.count++ > 0) continue;
      const std::string shown = may_round ? fmt::format("{:g}", static_cast<double>(x)) : fmt::to_string(before[i]);
      lost.first = fmt::format("{} would be {}", shown, after[i]);
    }
  };
  Slabs slabs(array.detach(), array.dtype());
  for (NDArray slab = slabs.next(); slab.defined(); slab = slabs.next())
    visit_side_by_side(slab, Slabs(slab, dtype).next(), compare);
  return lost;
}

void require_fit(const NDArray& array, DType dtype, std::string_view parameter) {
  if (const LostValues lost = lost_values(array, dtype); lost.count > 0)
    fail(ErrorKind::value, "parameter {} would get {}, so nothing was changed", quote(parameter),
         lost.describe(dtype));
}

}  // namespace ndrt::detail
