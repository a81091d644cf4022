// The window engine on the CPU. With the channels innermost, vectors run along them. Otherwise the same loop folds
// a window's rows into one, with vectors along the row, and a second pass gathers each output's taps from that.

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <vector>

#include "ops/engine/windows/window_job.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

/// The outputs that the second pass takes at a time.
constexpr int kGathered = 8;

/// How a job is cut. A thread takes one output row of one strip, in a block of channels, at a time.
struct Cuts {
  explicit Cuts(const WindowJob& job)
      : is_across(job.in.channel == 1 && job.channels > 1), taps(std::max(job.axes[2].spans().most_taps(), 1)) {
    constexpr std::int64_t kCached = 16384;
    const Spans& spans = job.axes[2].spans();
    const std::int64_t per_output =
        is_across && job.out.channel != 1 ? job.channels : spans.slope / spans.unit.value();
    const std::int64_t most =
        std::clamp<std::int64_t>(kCached / std::max<std::int64_t>(taps, per_output), 16, 2048);
    strips = ceil_div<std::int64_t>(job.axes[2].outputs(), most);
    strip = static_cast<int>(ceil_div<std::int64_t>(job.axes[2].outputs(), strips));
    strips = ceil_div<std::int64_t>(job.axes[2].outputs(), strip);
    // Small images share the work of finding a row's taps.
    block = is_across ? job.channels
                      : std::clamp<std::int64_t>(kCached / 4 / (job.input_positions() + job.output_positions()), 1,
                                                 job.channels);
    blocks = ceil_div(job.channels, block);
  }

  bool is_across;
  int taps;  ///< The most on the last axis.
  int strip;
  std::int64_t strips;
  std::int64_t block;
  std::int64_t blocks;
};

/// A tap of the axes before the last.
template <class Real>
struct Row {
  std::int64_t offset;
  Real weight;
  std::uint32_t position;
};

/// The outputs along the last axis for which the taps are in tables.
template <class Real>
struct Strip {
  void prepare(const WindowJob& job, const Cuts& cuts, std::int64_t index) {
    const WindowAxis& axis = job.axes[2];
    first = static_cast<int>(index * cuts.strip);
    count = std::min(cuts.strip, axis.outputs() - first);
    const Span last = axis.spans()[first + count - 1];
    taps.first = axis.spans()[first].first;
    taps.count = last.first + last.count - taps.first;
    const int lanes = cuts.is_across ? 1 : kGathered;
    const int padded = round_up(count, lanes);
    spans.resize(padded);
    divisors.resize(padded);
    weights.assign(std::size_t{1} * padded * cuts.taps, 0);
    if (!cuts.is_across) sources.assign(weights.size(), taps.count);
    for (int slot = 0; slot < padded; ++slot) {
      // The last vector overlaps the one before.
      const int output = first + std::min(start_of_vector(slot / lanes * lanes, lanes) + slot % lanes, count - 1);
      const Span span = spans[slot] = axis.spans()[output];
      divisors[slot] = static_cast<Real>(axis.divisor(output));
      const std::int64_t entry = std::int64_t{slot / lanes} * lanes * cuts.taps + slot % lanes;
      for (std::int64_t k = 0; k < span.count; ++k) {
        weights[entry + k * lanes] = axis.weight<Real>(output, span.first + static_cast<int>(k));
        if (!cuts.is_across) sources[entry + k * lanes] = span.first + static_cast<int>(k) - taps.first;
      }
      if (!cuts.is_across && span.count == 0) sources[entry] = taps.count + 1;
    }
  }

  int start_of_vector(int slot, int lanes) const { return std::max(std::min(slot, count - lanes), 0); }

  int first = 0;
  int count = 0;
  Span taps = {};  ///< Of all its outputs.
  std::vector<Span> spans;
  std::vector<Real> divisors;
  std::vector<Real> weights;
  /// For the second pass: places in the folded row. Past its end are the fold's starts, with taps and without.
  std::vector<int> sources;
};

/// Where some results go.
template <class Real>
struct Line {
  Line operator+(std::int64_t offset) const { return {values + offset, positions ? positions + offset : nullptr}; }

  Real* values;
  std::uint32_t* positions;
};

template <class Real>
struct LineBuffer {
  [[gnu::noinline]] Line<Real> of_size(std::int64_t size, bool has_positions) {
    values.resize(size);
    positions.resize(has_positions ? size : 0);
    return {values.data(), has_positions ? positions.data() : nullptr};
  }

  std::vector<Real> values;
  std::vector<std::uint32_t> positions;
};

/// One thread's tables and buffers.
template <class Real>
class Worker {
 public:
  Worker(const WindowJob& job, const Cuts& cuts) : job_(job), cuts_(cuts), divides_(job.divides()) {}

