#pragma once

#include "ops/engine/rows/cpu_lanes.h"
#include "ops/engine/rows/cpu_tiles.h"

namespace ndrt::detail {

/// One tile's passes. `Along` is the direction of the vectors.
template <class Op, bool Along>
class CpuTilePasses {
 public:
  using Real = typename Op::Real;
  using Row = typename Op::Row;
  template <class Array>
  using PerLine = Lanes<Array, kCpuTileLines>;

  CpuTilePasses(const Op& op, const CpuTile& tile)
      : op_(op),
        x_(static_cast<const Real*>(tile.in[0])),
        y_(static_cast<const Real*>(tile.in[Op::kInputs - 1])),
        out_(static_cast<Real*>(tile.out)),
        pitch_(tile.pitch),
        next_x_(tile.next_in[0]),
        next_y_(tile.next_in[1]),
        next_out_(tile.next_out),
        first_(tile.place.first_position),
        count_(tile.place.count),
        lines_(Along ? tile.lines : larger(tile.lines, kCpuLanes)) {}

  void survey(PerLine<Row>& rows) const {
    PerLine<typename Op::Survey> found;
    fold<false>(
        rows, found, op_.no_survey(), [&](const auto& a, const auto& b) { return op_.combine(a, b); },
        [&](std::int64_t offset) {
          if (!Along) fetch_inputs(offset);
        },
        [&](const Row& row, std::int64_t offset, std::int64_t, auto) { return op_.survey(row, x_[offset]); });
    for (int line = 0; line < lines_; ++line) rows.set(line, op_.surveyed(rows[line], found[line]));
  }

  /// Memory would be idle meanwhile, so what the next passes need is fetched.
  void sum(const PerLine<Row>& rows, PerLine<typename Op::Sums>& sums) const {
    const auto fetch = [&](std::int64_t offset) {
      if (Along || !Op::kSurveys) fetch_inputs(offset);
      if (Op::kScalesTerms || (Along && Op::kWrites)) fetch_output(offset);
    };
    fold<std::is_same_v<typename Op::Sums::value_type, float>>(
        rows, sums, typename Op::Sums{}, AddEach{}, fetch,
        [&](const Row& row, std::int64_t offset, std::int64_t i, [[maybe_unused]] auto is_new) {
          const auto terms = op_.terms(row, x_[offset], y_[offset], position(row, i));
          if constexpr (Op::kScalesTerms) store(offset, terms[0], is_new);
          return terms;
        });
  }

  void write(const PerLine<Row>& rows) const {
    const auto fetch = [&](std::int64_t offset) {
      if (!Op::kSums) fetch_inputs(offset);
      if (!Op::kSums || !Along) fetch_output(offset);
    };
    for_each(rows, fetch, [&](const Row& row, std::int64_t offset, std::int64_t i, auto is_new) {
      store(offset, op_.result(row, x_[offset], y_[offset], position(row, i)), is_new);
    });
  }

  void scale_terms(const PerLine<std::array<Real, 1>>& factors) const {
    for_each(
        factors, [](std::int64_t) {},
        [&](const auto& factor, std::int64_t offset, std::int64_t, auto is_new) {
          store(offset, out_[offset] * factor[0], is_new);
        });
  }

 private:
  auto position(const Row& row, std::int64_t i) const { return op_.template positions<Real, 1>(row, first_, i)[0]; }

  static void fetch(const void* array, std::int64_t offset) {
    prefetch(array, kCpuLanes * sizeof(Real), offset * std::int64_t{sizeof(Real)});
  }
  void fetch_inputs(std::int64_t offset) const {
    fetch(next_x_, offset);
    if (Op::kInputs > 1) fetch(next_y_, offset);
  }
  void fetch_output(std::int64_t offset) const { fetch(next_out_, offset); }

  void store(std::int64_t offset, Real value, std::true_type) const { out_[offset] = value; }
  void store(std::int64_t offset, Real value, bool is_new) const {
    out_[offset] = math::select(is_new, value, out_[offset]);
  }

  template <class Value>
  static Value choose(std::true_type, const Value& value, const Value&) {
    return value;
  }
  template <class Value>
  static Value choose(bool is_new, Value value, const Value& otherwise) {
    for (std::size_t k = 0; k < value.size(); ++k) value[k] = math::select(is_new, value[k], otherwise[k]);
    return value;
  }

