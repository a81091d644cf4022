#pragma once

// How the CPU cuts a window job, and the tables of taps that a thread keeps for its piece.

#include <algorithm>
#include <span>
#include <vector>

#include "ops/engine/windows/window_job.h"

namespace ndrt::detail {

/// A piece is a *strip* of the last axis, in a *band* of the lines along it, in one image. With the channels
/// innermost, an image is a sample and the vectors run *across* its channels. Otherwise it is one channel.
struct WindowCuts {
  explicit WindowCuts(const WindowJob& job)
      : is_across(job.in.channel == 1 && job.channels > 1),
        images(is_across ? 1 : job.channels),
        taps(std::max(job.axes[2].spans().most_taps(), 1)),
        rows(std::max(job.axes[0].spans().most_taps() * job.axes[1].spans().most_taps(), 1)),
        lines(job.axes[0].outputs() * job.axes[1].outputs()) {
    constexpr std::int64_t kCached = 16384;
    const Spans& spans = job.axes[2].spans();
    const std::int64_t outputs = job.axes[2].outputs();
    const std::int64_t buffered =
        is_across && job.out.channel != 1 ? job.channels : spans.slope / spans.unit.value();
    const std::int64_t most = std::min(std::max<std::int64_t>(kCached / taps, 4),
                                       std::max<std::int64_t>(kCached / std::max<std::int64_t>(buffered, 4), 16));
    strip = static_cast<int>(ceil_div(outputs, ceil_div(outputs, most)));
    strips = ceil_div(outputs, strip);
    const std::int64_t per_line = strip * (is_across ? job.channels : 1);
    band = static_cast<int>(std::clamp<std::int64_t>(
        kCached / (is_across ? 16 : 1) / std::max<std::int64_t>(per_line, 16LL * rows), 1, lines));
    bands = ceil_div<std::int64_t>(lines, band);
    work = static_cast<std::int64_t>(
        std::min(static_cast<double>(per_line * band) * (0.5 * rows * taps + (is_across ? 1 : 3)), 1e9));
  }

  bool is_across;
  std::int64_t images;  ///< In a sample.
  int taps;             ///< The most on the last axis.
  int rows;             ///< The most taps on the axes before it, together.
  int lines;
  int strip;
  std::int64_t strips;
  int band;
  std::int64_t bands;
  std::int64_t work;  ///< Of a piece, as so many elements of a plain loop.
};

/// The taps on the last axis.
template <class Real>
struct Strip {
  /// Up to `widest` neighbouring outputs are a vector, whose entries for one tap lie together in the tables.
  void prepare(const WindowJob& job, const WindowCuts& cuts, std::int64_t index, int widest) {
    const WindowAxis& axis = job.axes[2];
    first = static_cast<int>(index * cuts.strip);
    count = std::min(cuts.strip, axis.outputs() - first);
    const Span last = axis.spans()[first + count - 1];
    taps.first = axis.spans()[first].first;
    taps.count = last.first + last.count - taps.first;
    lanes = cuts.is_across || count < std::min(widest, 4) ? 1 : count < widest ? 4 : widest;
    const int padded = round_up(count, lanes);
    spans.resize(cuts.is_across ? count : 0);
    divisors.resize(padded);
    weights.assign(static_cast<std::size_t>(padded) * cuts.taps, 0);
    sources.assign(cuts.is_across ? 0 : weights.size(), taps.count);
    for (int slot = 0; slot < padded; slot += lanes) {
      for (int lane = 0; lane < lanes; ++lane) {
        const int output = first + start_of_vector(slot) + lane;
        const Span span = axis.spans()[output];
        const std::int64_t entry = std::int64_t{slot} * cuts.taps + lane;
        divisors[slot + lane] = static_cast<Real>(axis.divisor(output));
        for (int k = 0; k < span.count; ++k)
          weights[entry + std::int64_t{k} * lanes] = axis.weight<Real>(output, span.first + k);
        if (cuts.is_across) {
          spans[slot] = span;
          continue;
        }
        sources[entry] = taps.count + 1;
        for (int k = 0; k < span.count; ++k) sources[entry + std::int64_t{k} * lanes] = span.first + k - taps.first;
      }
    }
  }

  /// The last overlaps the one before.
  int start_of_vector(int slot) const { return std::min(slot, count - lanes); }

  int first = 0;
  int count = 0;
  int lanes = 1;
  Span taps = {};  ///< Of all its outputs.
  std::vector<Span> spans;
  std::vector<Real> divisors;
  std::vector<Real> weights;
  /// Places in the folded row. Past its end are a value that changes no fold, and the result of an empty window.
  std::vector<std::uint32_t> sources;
};

/// The taps on the axes before the last: for each output line, some rows of the input.
template <class Real>
struct Band {
  struct Row {
    bool operator==(const Row&) const = default;

    std::int64_t offset;
    Real weight;
    std::uint32_t position;
  };
  struct Line {
    std::span<const Row> rows;
    std::int64_t offset;
    Real divisor;
    bool repeats;  ///< Its results are those of the line before.
  };

  void prepare(const WindowJob& job, const WindowCuts& cuts, std::int64_t index) {
    const auto& [depth, height, width] = job.axes;
    const auto first = static_cast<int>(index * cuts.band);
    rows.resize(static_cast<std::size_t>(cuts.band) * cuts.rows);
    lines.resize(std::min(cuts.band, cuts.lines - first));
    Row* row = rows.data();
    for (int i = 0; i < std::ssize(lines); ++i) {
      const int own_z = (first + i) / height.outputs();
      const int own_y = (first + i) % height.outputs();
      const Span zs = depth.spans()[own_z];
      const Span ys = height.spans()[own_y];
      const Row* start = row;
      for (int z = zs.first; z < zs.first + zs.count; ++z) {
        for (int y = ys.first; y < ys.first + ys.count; ++y) {
          *row++ = {z * job.in.steps[0] + y * job.in.steps[1],
                    depth.weight<Real>(own_z, z) * height.weight<Real>(own_y, y),
                    static_cast<std::uint32_t>((z * height.inputs() + y) * width.inputs())};
        }
      }
      Line& line = lines[i] = {{start, row},
                               own_z * job.out.steps[0] + own_y * job.out.steps[1],
                               static_cast<Real>(depth.divisor(own_z)) * static_cast<Real>(height.divisor(own_y))};
      line.repeats =
          i > 0 && line.divisor == lines[i - 1].divisor && std::ranges::equal(line.rows, lines[i - 1].rows);
    }
  }

  std::vector<Row> rows;
  std::vector<Line> lines;
};

}  // namespace ndrt::detail
