// A line is cut into chunks. Each result is the running sum within its chunk, plus the sum of the earlier chunks'
// totals. Threads that must share a line find those totals first, and so get the bits that one thread would.

#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/execution.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "ops/reduce/cumsum.h"

namespace ndrt::detail {
namespace {

/// The running sum of dense floats or doubles, four at a time, so that only one addition in four waits for the one
/// before. `in` and `out` point at the first element that is summed. Returns how many it has done.
template <bool kWrites, bool kReverse, class T>
std::int64_t scan_by_fours(const T* in, T* out, std::int64_t count, double carry, double& total) {
  using Elements [[gnu::vector_size(4 * sizeof(T))]] = T;
  using Doubles [[gnu::vector_size(32)]] = double;
  constexpr Doubles kZeros{};
  Doubles running{};
  std::int64_t done = 0;
  for (; done + 4 <= count; done += 4) {
    const std::int64_t at = kReverse ? -done - 3 : done;
    Doubles sums{in[at], in[at + 1], in[at + 2], in[at + 3]};
    const Doubles before = running;
    if constexpr (kReverse) {
      sums += __builtin_shufflevector(sums, kZeros, 1, 5, 3, 7);
      sums += __builtin_shufflevector(sums, kZeros, 2, 2, 6, 7);
      running += __builtin_shufflevector(sums, sums, 0, 0, 0, 0);
    } else {
      sums += __builtin_shufflevector(kZeros, sums, 0, 4, 2, 6);
      sums += __builtin_shufflevector(kZeros, sums, 0, 1, 5, 5);
      running += __builtin_shufflevector(sums, sums, 3, 3, 3, 3);
    }
    if constexpr (kWrites) {
      const Elements results = __builtin_convertvector(sums + before + carry, Elements);
      std::memcpy(out + at, &results, sizeof(results));
    }
  }
  total = running[0];
  return done;
}

template <class T>
class CpuScan {
 public:
  CpuScan(const AroundAxis& shape, bool reverse, const T* in, T* out)
      : shape_(shape),
        step_(reverse ? -shape.inner : shape.inner),
        in_(in + (reverse ? (shape.extent - 1) * shape.inner : 0)),
        out_(out + (in_ - in)),
        chunk_(larger<std::int64_t>(256, 4096 / shape.inner)),
        threads_(shape.outer * shape.extent * shape.inner < 2 * grain_for(1) ? 1 : num_threads()) {
    // Columns do not meet, so their panels may depend on the threads.
    std::int64_t panels = ceil_div(shape.inner, kWidestPanel);
    if (shape.outer < 4 * threads_ && shape.inner >= 128 * threads_) panels = round_up(panels, threads_);
    width_ = smaller(shape.inner, round_up(ceil_div(shape.inner, panels), 16));
    panels_ = ceil_div(shape.inner, width_);
  }

  void run() const {
    const std::int64_t panels = shape_.outer * panels_;
    const std::int64_t chunks = ceil_div(shape_.extent, chunk_);
    if (3 * panels >= 2 * threads_ || chunks == 1) {
      return parallel_for(panels, grain_for(shape_.extent * width_),
                          [&](std::int64_t begin, std::int64_t end) { scan_whole_panels(begin, end); });
    }
    std::vector<Sum> carries(panels * chunks * width_);
    const auto scan_chunks = [&]<bool kWrites>() {
      parallel_for(panels * chunks, grain_for(chunk_ * width_), [&](std::int64_t begin, std::int64_t end) {
        vectorized([&] {
          for (std::int64_t task = begin; task < end; ++task) {
            scan_chunk<kWrites>(task / chunks / panels_, task / chunks % panels_ * width_, task % chunks * chunk_,
                                &carries[task * width_]);
          }
        });
      });
    };
    scan_chunks.template operator()<false>();
    for (std::int64_t line = 0; line < panels * width_; ++line) {
      Sum sum{};
      for (std::int64_t chunk = 0; chunk < chunks; ++chunk)
        sum = sum + std::exchange(carries[(line / width_ * chunks + chunk) * width_ + line % width_], sum);
    }
    scan_chunks.template operator()<true>();
  }

 private:
  using Sum = RunningSum<T>;

  static constexpr std::int64_t kWidestPanel = 1024;
  static constexpr std::int64_t kLeastVectorised = 8;

