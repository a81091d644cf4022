#pragma once

#include "ops/elementwise/formula.h"

namespace ndrt::detail {

struct Equal : Predicate<2> {
  NDRT_INLINE bool operator()(auto a, auto b) const { return a == b; }
};

struct NotEqual : Predicate<2> {
  NDRT_INLINE bool operator()(auto a, auto b) const { return a != b; }
};

struct Less : Predicate<2> {
  NDRT_INLINE bool operator()(auto a, auto b) const { return a < b; }
};

struct LessEqual : Predicate<2> {
  NDRT_INLINE bool operator()(auto a, auto b) const { return a <= b; }
};

struct LogicalAnd : Predicate<2, Domain::truth> {
  NDRT_INLINE bool operator()(auto a, auto b) const { return a & b; }
};

struct LogicalOr : Predicate<2, Domain::truth> {
  NDRT_INLINE bool operator()(auto a, auto b) const { return a | b; }
};

struct LogicalXor : Predicate<2, Domain::truth> {
  NDRT_INLINE bool operator()(auto a, auto b) const { return a != b; }
};

struct LogicalNot : Predicate<1, Domain::truth> {
  NDRT_INLINE bool operator()(auto x) const { return !x; }
};

struct IsNan : Predicate<1, Domain::real> {
  NDRT_INLINE bool operator()(auto x) const { return x != x; }
};

struct IsFinite : Predicate<1, Domain::real> {
  NDRT_INLINE bool operator()(auto x) const { return x - x == 0; }
};

struct Where : Formula<3, Domain::any> {
  static constexpr bool kTakesCondition = true;

  NDRT_INLINE auto operator()(bool condition, auto a, auto b) const { return condition ? a : b; }
};

/// `where` with plain broadcasting, without MXNet's rule for a condition of one axis.
NDArray select_where(const NDArray& condition, const Operand& a, const Operand& b, const NDArray& out = {});

#define NDRT_LOGIC_FORMULAS(X) \
  X(Equal)                     \
  X(NotEqual)                  \
  X(Less) X(LessEqual) X(LogicalAnd) X(LogicalOr) X(LogicalXor) X(LogicalNot) X(IsNan) X(IsFinite) X(Where)

}  // namespace ndrt::detail
