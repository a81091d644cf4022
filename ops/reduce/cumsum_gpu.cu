#include <numeric>

#include "ops/engine/workspace.h"
#include "ops/reduce/cumsum_gpu.cuh"
#include "runtime/internal/cuda/faults.h"

namespace ndrt::detail {
namespace {

template <class T>
class DenseScan {
 public:
  DenseScan(Workspace& workspace, const AroundAxis& shape) {
    job_.size = shape.outer * shape.extent;
    job_.length = shape.extent;
    const bool has_whole_lines = choose_tile();
    job_.period =
        Divisor(static_cast<std::uint32_t>(smaller<std::int64_t>(shape.extent, 2 * job_.vectors * kPerRound)));
    tiles_ = ceil_div(job_.size, job_.tile_length);
    if (has_whole_lines) return;
    int levels = 1;
    for (std::int64_t earlier = ceil_div(shape.extent, job_.tile_length); earlier > 0; earlier /= kWarpSize)
      ++levels;
    job_.sums = workspace.take<dense_scan::Published<RunningSum<T>>>(levels, tiles_);
    job_.next_tile = workspace.take<unsigned>(1);
  }

  void run(const KernelCall& call, const T* in, T* out, bool reverse) {
    job_.in = in;
    job_.out = out;
    job_.reverse = reverse;
    job_.is_aligned = (reinterpret_cast<std::uintptr_t>(in) | reinterpret_cast<std::uintptr_t>(out)) % 16 == 0;
    job_.phase = reverse ? (job_.length - tiles_ * job_.tile_length % job_.length) % job_.length : 0;
    if (job_.sums != nullptr)
      cuda::check(cudaMemsetAsync(call.workspace().data(), 0, call.workspace().size(), call.stream()), "summing");
    launch_early<dense_scan::scan_dense_kernel<T>>(
        {static_cast<unsigned>(tiles_), dense_scan::kThreads, job_.vectors * kPerRound * sizeof(T)}, call.stream(),
        job_);
  }

 private:
  static constexpr std::int64_t kPerRound = dense_scan::kThreads * dense_scan::Vector<T>::kLength;

  /// Returns whether the tiles hold whole lines, and so need nothing from each other.
  bool choose_tile() {
    const std::int64_t unit = std::lcm(job_.length, dense_scan::Vector<T>::kLength);
    for (job_.vectors = job_.size <= kPerRound ? 1 : 3; job_.vectors <= dense_scan::kMostVectors;
         job_.vectors += 2) {
      const std::int64_t room = job_.vectors * kPerRound;
      job_.tile_length = static_cast<int>(job_.size <= room ? room : room / unit * unit);
      if (4 * job_.tile_length >= 3 * room) return true;
    }
    job_.vectors = job_.size < 1024 * kPerRound ? 3 : dense_scan::kMostVectors;
    job_.tile_length = static_cast<int>(job_.vectors * kPerRound);
    return false;
  }