  void scan_whole_panels(std::int64_t begin, std::int64_t end) const {
    vectorized([&] {
      const CpuScan scan = *this;
      if (scan.shape_.inner == 1 && scan.shape_.extent <= scan.chunk_) {
        for (std::int64_t line = begin; line < end; ++line)
          scan.scan_column<true>(line * scan.shape_.extent, scan.shape_.extent, Sum{});
        return;
      }
      Sum carries[kWidestPanel];
      std::int64_t outer = begin / panels_;
      std::int64_t column = begin % panels_ * width_;
      for (std::int64_t panel = begin; panel < end; ++panel) {
        std::fill_n(carries, width_, Sum{});
        for (std::int64_t start = 0; start < shape_.extent; start += chunk_)
          scan.scan_chunk<true>(outer, column, start, carries);
        column += width_;
        if (column >= shape_.inner) column = 0, ++outer;
      }
    });
  }

  /// Scans one chunk of a panel on from `carries`, and adds its totals to them.
  template <bool kWrites>
  void scan_chunk(std::int64_t outer, std::int64_t column, std::int64_t start, Sum* __restrict carries) const {
    const std::int64_t first = outer * shape_.extent * shape_.inner + column + start * step_;
    const std::int64_t rows = smaller(chunk_, shape_.extent - start);
    const std::int64_t width = smaller(width_, shape_.inner - column);
    if (width < kLeastVectorised) {
      for (std::int64_t i = 0; i < width; ++i)
        carries[i] = carries[i] + scan_column<kWrites>(first + i, rows, carries[i]);
      return;
    }
    Sum totals[kWidestPanel];
    std::fill_n(totals, width, Sum{});
    for (std::int64_t row = 0; row < rows; ++row) {
      const T* in = in_ + first + row * step_;
      T* out = out_ + first + row * step_;
#pragma omp simd
      for (std::int64_t i = 0; i < width; ++i) {
        totals[i] = totals[i] + as_term<Sum>(in[i]);
        if constexpr (kWrites) out[i] = as_element<T>(totals[i] + carries[i]);
      }
    }
    for (std::int64_t i = 0; i < width; ++i) carries[i] = carries[i] + totals[i];
  }

  /// Returns the total of the `rows` elements from offset `first` on.
  template <bool kWrites>
  Sum scan_column(std::int64_t first, std::int64_t rows, Sum carry) const {
    if constexpr (std::is_same_v<Sum, WideSum>) {
      // A plain sum is quicker, and is as good if it stays finite.
      const double plain = scan_column_in<kWrites>(first, rows, carry.plain);
      if (std::isfinite(plain) && std::isfinite(carry.plain)) return Sum::of(plain);
      const Sum wide = scan_column_in<kWrites>(first, rows, carry);
      return std::isfinite(plain) ? Sum::of(plain) : wide;
    } else {
      return scan_column_in<kWrites>(first, rows, carry);
    }
  }

  template <bool kWrites, class Total>
  Total scan_column_in(std::int64_t first, std::int64_t rows, Total carry) const {
    Total total{};
    std::int64_t row = 0;
    if constexpr (std::is_same_v<Total, double>) {
      if (step_ == 1) row = scan_by_fours<kWrites, false>(in_ + first, out_ + first, rows, carry, total);
      if (step_ == -1) row = scan_by_fours<kWrites, true>(in_ + first, out_ + first, rows, carry, total);
    }
    for (; row < rows; ++row) {
      total = total + as_term<Total>(in_[first + row * step_]);
      if constexpr (kWrites) out_[first + row * step_] = as_element<T>(total + carry);
    }
    return total;
  }

  AroundAxis shape_;
  std::int64_t step_;
  const T* in_;  ///< At the element of the first line that is summed first.
  T* out_;
  std::int64_t chunk_;
  std::int64_t threads_;
  std::int64_t width_;
  std::int64_t panels_;  ///< Across the inner axes.
};

}  // namespace

void cumsum_on_cpu(const KernelCall& call) {
  const ArrayView& in = call.input(0);
  if (in.size() == 0) return;
  const auto& options = call.options<ScanOptions>();
  const auto run = [&]<class T>(T) {
    CpuScan<T>({in.shape(), options.axis}, options.reverse, in.data<T>(), call.output().data<T>()).run();
  };
  if (in.dtype() == DType::float32) return run(float{});
  in.dtype() == DType::float64 ? run(double{}) : run(std::int64_t{});
}

}  // namespace ndrt::detail
