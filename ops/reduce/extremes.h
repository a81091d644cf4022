#pragma once

// The reducers that choose an element. One kernel serves the highest and the lowest, by turning the order round.

#include <climits>

#include "ops/reduce/reducers.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {

template <class T>
struct MaxWithTies;

/// The state is the highest of the turned elements. NaN wins.
template <class T>
struct Max : Reducer<T, T> {
  using State = Lane<T>;
  static constexpr bool kNeedsElements = true;
  static constexpr bool kIsReal = !std::is_integral_v<T>;
  using Bits = std::conditional_t<kIsReal, typename math::Encoding<State>::Bits, State>;

  Bits flipped = 0;

  /// For the lowest element: a float's sign is flipped, and all the bits of an integer.
  static Max turned_round() {
    if constexpr (kIsReal) {
      return {{}, bit_cast<Bits>(-State{0})};
    } else {
      return {{}, static_cast<Bits>(std::is_same_v<T, bool> ? 1 : -1)};
    }
  }

  NDRT_INLINE State turn(State x) const { return bit_cast<State>(static_cast<Bits>(bit_cast<Bits>(x) ^ flipped)); }

  NDRT_INLINE State identity() const {
    return kIsReal ? -math::kInfinity<State> : std::numeric_limits<State>::min();
  }
  NDRT_INLINE Compute<T> padding() const { return turn(identity()); }
  NDRT_INLINE State lift(Compute<T> x, std::int64_t) const { return turn(x); }
  /// The last lanes of a run are joined one by one, which is quick only for integers. These are in the same order.
  template <class Elements>
    requires(Elements::kIsRun && kIsReal)
  State lift_many(const Elements& elements, std::int64_t, std::int64_t) const {
    using Key = std::make_signed_t<Bits>;
    static constexpr Key kNaN = std::numeric_limits<Key>::max();
    const auto ordered = [](Key bits) -> Key { return bits ^ ((bits >> (8 * sizeof(Key) - 1)) & kNaN); };
    const auto key = [&](State x, int) {
      return ordered(bit_cast<Key>(math::select(x != x, bit_cast<State>(kNaN), turn(x))));
    };
    return bit_cast<State>(
        ordered(elements.fold(std::numeric_limits<Key>::min(), key, [](Key a, Key b) { return larger(a, b); })));
  }
  NDRT_INLINE State combine(State a, State b) const {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    if constexpr (std::is_same_v<State, float>) {
      asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
      return a;
    } else
#endif
    {
      const State higher = larger(a, b);
      if constexpr (kIsReal) {
        return math::select(a != a, a, higher);
      } else {
        return higher;
      }
    }
  }
  NDRT_INLINE void finish(T* out, State best, std::int64_t) const { *out = static_cast<T>(turn(best)); }

  MaxWithTies<T> recorded() const { return {{}, *this}; }
};

template <class T>
inline constexpr bool kIsLight<Max<T>> = kIsNarrowFloat<T>;

template <class T>
struct MaxWithTies : Reducer<T, T> {
  using Real = Compute<T>;

  struct State {
    Real highest;
    Real ties;  ///< If all elements equal the padding, it counts too.
  };

  Max<T> values;

  NDRT_INLINE State identity() const { return {values.identity(), 0}; }
  NDRT_INLINE Real padding() const { return values.padding(); }
  NDRT_INLINE State lift(Real x, std::int64_t) const { return {values.turn(x), 1}; }
  template <class Elements>
  NDRT_HOST_DEVICE State lift_many(const Elements& elements, std::int64_t, std::int64_t) const {
    const Real highest = state_of(values, elements, 0, 0);
    const auto is_tied = [best = values.turn(highest)](Real x, int) {
      return math::select(x == best, Real{1}, Real{0});
    };
    return {highest, elements.fold(Real{0}, is_tied, [](Real a, Real b) { return a + b; })};
  }
  NDRT_INLINE State combine(const State& a, const State& b) const {
    const Real highest = values.combine(a.highest, b.highest);
    return {highest, math::select(a.highest == highest, a.ties, Real{0}) +
                         math::select(b.highest == highest, b.ties, Real{0})};
  }
  NDRT_INLINE void finish(T* out, const State& state, std::int64_t count) const {
    values.finish(out, state.highest, count);
  }
};

