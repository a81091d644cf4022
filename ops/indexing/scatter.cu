// Three launches: one groups the entries, one folds the long groups, and one computes the result. The list of
// entries is cut into windows of equal length. The fold adds up what a long group has from each window's start on,
// and then those sums as a tree. So no thread adds more than a window's worth, however common an index is.

#include "ops/indexing/group_sums.cuh"
#include "ops/indexing/groups.h"
#include "ops/indexing/small_scatter.cuh"
#include "ops/indexing/whole_grid.cuh"
#include "runtime/internal/cuda/faults.h"

namespace ndrt::detail {
namespace {

/// Windows grow until they have no more sums than this, which is enough work for any GPU.
constexpr std::int64_t kMostPartials = 1 << 20;
constexpr int kFanIn = 16;
/// With this many positions to an entry, the result starts as a copy, and only the named positions are visited.
constexpr std::int64_t kLeastSparseRatio = 8;

template <class T>
struct Fold {
  Fold(Workspace& workspace, const AroundAxis& result, std::int64_t count)
      : groups(workspace, smaller(count, GpuGroups::kMostEntries),
               smaller(result.extent, GpuGroups::kMostPositions), result.extent >= kLeastSparseRatio * count),
        inner(result.inner),
        columns(result.outer * result.inner),
        slab_values(count * result.inner) {
    while (is_needed() && windows() * columns > kMostPartials) groups.window *= 2;
    partials = workspace.take<ScatterTotal<T>>(is_needed() ? windows() : 0, columns);
  }

  bool is_needed() const { return groups.count > groups.window; }
  NDRT_INLINE int windows() const { return ceil_div(groups.count, groups.window); }

  GpuGroups groups;
  std::int64_t inner;
  std::int64_t columns;  ///< Those of `inner`, for each of `outer`.
  std::int64_t slab_values;
  ScatterTotal<T>* partials;  ///< For each window and column.
  const T* values = nullptr;
};

template <class T>
__global__ void __launch_bounds__(kGridThreads) fold_kernel(const __grid_constant__ Fold<T> job) {
  constexpr int kBatch = 16;
  const GpuGroups& groups = job.groups;
  if (*groups.has_long == 0) return;
  const int columns = static_cast<int>(job.columns);
  const int inner = static_cast<int>(job.inner);
  const int windows = job.windows();
  const int first_item = blockIdx.x * kGridThreads + threadIdx.x;
  const int threads = gridDim.x * kGridThreads;
  const auto span_at = [&](int window) { return groups.spans[groups.owners()[window * groups.window]]; };

  for (int item = first_item; item < windows * columns; item += threads) {
    const int window = item / columns;
    const int column = item % columns;
    const Span span = span_at(window);
    if (!groups.is_long(span)) continue;
    const T* values = job.values + column / inner * job.slab_values + column % inner;
    const int end = smaller(span.end, (window + 1) * groups.window);
    ScatterTotal<T> total = to_total(neutral<T>());
    for (int first = window * groups.window; first < end; first += kBatch) {
      int entries[kBatch];
      T batch[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) entries[i] = groups.entries[0][smaller(first + i, end - 1)];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) batch[i] = values[std::int64_t{entries[i]} * inner];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) total = total + to_total(first + i < end ? batch[i] : neutral<T>());
    }
    job.partials[item] = total;
  }

  // At each level of the tree, every kFanIn-th of a group's sums takes in those that follow it.
  for (int step = 1; step < windows; step *= kFanIn) {
    wait_for_grid();
    for (int item = first_item; item < windows * columns; item += threads) {
      const int window = item / columns;
      const Span span = span_at(window);
      const int left = ceil_div(span.end, groups.window) - window;
      if (!groups.is_long(span) || ((window - ceil_div(span.begin, groups.window)) & (step * kFanIn - 1)) != 0)
        continue;
      ScatterTotal<T> total = job.partials[item];
#pragma unroll
      for (int i = 1; i < kFanIn; ++i)
        total = total + (i * step < left ? job.partials[item + i * step * columns] : to_total(neutral<T>()));
      job.partials[item] = total;
    }
  }
}