  template <Fold Kind>
  void run(std::int64_t begin, std::int64_t end) {
    for (std::int64_t item = begin; item < end; ++item) {
      prepare(item, item == begin);
      if constexpr (sizeof(Real) == 4 && Kind != Fold::power) {
        vectorized([this] { run_row<Kind>(); });
      } else {
        run_with_baseline([this] { run_row<Kind>(); });
      }
    }
  }

 private:
  enum Level { kHeight, kDepth, kBlock, kSample, kStrip };

  void prepare(std::int64_t item, bool is_first) {
    const std::int64_t extents[] = {job_.axes[1].outputs(), job_.axes[0].outputs(), cuts_.blocks, job_.samples,
                                    cuts_.strips};
    int level = 0;
    if (is_first) {
      for (; level <= kStrip; item /= extents[level++]) place_[level] = item % extents[level];
    } else {
      for (; ++place_[level] == extents[level]; ++level) place_[level] = 0;
    }
    if (level >= kStrip) prepare_strip();
    if (is_first || extents[kHeight] * extents[kDepth] > 1) prepare_rows();
  }

  void prepare_strip() {
    strip_.prepare(job_, cuts_, place_[kStrip]);
    const bool has_positions = job_.fold == Fold::argmax;
    is_direct_ = cuts_.is_across ? job_.out.channel == 1 : job_.out.steps[2] == 1 && strip_.count >= kGathered;
    if (!is_direct_)
      staged_ = staging_.of_size(std::max(strip_.count, kGathered) * (cuts_.is_across ? job_.channels : 1),
                                 has_positions);
    if (cuts_.is_across) return;
    folded_ = folding_.of_size(strip_.taps.count + std::int64_t{2}, has_positions);
    for (const int k : {0, 1}) {
      const Line<Real> start = folded_ + strip_.taps.count + k;
      *start.values = has_positions || job_.fold == Fold::max ? start_of_fold<Real, Fold::max>(job_, k == 0) : 0;
      if (has_positions) *start.positions = kNoPosition;
    }
  }

  void prepare_rows() {
    const auto& [depth, height, width] = job_.axes;
    const auto own_z = static_cast<int>(place_[kDepth]);
    const auto own_y = static_cast<int>(place_[kHeight]);
    const Span zs = depth.spans()[own_z];
    const Span ys = height.spans()[own_y];
    rows_.clear();
    for (int z = zs.first; z < zs.first + zs.count; ++z) {
      for (int y = ys.first; y < ys.first + ys.count; ++y) {
        rows_.push_back({z * job_.in.steps[0] + y * job_.in.steps[1],
                         depth.weight<Real>(own_z, z) * height.weight<Real>(own_y, y),
                         static_cast<std::uint32_t>((z * height.inputs() + y) * width.inputs())});
      }
    }
    divisor_ = static_cast<Real>(depth.divisor(own_z)) * static_cast<Real>(height.divisor(own_y));
  }

  template <Fold Kind>
  void run_row() const {
    const std::int64_t channel = place_[kBlock] * cuts_.block;
    const Real* in =
        reinterpret_cast<const Real*>(job_.in.data) + place_[kSample] * job_.in.sample + channel * job_.in.channel;
    const WindowArray& to = job_.out;
    const Line<Real> out = Line<Real>{reinterpret_cast<Real*>(to.data), job_.positions} +
                           (place_[kSample] * to.sample + channel * to.channel + place_[kDepth] * to.steps[0] +
                            place_[kHeight] * to.steps[1] + strip_.first * to.steps[2]);
    const bool is_across = cuts_.is_across;
    const std::int64_t lines = is_across ? strip_.count : std::min(cuts_.block, job_.channels - channel);
    const Real one = 1;
    for (std::int64_t i = 0; i < lines; ++i) {
      const Taps taps =
          is_across ? Taps{in, strip_.spans[i], &strip_.weights[i * cuts_.taps], divisor_ * strip_.divisors[i]}
                    : Taps{in + i * job_.in.channel, {strip_.taps.first, 1}, &one, 1};
      fold_lines<Kind>(taps, is_across ? job_.channels : strip_.taps.count,
                       !is_across   ? folded_
                       : is_direct_ ? out + i * to.steps[2]
                                    : staged_ + i * job_.channels);
      if (is_across) continue;
      gather<Kind>(is_direct_ ? out + i * to.channel : staged_);
      if (!is_direct_) deliver_row(out + i * to.channel);
    }
    if (is_across && !is_direct_) deliver_turned(out);
  }

  /// The lines that are folded for each of `rows_`.
  struct Taps {
    const Real* image;
    Span span;
    const Real* weights;
    Real divisor;
  };

