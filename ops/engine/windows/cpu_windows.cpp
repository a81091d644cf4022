// The window engine on the CPU. With the channels innermost, vectors run along them. Otherwise the same loop folds
// a window's rows into one, with vectors along the row, and a second pass gathers each output's taps from that.

// Every function that takes or gives a vector is inlined, so no ABI is involved.
#pragma GCC diagnostic ignored "-Wpsabi"

#include <ndrt/runtime/detail/cpu.h>

#include <utility>

#include "ops/engine/windows/cpu_taps.h"
#include "ops/engine/windows/cpu_vectors.h"
#include "runtime/internal/host_copy.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

using namespace cpu_windows;

/// One thread's tables and buffers.
template <class Real>
struct Tables {
  [[gnu::noinline]] void prepare_strip(const WindowJob& job, const WindowCuts& cuts, std::int64_t index,
                                       int widest) {
    strip.prepare(job, cuts, index, widest);
    const std::int64_t size = !cuts.is_across        ? strip.taps.count + std::int64_t{2}
                              : job.out.channel != 1 ? strip.count * job.channels
                                                     : 0;
    values.resize(size);
    positions.assign(job.fold == Fold::argmax ? size : 0, kNoPosition);
    short_positions.resize(cuts.is_across && job.short_positions != nullptr ? size : 0);
    if (cuts.is_across) return;
    const bool finds_max = job.fold == Fold::max || job.fold == Fold::argmax;
    for (const int k : {0, 1}) values[size - 2 + k] = finds_max ? start_of_fold<Real, Fold::max>(job, k == 0) : 0;
  }

  [[gnu::noinline]] void prepare_band(const WindowJob& job, const WindowCuts& cuts, std::int64_t index) {
    band.prepare(job, cuts, index);
  }

  /// Copies a line from the buffer, where its channels are innermost.
  [[gnu::noinline]] void deliver(const WindowJob& job, const Results<Real>& out) {
    const auto copy = [&]<class T>(T* to, T* from) {
      copy_tile({reinterpret_cast<std::byte*>(to + out.offset), dtype_of<T>, job.out.steps[2], job.out.channel},
                {reinterpret_cast<std::byte*>(from), dtype_of<T>, job.channels, 1}, strip.count, job.channels);
    };
    copy(out.values, values.data());
    if (out.positions != nullptr) copy(out.positions, positions.data());
    if (out.short_positions != nullptr) copy(out.short_positions, short_positions.data());
  }

  Strip<Real> strip;
  Band<Real> band;
  /// The folded row or, across the channels, a line whose place has other strides.
  std::vector<Real> values;
  std::vector<std::uint32_t> positions;
  std::vector<std::uint16_t> short_positions;  ///< Only for a line.
};

template <class Real, Fold Kind, int Widest>
class Worker {
 public:
  Worker(const WindowJob& job, const WindowCuts& cuts) : job_(job), cuts_(cuts), divides_(job.divides()) {}

  void run(std::int64_t begin, std::int64_t end) {
    std::int64_t band = begin % cuts_.bands;
    std::int64_t image = begin / cuts_.bands % cuts_.images;
    std::int64_t sample = begin / cuts_.bands / cuts_.images % job_.samples;
    std::int64_t strip = begin / cuts_.bands / cuts_.images / job_.samples;
    for (std::int64_t piece = begin; piece < end; ++piece) {
      if (piece == begin || band + image + sample == 0) tables_.prepare_strip(job_, cuts_, strip, Widest);
      if (piece == begin || cuts_.bands > 1) tables_.prepare_band(job_, cuts_, band);
      run_piece(reinterpret_cast<const Real*>(job_.in.data) + sample * job_.in.sample + image * job_.in.channel,
                {reinterpret_cast<Real*>(job_.out.data), job_.positions, job_.short_positions,
                 sample * job_.out.sample + image * job_.out.channel + tables_.strip.first * job_.out.steps[2]});
      const auto wraps = [](std::int64_t& index, std::int64_t count) {
        return (index = index + 1 < count ? index + 1 : 0) == 0;
      };
      if (wraps(band, cuts_.bands) && wraps(image, cuts_.images) && wraps(sample, job_.samples)) ++strip;
    }
  }