  dense_scan::Job<T> job_{};
  std::int64_t tiles_;
};

constexpr int kThreads = 128;

/// A thread sums one chunk of one column.
template <class T, class Sum>
struct ColumnJob {
  AroundAxis shape;
  std::int64_t chunk;
  std::int64_t chunks;
  bool reverse;
  const T* in;
  T* out;       ///< Null for the pass that writes `totals`. Otherwise those are running sums, and are read.
  Sum* totals;  ///< (outer, chunks, inner)
};

template <class T, class Sum>
__global__ void __launch_bounds__(kThreads) scan_columns_kernel(const __grid_constant__ ColumnJob<T, Sum> job) {
  constexpr int kBatch = smaller<int>(16, 128 / sizeof(T));
  wait_for_earlier_kernels();
  const auto& [outer, extent, inner] = job.shape;
  const std::int64_t task = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (task >= outer * job.chunks * inner) return;
  const std::int64_t row = task / inner;
  const std::int64_t slab = row / job.chunks;
  const std::int64_t start = (row - slab * job.chunks) * job.chunk;
  const std::int64_t step = job.reverse ? -inner : inner;
  std::int64_t at = (slab * extent + (job.reverse ? extent - 1 - start : start)) * inner + (task - row * inner);
  Sum sum = job.out != nullptr && start > 0 ? job.totals[task - inner] : Sum{};
  for (std::int64_t left = smaller(job.chunk, extent - start); left > 0; left -= kBatch, at += kBatch * step) {
    const auto count = static_cast<int>(smaller<std::int64_t>(left, kBatch));
    T elements[kBatch] = {};
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (i < count) elements[i] = job.in[at + i * step];
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      sum = sum + as_term<Sum>(elements[i]);
      if (i < count && job.out != nullptr) job.out[at + i * step] = as_element<T>(sum);
    }
  }
  if (job.out == nullptr) job.totals[task] = sum;
}

/// Along a strided axis. If there are too few columns to fill the GPU, they are cut into chunks, whose totals are
/// found and scanned first.
template <class T>
class ColumnScan {
 public:
  ColumnScan(Workspace& workspace, AroundAxis shape) {
    for (;;) {
      const std::int64_t wanted = kEnoughThreads / (shape.outer * shape.inner);
      const bool is_cut = wanted >= 4 && shape.extent > 4 * kLeastChunk;
      const std::int64_t chunk = is_cut ? round_up(ceil_div(shape.extent, wanted), kLeastChunk) : shape.extent;
      const std::int64_t chunks = ceil_div(shape.extent, chunk);
      levels_.push_back({shape, chunk, chunks, false, nullptr, nullptr,
                         is_cut ? workspace.take<Sum>(shape.outer, chunks, shape.inner) : nullptr});
      if (!is_cut) return;
      shape.extent = chunks;
    }
  }

  template <class Element>
  void run(const KernelCall& call, const Element* in, Element* out, bool reverse, std::size_t depth = 0) const {
    const auto& level = levels_[depth];
    const auto pass = [&](Element* to) {
      const std::int64_t tasks = level.shape.outer * level.chunks * level.shape.inner;
      launch_early<scan_columns_kernel<Element, Sum>>(
          {static_cast<unsigned>(ceil_div(tasks, kThreads)), kThreads}, call.stream(),
          ColumnJob<Element, Sum>{level.shape, level.chunk, level.chunks, reverse, in, to, level.totals});
    };
    if (depth + 1 < levels_.size()) {
      pass(nullptr);
      run<Sum>(call, level.totals, level.totals, false, depth + 1);
    }
    pass(out);
  }

 private:
  using Sum = RunningSum<T>;

  static constexpr std::int64_t kEnoughThreads = 1 << 17;
  static constexpr std::int64_t kLeastChunk = 32;

  std::vector<ColumnJob<Sum, Sum>> levels_;
};

/// Calls `visitor(T{}, std::type_identity<Scan>{})` with the element type, and the scan that suits the shape.
template <class Visitor>
void visit_scan(const AroundAxis& shape, DType dtype, const Visitor& visitor) {
  if (shape.outer * shape.extent * shape.inner == 0) return;
  visit_dtype(dtype, [&]<class T>(T element) {
    if constexpr (!std::is_integral_v<T> || std::is_same_v<T, std::int64_t>) {
      if (shape.inner == 1) return visitor(element, std::type_identity<DenseScan<T>>{});
      visitor(element, std::type_identity<ColumnScan<T>>{});
    }
  });
}

}  // namespace

std::int64_t cumsum_workspace_on_gpu(const AroundAxis& shape, DType dtype) {
  std::int64_t bytes = 0;
  visit_scan(shape, dtype,
             [&]<class Scan>(auto, std::type_identity<Scan>) { bytes = Workspace::bytes_for<Scan>(shape); });
  return bytes;
}

void cumsum_on_gpu(const KernelCall& call) {
  const auto& options = call.options<ScanOptions>();
  const AroundAxis shape(call.output().shape(), options.axis);
  Workspace workspace(call.workspace());
  visit_scan(shape, call.output().dtype(), [&]<class T, class Scan>(T, std::type_identity<Scan>) {
    Scan(workspace, shape).run(call, call.input(0).data<const T>(), call.output().data<T>(), options.reverse);
  });
}

}  // namespace ndrt::detail