/// Computes the slices of `out` that the groups stand for. `base`, which may be `out`, starts at the same position.
template <class T>
void add_groups(const KernelCall& call, const AroundAxis& result, const Fold<T>& fold, const T* base, T* out) {
  const GpuGroups& groups = fold.groups;
  if (fold.is_needed())
    launch_whole_grid(fold_kernel<T>, ceil_div(fold.windows() * fold.columns, kGridThreads), call, fold);

  constexpr std::int64_t kMost = group_sums::kMostElements;
  const std::int64_t slab_size = result.extent * result.inner;
  const std::int64_t most_columns = smaller(result.inner, kMost);
  const std::int64_t most_groups = kMost / most_columns;
  const std::int64_t most_slabs = larger<std::int64_t>(kMost / larger(slab_size, fold.slab_values), 1);
  const auto narrow = [](std::int64_t count) { return static_cast<std::uint32_t>(count); };
  for (std::int64_t slab = 0; slab < result.outer; slab += most_slabs) {
    for (std::int64_t group = 0; group < groups.size(); group += most_groups) {
      for (std::int64_t column = 0; column < result.inner; column += most_columns) {
        const std::int64_t offset = slab * slab_size + column;
        group_sums::run<T>(call.stream(),
                           {.out = out + offset,
                            .base = base == nullptr ? nullptr : base + offset,
                            .values = fold.values + slab * fold.slab_values + column,
                            .partials = fold.partials + (fold.is_needed() ? slab * result.inner + column : 0),
                            .spans = groups.spans,
                            .entries = groups.entries[0],
                            .positions = groups.is_sparse ? groups.positions() : nullptr,
                            .window = groups.window,
                            .inner = result.inner,
                            .all_columns = fold.columns,
                            .slab_size = narrow(slab_size),
                            .slab_values = narrow(fold.slab_values),
                            .first_group = narrow(group),
                            .slabs = narrow(smaller(most_slabs, result.outer - slab)),
                            .groups = Divisor(narrow(smaller(most_groups, groups.size() - group))),
                            .columns = Divisor(narrow(smaller(most_columns, result.inner - column)))});
      }
    }
  }
}

template <class T>
void scatter_in_groups(const KernelCall& call, const Scatter& scatter) {
  const AroundAxis& result = scatter.result;
  Workspace workspace(call.workspace());
  Fold<T> fold(workspace, result, scatter.count);
  const auto* base = static_cast<const T*>(scatter.base);
  auto* out = static_cast<T*>(scatter.out);
  const std::size_t bytes = call.output().size() * sizeof(T);
  if (fold.groups.is_sparse && bytes > 0) {
    cuda::check(base == nullptr ? cudaMemsetAsync(out, 0, bytes, call.stream())
                                : cudaMemcpyAsync(out, base, bytes, cudaMemcpyDeviceToDevice, call.stream()),
                "scattering");
    base = out;
  }
  for (std::int64_t entry = 0; entry < scatter.count; entry += GpuGroups::kMostEntries, base = out) {
    fold.groups.count = static_cast<int>(smaller(scatter.count - entry, GpuGroups::kMostEntries));
    fold.values = static_cast<const T*>(scatter.values) + entry * result.inner;
    // An axis without positions gets a turn too, which reports its indices.
    for (std::int64_t first = 0; first == 0 || first < result.extent; first += GpuGroups::kMostPositions) {
      fold.groups.extent = static_cast<int>(smaller(result.extent - first, GpuGroups::kMostPositions));
      fold.groups.run(call, scatter.indices.from(entry), first);
      const std::int64_t offset = first * result.inner;
      if (bytes > 0) add_groups(call, result, fold, base == nullptr ? nullptr : base + offset, out + offset);
    }
  }
}

}  // namespace

std::int64_t scatter_workspace_on_gpu(const AroundAxis& result, std::int64_t count, DType dtype) {
  std::int64_t bytes = 0;
  if (small_scatter::Tiling(result, count, itemsize(dtype)).fits) return bytes;
  visit_scattered(dtype, [&]<class T>(T) { bytes = Workspace::bytes_for<Fold<T>>(result, count); });
  return bytes;
}

void scatter_on_gpu(const KernelCall& call, const Scatter& scatter) {
  visit_scattered(call.output().dtype(), [&]<class T>(T) {
    const small_scatter::Tiling tiling(scatter.result, scatter.count, sizeof(T));
    if (tiling.fits) return small_scatter::run<T>(call, scatter, tiling);
    scatter_in_groups<T>(call, scatter);
  });
}

}  // namespace ndrt::detail