  template <Fold Kind>
  void fold_lines(const Taps& taps, std::int64_t length, Line<Real> out) const {
    std::int64_t done = 0;
    for (; done + 32 <= length; done += 32) fold_vector<Kind, 32>(taps, done, out);
    // A last vector overlaps the one before.
    for (; length >= 8 && done < length; done += 8) fold_vector<Kind, 8>(taps, std::min(done, length - 8), out);
    for (; length >= 4 && done < length; done += 4) fold_vector<Kind, 4>(taps, std::min(done, length - 4), out);
    for (; done < length; ++done) fold_vector<Kind, 1>(taps, done, out);
  }

  template <Fold Kind, int Width>
  void fold_vector(const Taps& taps, std::int64_t first, Line<Real> out) const {
    const bool has_taps = taps.span.count > 0 && !rows_.empty();
    const std::int64_t step = job_.in.steps[2];
    const int power = job_.power;
    const Real start = start_of_fold<Real, Kind>(job_, has_taps);
    const std::uint32_t first_position = has_taps ? rows_[0].position + taps.span.first : kNoPosition;
    Real totals[Width];
    [[maybe_unused]] std::uint32_t positions[Width];
    for_lanes<Width>([&](int lane) {
      totals[lane] = start;
      if constexpr (Kind == Fold::argmax) positions[lane] = first_position;
    });
    for (const Row<Real>& row : rows_) {
      const Real* line = taps.image + row.offset + taps.span.first * step + first;
      for (int k = 0; k < taps.span.count; ++k, line += step) {
        [[maybe_unused]] const Real weight = row.weight * taps.weights[k];
        [[maybe_unused]] const std::uint32_t position = row.position + taps.span.first + k;
        for_lanes<Width>([&](int lane) {
          const Real x = line[lane];
          if constexpr (Kind == Fold::sum) totals[lane] += weight * x;
          if constexpr (Kind == Fold::power) totals[lane] += raised(x, power);
          if constexpr (Kind == Fold::max) totals[lane] = larger_or_nan(totals[lane], x);
          if constexpr (Kind == Fold::argmax) {
            const bool wins = beats(x, totals[lane]);
            positions[lane] = wins ? position : positions[lane];
            totals[lane] = wins ? x : totals[lane];
          }
        });
      }
    }
    if (const Real divisor = taps.divisor; Kind == Fold::sum && divisor != 1)
      for_lanes<Width>([&](int lane) { totals[lane] /= divisor; });
    for (int lane = 0; Kind == Fold::power && cuts_.is_across && lane < Width; ++lane)
      totals[lane] = root(totals[lane], power);
    store<Kind, Width>(out + first, totals, positions);
  }

  template <Fold Kind>
  void gather(Line<Real> out) const {
    const Line<Real> folded = folded_;
    const int taps = cuts_.taps;
    const int* sources = strip_.sources.data();
    const Real* weights = strip_.weights.data();
    for (int slot = 0; slot < strip_.count; slot += kGathered) {
      Real totals[kGathered];
      [[maybe_unused]] std::uint32_t positions[kGathered];
      for_lanes<kGathered>([&](int lane) {
        totals[lane] = start_of_fold<Real, Kind>(job_, true);
        if constexpr (Kind == Fold::argmax) positions[lane] = kNoPosition;
      });
      for (int k = 0; k < taps; ++k, sources += kGathered, weights += kGathered) {
        for_lanes<kGathered>([&](int lane) {
          const Real x = folded.values[sources[lane]];
          if constexpr (!kFindsMax<Kind>) totals[lane] += weights[lane] * x;
          if constexpr (Kind == Fold::max) totals[lane] = larger_or_nan(totals[lane], x);
          if constexpr (Kind == Fold::argmax) {
            const std::uint32_t position = folded.positions[sources[lane]] + sources[lane];
            const bool wins = beats(x, position, totals[lane], positions[lane]);
            positions[lane] = wins ? position : positions[lane];
            totals[lane] = wins ? x : totals[lane];
          }
        });
      }
      if (const Real* divisors = &strip_.divisors[slot]; Kind == Fold::sum && divides_)
        for_lanes<kGathered>([&, divisor = divisor_](int lane) { totals[lane] /= divisor * divisors[lane]; });
      for (int lane = 0; Kind == Fold::power && lane < kGathered; ++lane)
        totals[lane] = root(totals[lane], job_.power);
      store<Kind, kGathered>(out + strip_.start_of_vector(slot, kGathered), totals, positions);
    }
  }

  template <int Width, class Body>
  NDRT_INLINE static void for_lanes(const Body& body) {
#pragma omp simd
    for (int lane = 0; lane < Width; ++lane) body(lane);
  }

