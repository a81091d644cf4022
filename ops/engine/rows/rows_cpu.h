#pragma once

// The row engine on the CPU. Vectors run along long, dense lines, and else across neighbouring lines.

#include "ops/engine/rows/cpu_passes.h"

namespace ndrt::detail {

template <class Op>
class CpuRowsOf final : public CpuRowWork {
 public:
  CpuRowsOf(const RowJob& job, const Op& op, Workspace workspace)
      : job_(job),
        op_(op),
        tiling_(tile_for_cpu(job.shape)),
        partials_(workspace, job.shape.rows(), tiling_.parts()) {}

  void run() const { run_cpu_tiles(job_, tiling_, Op::kSums, *this); }

 private:
  using Real = typename Op::Real;
  template <class Array>
  using PerLine = Lanes<Array, kCpuTileLines>;

  void run(RowPhase phase, const CpuTile& tile) const override {
    PerLine<typename Op::Row> rows;
    // A buffer has lost its terms by the time they can be scaled.
    const bool sums_now = Op::kSums && (phase != RowPhase::write || (Op::kScalesTerms && tile.is_buffered));
    if (sums_now || !Op::kSums) {
      begin(tile, rows);
    } else {
      for (int line = 0; line < tile.lines; ++line) {
        const RowPlace place = tiling_.place_of(tile.place, line);
        rows.set(line, Op::kScalesTerms ? partials_.get(place).row : partials_.finished(place.row));
      }
    }
    pad(tile, rows);
    if constexpr (Op::kSums) {
      if (sums_now) {
        PerLine<typename Op::Sums> sums;
        in_passes(tile, [&](const auto& passes) {
          if constexpr (Op::kSurveys) passes.survey(rows);
          passes.sum(rows, sums);
        });
        for (int line = 0; phase == RowPhase::sum && line < tile.lines; ++line)
          partials_.put(tiling_.place_of(tile.place, line), rows[line], sums[line]);
        if (phase == RowPhase::whole) finish(tile, rows, sums);
      }
    }
    if (phase == RowPhase::sum) return;
    if constexpr (Op::kScalesTerms) {
      PerLine<std::array<Real, 1>> factors;
      for (int line = 0; line < tile.lines; ++line) {
        factors.set(
            line, {phase == RowPhase::whole
                       ? op_.term_factor(rows[line])
                       : op_.term_factor(rows[line], partials_.finished(tiling_.place_of(tile.place, line).row))});
      }
      pad(tile, factors);
      in_passes(tile, [&](const auto& passes) { passes.scale_terms(factors); });
    } else if constexpr (Op::kWrites) {
      in_passes(tile, [&](const auto& passes) { passes.write(rows); });
    }
  }

  void merge(std::int64_t first_row, std::int64_t end_row) const override {
    if constexpr (Op::kSums) {
      for (std::int64_t row = first_row; row < end_row; ++row)
        partials_.finish(op_, row, merged(row, 0, tiling_.parts()));
    }
  }

  /// In pairs, so that the rounding errors grow slowly.
  [[gnu::noinline]] SummaryOf<Op> merged(std::int64_t row, std::int64_t first, std::int64_t count) const {
    if (count == 1) return partials_.get({row, first});
    return partials_.merge(op_, merged(row, first, count / 2), merged(row, first + count / 2, count - count / 2));
  }

  template <class Visit>
  void in_passes(const CpuTile& tile, const Visit& visit) const {
    vectorized_for<Real>([&] {
      tile.is_along ? visit(CpuTilePasses<Op, true>(op_, tile)) : visit(CpuTilePasses<Op, false>(op_, tile));
    });
  }

  template <class Array>
  static void pad(const CpuTile& tile, PerLine<Array>& rows) {
    for (int line = tile.lines; !tile.is_along && line < kCpuLanes; ++line) rows.set(line, rows[0]);
  }

  void begin(const CpuTile& tile, PerLine<typename Op::Row>& rows) const {
    const Op op = op_;
    const std::int64_t first = tile.place.first_position;
    if (tiling_.parts() == 1) {
      const Real* pivots = static_cast<const Real*>(tile.in[0]);
      const std::int64_t step = tile.is_along ? tile.pitch : 1;
      for (int line = 0; line < tile.lines; ++line)
        rows.set(line, op.begin(tile.place.first_line + line, first, Op::kNeedsPivot ? pivots[line * step] : 0));
      return;
    }
    const Floats<Real> x(job_.in[0], job_.dtype);
    for (int line = 0; line < tile.lines; ++line) {
      const std::int64_t row = tiling_.place_of(tile.place, line).row;
      rows.set(line, op.begin(row, first, Op::kNeedsPivot ? x[job_.shape.start_of(row)] : 0));
    }
  }

  void finish(const CpuTile& tile, PerLine<typename Op::Row>& rows, const PerLine<typename Op::Sums>& sums) const {
    const Op op = op_;
    if constexpr (Op::kWrites) {
      const auto finish_line = [&rows, &sums, op](int line) { rows.set(line, op.finish(rows[line], sums[line])); };
      vectorized_for<Real>([&] { for_lanes(tile.lines, decltype(finish_line)(finish_line)); });
    }
    for (int line = 0; line < tile.lines; ++line) op.save(tile.place.first_line + line, rows[line], sums[line]);
  }

  const RowJob& job_;
  Op op_;
  RowTiling tiling_;
  RowPartials<Op> partials_;
};

/// The CPU's row engine. A kernel that is a template over RowsOnCpu and RowsOnGpu is written once for both.
struct RowsOnCpu {
  /// A loop vectorises well only if its formula is fixed, so a flag is a type here.
  template <class Visit>
  static void with_flag(bool flag, const Visit& visit) {
    flag ? visit(std::true_type{}) : visit(std::false_type{});
  }

  template <class Op>
  static void run(const RowJob& job, const Op& op) {
    if (job.shape.size() > 0) CpuRowsOf<Op>(job, op, Workspace(job.workspace)).run();
  }

  template <class Op>
  static void run(const KernelCall& call, const RowShape& shape, const Op& op) {
    run(RowJob(call, shape, Op::kInputs, Op::kWrites), op);
  }
};

}  // namespace ndrt::detail
