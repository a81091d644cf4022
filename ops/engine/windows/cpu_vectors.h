#pragma once

// The folds of the window engine, on the CPU's vectors.

#include <algorithm>
#include <cstring>
#include <utility>

#include "ops/engine/windows/window_job.h"

namespace ndrt::detail::cpu_windows {

/// The compiler's own vectors. From loops over arrays, it would keep the running results in memory.
template <class T, int Width>
using Vector [[gnu::vector_size(sizeof(T) * Width)]] = T;

/// A shuffle, since in a function that is only inlined into one for AVX, GCC would fill the lanes one by one.
template <class Lanes, class T>
Lanes repeated(T value) {
  const Lanes first{value};
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) -> Lanes {
    return __builtin_shufflevector(first, first, (0 * Lane)...);
  }(std::make_integer_sequence<int, sizeof(Lanes) / sizeof(T)>{});
}

/// Calls `body(k)` for each k below `Count`, unrolled.
template <int Count, class Body>
void unrolled(const Body& body) {
  [&]<int... K>(std::integer_sequence<int, K...>) { (body(K), ...); }(std::make_integer_sequence<int, Count>{});
}

/// Where some results go.
template <class Real>
struct Results {
  Real* values;
  std::uint32_t* positions;
  std::uint16_t* short_positions;  ///< If it is not null, in their place.
  std::int64_t offset;

  Results operator+(std::int64_t further) const { return {values, positions, short_positions, offset + further}; }
};

/// The running results of `Width` outputs. Fewer than a register holds still take one, which needs no branches.
template <class Real, Fold Kind, int Width>
struct Folded {
  static constexpr int kLanes = std::max<int>(Width, 16 / sizeof(Real));
  using Position = typename math::Encoding<Real>::Bits;
  using Values = Vector<Real, kLanes>;
  using Positions = Vector<Position, kLanes>;

  static Values load(const Real* first) {
    if constexpr (Width < kLanes) {
      return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
        return Values{first[Lane]...};
      }(std::make_integer_sequence<int, Width>{});
    } else {
      Values loaded;
      std::memcpy(&loaded, first, sizeof(loaded));
      return loaded;
    }
  }

  void start(Real value, std::uint32_t position) {
    values = repeated<Values>(value), positions = repeated<Positions>(Position{position});
  }

  /// `IsLater` says that the tap comes after all that were added before.
  template <bool IsLater>
  void add(const Values& x, const Values& weights, const Positions& at) {
    if constexpr (!kFindsMax<Kind>) values += weights * x;
    if constexpr (Kind == Fold::max) values = larger_or_nan(values, x);
    if constexpr (Kind == Fold::argmax) {
      const auto wins = IsLater ? beats(x, values) : beats(x, at, values, positions);
      positions = wins ? at : positions;
      values = wins ? x : values;
    }
  }

  void take_root(int power) {
    for (int lane = 0; lane < Width; ++lane) values[lane] = root<Real>(values[lane], power);
  }

  void store(const Results<Real>& out) const {
    if (Width < kLanes) return store_apart(out, 1);
    std::memcpy(out.values + out.offset, &values, sizeof(values));
    if constexpr (Kind == Fold::argmax) {
      const auto narrow = __builtin_convertvector(positions, Vector<std::uint32_t, kLanes>);
      if (out.short_positions == nullptr) {
        std::memcpy(out.positions + out.offset, &narrow, sizeof(narrow));
      } else {
        const auto shorter = __builtin_convertvector(narrow < kNoShortPosition ? narrow : kNoShortPosition,
                                                     Vector<std::uint16_t, kLanes>);
        std::memcpy(out.short_positions + out.offset, &shorter, sizeof(shorter));
      }
    }
  }

  void store_apart(const Results<Real>& out, std::int64_t step) const {
    unrolled<Width>([&](int lane) {
      out.values[out.offset + lane * step] = values[lane];
      if constexpr (Kind == Fold::argmax) {
        const auto position = static_cast<std::uint32_t>(positions[lane]);
        if (out.short_positions == nullptr) {
          out.positions[out.offset + lane * step] = position;
        } else {
          out.short_positions[out.offset + lane * step] =
              static_cast<std::uint16_t>(smaller(position, kNoShortPosition));
        }
      }
    });
  }

  Values values;
  Positions positions;
};

}  // namespace ndrt::detail::cpu_windows