 private:
  using Line = typename Band<Real>::Line;

  /// The lines that are folded into one.
  struct Taps {
    const Real* image;
    std::span<const typename Band<Real>::Row> rows;
    Span span;
    const Real* weights;
    Real divisor;
  };

  void run_piece(const Real* image, const Results<Real>& out) {
    const Strip<Real>& strip = tables_.strip;
    const Results<Real> buffer{tables_.values.data(), tables_.positions.data(),
                               tables_.short_positions.empty() ? nullptr : tables_.short_positions.data(), 0};
    const bool is_across = cuts_.is_across;
    const bool is_direct = is_across && job_.out.channel == 1;
    const std::int64_t step = is_direct ? job_.out.steps[2] : job_.channels;
    const std::int64_t length = is_across ? job_.channels : strip.taps.count;
    // AMD's CPUs fetch the lines that will be written by themselves.
    const bool fetches_ahead = !is_across && job_.out.steps[2] == 1 && strip.count >= 32 && !is_amd_cpu();
    const Real one = 1;
    const Real* last = nullptr;
    for (const Line& line : tables_.band.lines) {
      const Results<Real> own = out + line.offset;
      const Real* before = std::exchange(last, own.values + own.offset);
      if (fetches_ahead) prefetch(last, strip.count * std::int64_t{sizeof(Real)}, kBytesAhead);
      if (Kind == Fold::sum && line.repeats && !is_across && job_.out.steps[2] == 1 && strip.count >= 32) {
        std::copy_n(before, strip.count, own.values + own.offset);
        continue;
      }
      for (std::int64_t i = 0; i < (is_across ? strip.count : 1); ++i) {
        fold_lines(is_across ? Taps{image, line.rows, strip.spans[i], &strip.weights[i * cuts_.taps],
                                    line.divisor * strip.divisors[i]}
                             : Taps{image, line.rows, {strip.taps.first, 1}, &one, 1},
                   length, (is_direct ? own : buffer) + i * step);
      }
      if (!is_across) {
        strip.lanes == Widest ? gather<Widest>(line, own)
        : strip.lanes == 1    ? gather<1>(line, own)
                              : gather<kNarrow>(line, own);
      } else if (!is_direct) {
        tables_.deliver(job_, own);
      }
    }
  }

  /// A last run of vectors overlaps the one before.
  void fold_lines(const Taps& taps, std::int64_t length, const Results<Real>& out) const {
    const auto fold_all = [&]<int Width, int Count>(std::int64_t done) {
      constexpr auto kRun = std::int64_t{Width} * Count;
      for (; done < length; done += kRun) fold_vectors<Width, Count>(taps, std::min(done, length - kRun), out);
    };
    std::int64_t done = 0;
    for (; done + 4LL * Widest <= length; done += 4LL * Widest) fold_vectors<Widest, 4>(taps, done, out);
    if (length >= 2LL * Widest) return fold_all.template operator()<Widest, 2>(done);
    if (length >= Widest) return fold_all.template operator()<Widest, 1>(0);
    if (length >= kNarrow) return fold_all.template operator()<kNarrow, 1>(0);
    if constexpr (Widest > 3) {
      if (length == 3) return fold_vectors<3, 1>(taps, 0, out);  // The colours of a pixel.
    }
    fold_all.template operator()<1, 1>(0);
  }