  template <class Array, class Fetch, class Visit>
  void for_each(const PerLine<Array>& rows, const Fetch& fetch, const Visit& visit) const {
    for (int outer = 0; outer < (Along ? lines_ : count_); ++outer) {
      const std::int64_t start = outer * pitch_;
      const Array own = Along ? rows[outer] : Array{};
      in_windows(
          Along ? count_ : lines_, [&](std::int64_t k) { fetch(start + k); },
          [&](std::int64_t k, int, auto is_new) {
            if constexpr (Along) {
              visit(own, start + k, k, is_new);
            } else {
              visit(rows[k], start + k, outer, is_new);
            }
          });
    }
  }

  template <class To, class From>
  static To converted(const From& from) {
    To to;
    for (std::size_t k = 0; k < to.size(); ++k) to[k] = static_cast<typename To::value_type>(from[k]);
    return to;
  }

  /// In float32, a sum near 1 would swallow thousands of small terms. So with `Widens`, each kTerms of them are
  /// added to a float64.
  template <bool Widens, class Value, class Combine, class Fetch, class Term>
  void fold(const PerLine<Row>& rows, PerLine<Value>& results, const Value& identity, const Combine& combine,
            const Fetch& fetch, const Term& term) const {
    using Wide = std::array<double, std::tuple_size_v<Value>>;
    constexpr int kTerms = 16;
    const auto end_of_run = [&](int first, int run) {
      return Widens && count_ - first > 2 * run ? first + run : count_;
    };
    if constexpr (Along) {
      for (int line = 0; line < lines_; ++line) {
        const Row row = rows[line];
        Lanes<Value, kCpuLanes> totals;
        [[maybe_unused]] Lanes<Wide, kCpuLanes> wide;
        if constexpr (Widens) for_lanes(kCpuLanes, [&](int lane) { wide.set(lane, {}); });
        for (int first = 0, end = 0; first < count_; first = end) {
          end = end_of_run(first, kTerms * kCpuLanes);
          const std::int64_t start = line * pitch_ + first;
          for_lanes(kCpuLanes, [&](int lane) { totals.set(lane, identity); });
          in_windows(
              end - first, [&](std::int64_t i) { fetch(start + i); },
              [&](std::int64_t i, int lane, auto is_new) {
                const Value value = term(row, start + i, first + i, is_new);
                totals.set(lane, combine(totals[lane], choose(is_new, value, identity)));
              });
          if constexpr (Widens)
            for_lanes(kCpuLanes,
                      [&](int lane) { wide.set(lane, combine(wide[lane], converted<Wide>(totals[lane]))); });
        }
        if constexpr (Widens)
          for_lanes(kCpuLanes, [&](int lane) { totals.set(lane, converted<Value>(wide[lane])); });
        results.set(line, combine_lanes(totals, combine));
      }
    } else {
      [[maybe_unused]] PerLine<Wide> wide;
      const int padded = round_up(lines_, kCpuLanes);
      const auto for_lines = [&](const auto& visit) {
        for (int first = 0; first < padded; first += kCpuLanes)
          for_lanes(kCpuLanes, [&](int lane) { visit(first + lane); });
      };
      const bool widens = end_of_run(0, kTerms) < count_;
      if (widens) for_lines([&](int line) { wide.set(line, {}); });
      for (int first = 0, end = 0; first < count_; first = end) {
        end = end_of_run(first, kTerms);
        for_lines([&](int line) { results.set(line, identity); });
        for (int i = first; i < end; ++i) {
          const std::int64_t start = i * pitch_;
          in_windows(
              lines_, [&](std::int64_t line) { fetch(start + line); },
              [&](std::int64_t line, int, auto is_new) {
                const Value value = term(rows[line], start + line, i, is_new);
                results.set(line, combine(results[line], choose(is_new, value, identity)));
              });
        }
        if (widens)
          for_lines([&](int line) { wide.set(line, AddEach{}(wide[line], converted<Wide>(results[line]))); });
      }
      if (widens) for_lines([&](int line) { results.set(line, converted<Value>(wide[line])); });
    }
  }

  template <int Count, class Value, class Combine>
  static Value combine_lanes(const Lanes<Value, Count>& lanes, const Combine& combine) {
    if constexpr (Count == 4) {
      return combine(combine(lanes[0], lanes[2]), combine(lanes[1], lanes[3]));
    } else {
      Lanes<Value, Count / 2> halved;
      for_lanes(Count / 2, [&](int lane) { halved.set(lane, combine(lanes[lane], lanes[lane + Count / 2])); });
      return combine_lanes(halved, combine);
    }
  }

  Op op_;
  const Real* x_;
  const Real* y_;
  Real* out_;
  std::int64_t pitch_;
  const void* next_x_;
  const void* next_y_;
  const void* next_out_;
  std::int64_t first_;
  int count_;
  int lines_;
};

}  // namespace ndrt::detail