  template <Fold Kind, int Width>
  NDRT_INLINE static void store(Line<Real> out, const Real* values, const std::uint32_t* positions) {
    for_lanes<Width>([&](int lane) { out.values[lane] = values[lane]; });
    if constexpr (Kind == Fold::argmax) for_lanes<Width>([&](int lane) { out.positions[lane] = positions[lane]; });
  }

  [[gnu::noinline]] void deliver_row(Line<Real> out) const {
    const std::int64_t step = job_.out.steps[2];
    for (int i = 0; i < strip_.count; ++i) {
      out.values[i * step] = staged_.values[i];
      if (out.positions != nullptr) out.positions[i * step] = staged_.positions[i];
    }
  }

  [[gnu::noinline]] void deliver_turned(Line<Real> out) const {
    const auto copy = [&]<class T>(T* to, T* from) {
      copy_tile({reinterpret_cast<std::byte*>(to), dtype_of<T>, job_.out.steps[2], job_.out.channel},
                {reinterpret_cast<std::byte*>(from), dtype_of<T>, job_.channels, 1}, strip_.count, job_.channels);
    };
    copy(out.values, staged_.values);
    if (out.positions != nullptr) copy(out.positions, staged_.positions);
  }

  const WindowJob& job_;
  Cuts cuts_;
  bool divides_;
  bool is_direct_ = false;
  std::int64_t place_[kStrip + 1] = {};
  Strip<Real> strip_;
  std::vector<Row<Real>> rows_;
  Real divisor_ = 1;  ///< Of the axes before the last.
  LineBuffer<Real> folding_;
  LineBuffer<Real> staging_;
  Line<Real> folded_ = {};
  Line<Real> staged_ = {};
};

/// One thread has a channel to itself, so it can add each gradient to its place. Both arrays are dense.
template <class Real>
void unpool(const WindowJob& job) {
  const bool is_across = job.in.channel == 1 && job.out.channel == 1;
  const std::int64_t block = is_across ? std::min<std::int64_t>(job.channels, 256) : 1;
  const std::int64_t blocks = ceil_div(job.channels, block);
  const std::int64_t inputs = job.input_positions();
  const std::int64_t outputs = job.output_positions();
  parallel_for(
      job.samples * blocks, grain_for(block * (inputs + outputs)), [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t item = begin; item < end; ++item) {
          const std::int64_t channel = item % blocks * block;
          const std::int64_t channels = std::min(block, job.channels - channel);
          const std::int64_t offset = item / blocks * job.in.sample + channel * job.in.channel;
          const Real* given = reinterpret_cast<const Real*>(job.in.data) + offset;
          const std::uint32_t* positions = job.positions + offset;
          Real* out =
              reinterpret_cast<Real*>(job.out.data) + item / blocks * job.out.sample + channel * job.out.channel;
          const std::int64_t from = job.in.steps[2];
          const std::int64_t to = job.out.steps[2];
          const auto add = [&](std::int64_t source, std::int64_t lane) {
            if (positions[source] < kNoPosition) out[positions[source] * to + lane] += given[source];
          };
          if (to == channels) std::fill_n(out, outputs * channels, 0);
          for (std::int64_t i = 0; to != channels && i < outputs; ++i) std::fill_n(out + i * to, channels, 0);
          for (std::int64_t i = 0; !is_across && i < inputs; ++i) add(i * from, 0);
          for (std::int64_t i = 0; is_across && i < inputs; ++i) {
            for (std::int64_t lane = 0; lane < channels; ++lane) add(i * from + lane, lane);
          }
        }
      });
}

template <class Real>
void run(const WindowJob& job) {
  if (job.fold == Fold::unpool) return unpool<Real>(job);
  const Cuts cuts(job);
  const std::int64_t rows = cuts.strips * job.samples * cuts.blocks * job.axes[0].outputs() * job.axes[1].outputs();
  const double taps = 1.0 * job.axes[0].spans().most_taps() * job.axes[1].spans().most_taps() * cuts.taps;
  const double work = static_cast<double>(cuts.block * cuts.strip) * (taps / 2 + (cuts.is_across ? 1 : 3));
  parallel_for(rows, grain_for(static_cast<std::int64_t>(std::min(work, 1e9))),
               [&](std::int64_t begin, std::int64_t end) {
                 Worker<Real> worker(job, cuts);
                 switch (job.fold) {
                   case Fold::power: return worker.template run<Fold::power>(begin, end);
                   case Fold::max: return worker.template run<Fold::max>(begin, end);
                   case Fold::argmax: return worker.template run<Fold::argmax>(begin, end);
                   default: return worker.template run<Fold::sum>(begin, end);
                 }
               });
}

}  // namespace

void run_windows_on_cpu(const WindowJob& job) { job.dtype == DType::float64 ? run<double>(job) : run<float>(job); }

}  // namespace ndrt::detail