  template <int Width, int Count>
  void fold_vectors(const Taps& taps, std::int64_t first, const Results<Real>& out) const {
    using Lanes = Folded<Real, Kind, Width>;
    const bool has_taps = taps.span.count > 0 && !taps.rows.empty();
    const std::int64_t step = job_.in.steps[2];
    Lanes totals[Count];
    unrolled<Count>([&](int k) {
      totals[k].start(start_of_fold<Real, Kind>(job_, has_taps),
                      has_taps ? taps.rows[0].position + taps.span.first : kNoPosition);
    });
    const Real* const corner = taps.image + taps.span.first * step + first;
    for (const auto& row : taps.rows) {
      const Real* line = corner + row.offset;
      for (int tap = 0; tap < taps.span.count; ++tap, line += step) {
        const auto weights = repeated<typename Lanes::Values>(row.weight * taps.weights[tap]);
        const auto at =
            repeated<typename Lanes::Positions>(typename Lanes::Position{row.position} + taps.span.first + tap);
        unrolled<Count>([&](int k) {
          const auto x = Lanes::load(line + k * std::int64_t{Width});
          totals[k].template add<true>(Kind == Fold::power ? raised(x, job_.power) : x, weights, at);
        });
      }
    }
    if (Kind == Fold::sum && taps.divisor != 1)
      unrolled<Count>([&](int k) { totals[k].values /= repeated<typename Lanes::Values>(taps.divisor); });
    unrolled<Count>([&](int k) {
      if (Kind == Fold::power && cuts_.is_across) totals[k].take_root(job_.power);
      totals[k].store(out + first + k * std::int64_t{Width});
    });
  }

  template <int Width>
  void gather(const Line& line, const Results<Real>& out) const {
    using Lanes = Folded<Real, Kind, Width>;
    const Strip<Real>& strip = tables_.strip;
    const Real* const values = tables_.values.data();
    const std::uint32_t* const positions = tables_.positions.data();
    const std::uint32_t* sources = strip.sources.data();
    const Real* weights = strip.weights.data();
    const std::int64_t step = job_.out.steps[2];
    const int taps = cuts_.taps;
    for (int slot = 0; slot < strip.count; slot += Width) {
      Lanes totals;
      totals.start(start_of_fold<Real, Kind>(job_, true), kNoPosition);
      for (int k = 0; k < taps; ++k, sources += Width, weights += Width) {
        [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
          typename Lanes::Positions at{};
          if constexpr (Kind == Fold::argmax)
            at = decltype(at){positions[sources[Lane]]...} + decltype(at){sources[Lane]...};
          totals.template add<false>(typename Lanes::Values{values[sources[Lane]]...}, Lanes::load(weights), at);
        }(std::make_integer_sequence<int, Width>{});
      }
      if (Kind == Fold::sum && divides_)
        totals.values /= repeated<typename Lanes::Values>(line.divisor) * Lanes::load(&strip.divisors[slot]);
      if (Kind == Fold::power) totals.take_root(job_.power);
      const Results<Real> first = out + strip.start_of_vector(slot) * step;
      step == 1 ? totals.store(first) : totals.store_apart(first, step);
    }
  }

  static constexpr std::int64_t kBytesAhead = 4096;
  static constexpr int kNarrow = std::min(Widest, 4);

  const WindowJob& job_;
  const WindowCuts cuts_;
  bool divides_;
  Tables<Real> tables_;
};

template <class Real, Fold Kind>
void run_as(const WindowJob& job) {
  const WindowCuts cuts(job);
  parallel_for(cuts.strips * job.samples * cuts.images * cuts.bands, grain_for(cuts.work),
               [&](std::int64_t begin, std::int64_t end) {
#ifdef __x86_64__
                 // Memory is the limit, so wider vectors would only add code.
                 if constexpr (sizeof(Real) == 4 && Kind != Fold::power) {
                   if (cpu_target() != CpuTarget::baseline)
                     return run_with_avx2([&] { Worker<Real, Kind, 8>(job, cuts).run(begin, end); });
                 }
#endif
                 run_with_baseline([&] { Worker<Real, Kind, 16 / sizeof(Real)>(job, cuts).run(begin, end); });
               });
}

template <class Real>
void run(const WindowJob& job) {
  switch (job.fold) {
    case Fold::sum: return run_as<Real, Fold::sum>(job);
    case Fold::power: return run_as<Real, Fold::power>(job);
    case Fold::max: return run_as<Real, Fold::max>(job);
    case Fold::argmax: return run_as<Real, Fold::argmax>(job);
    case Fold::unpool: return unpool_on_cpu(job);
  }
}

}  // namespace

void run_windows_on_cpu(const WindowJob& job) { job.dtype == DType::float64 ? run<double>(job) : run<float>(job); }

}  // namespace ndrt::detail