template <class T>
struct ArgMax : Reducer<T, std::int64_t> {
  static constexpr bool kNeedsElements = true;
  static constexpr bool kNeedsIndex = true;

  /// GCC vectorises a struct only if its members have one type.
  using Wide = std::conditional_t<std::is_integral_v<T>, std::int64_t, double>;

  struct State {
    Wide value;
    Wide index;
  };

  Max<T> values;

  NDRT_INLINE State identity() const { return {values.identity(), static_cast<Wide>(std::int64_t{1} << 62)}; }
  NDRT_INLINE Compute<T> padding() const { return values.padding(); }
  NDRT_INLINE State lift(Compute<T> x, std::int64_t index) const {
    return {values.turn(x), static_cast<Wide>(index)};
  }
  template <class Elements>
  NDRT_HOST_DEVICE State lift_many(const Elements& elements, std::int64_t index, std::int64_t step) const {
    const Lane<T> highest = state_of(values, elements, 0, 0);
    const auto place = [best = values.turn(highest)](Lane<T> x, int k) {
      return ((x == best) | (x != x)) ? k : INT_MAX;
    };
    const int first = elements.fold(INT_MAX, place, [](int a, int b) { return smaller(a, b); });
    return {highest, static_cast<Wide>(index) + static_cast<Wide>(first) * static_cast<Wide>(step)};
  }
  NDRT_INLINE State combine(const State& a, const State& b) const {
    const bool a_beats = (a.value > b.value) | (a.value != a.value);
    const bool b_beats = (b.value > a.value) | (b.value != b.value);
    const bool first = (a_beats & !b_beats) | ((a_beats | !b_beats) & (a.index < b.index));
    return {first ? a.value : b.value, first ? a.index : b.index};
  }
  NDRT_INLINE void finish(std::int64_t* out, const State& best, std::int64_t) const {
    // The padding can win only if every element equals it.
    *out = best.value == values.identity() ? 0 : static_cast<std::int64_t>(best.index);
  }
};

template <class T>
struct Min : Max<T> {
  Min() : Max<T>(Max<T>::turned_round()) {}
};

template <class T>
struct ArgMin : ArgMax<T> {
  ArgMin() : ArgMax<T>{{}, Max<T>::turned_round()} {}
};

template <class T>
Max<T> compiled_form(const Min<T>& reducer, std::int64_t) {
  return reducer;
}

template <class T>
ArgMax<T> compiled_form(const ArgMin<T>& reducer, std::int64_t) {
  return reducer;
}

/// Whether any element, seen as a word, is nonzero, or with `negated`, whether none is zero.
template <class Word>
struct Truth : Reducer<Word, std::uint8_t> {
  using State = Word;

  Word magnitude;  ///< The bits that count, which a float's sign does not.
  Word negated;    ///< 0 or 1.

  NDRT_INLINE State identity() const { return 0; }
  NDRT_INLINE Word padding() const { return negated; }
  NDRT_INLINE State lift(Word x, std::int64_t) const { return smaller<Word>(x & magnitude, 1) ^ negated; }
  NDRT_INLINE State combine(State a, State b) const { return a | b; }
  NDRT_INLINE void finish(std::uint8_t* out, State found, std::int64_t) const {
    *out = static_cast<std::uint8_t>(found ^ negated);
  }
};

template <class Word>
inline constexpr bool kIsLight<Truth<Word>> = sizeof(Word) <= 4;

template <class Device, bool All>
void run_truth(const KernelCall& call) {
  const ArrayView& input = call.input(0);
  const ReductionPlan plan(input, reduced_axes(call.options<AxesOptions>(), input.ndim()), call.output());
  visit_word(input.dtype(), [&]<class Word>(Word) {
    const auto magnitude =
        static_cast<Word>(std::numeric_limits<Word>::max() >> (is_floating(input.dtype()) ? 1 : 0));
    Device::reduce(call, Truth<Word>{{}, magnitude, All}, plan, call.workspace());
  });
}

template <bool All>
void run_truth_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
