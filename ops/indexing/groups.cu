// One launch tries buckets, and sorts only if the indices turn out to repeat too much for them.

#include "ops/indexing/group_by_buckets.cuh"
#include "ops/indexing/group_by_digits.cuh"

namespace ndrt::detail {
namespace {

__device__ int grid_thread() { return blockIdx.x * kGridThreads + threadIdx.x; }
__device__ int grid_threads() { return gridDim.x * kGridThreads; }

/// Waits for the grid, and says whether every block voted yes.
__device__ bool all_blocks(bool vote, int* votes) {
  if (threadIdx.x == 0) votes[blockIdx.x] = vote;
  wait_for_grid();
  return __syncthreads_and(threadIdx.x >= gridDim.x || votes[threadIdx.x] != 0);
}

/// The first place from `low` up to `high` whose key is `key` or more.
__device__ int first_with(const int* keys, int key, int low, int high) {
  while (low < high) {
    const int middle = low + (high - low) / 2;
    if (keys[middle] < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/// Finds the groups among the sorted keys.
__device__ void mark_groups(const Grouping& job) {
  const int* keys = job.keys[0];
  for (int place = grid_thread(); place < job.count; place += grid_threads()) {
    const int key = keys[place];
    const bool is_first = place == 0 || keys[place - 1] != key;
    const bool is_last = place + 1 == job.count || keys[place + 1] != key;
    const bool is_named = key < job.extent;
    if (job.is_sparse) {
      job.keys[1][place] = is_first ? place : first_with(keys, key, 0, place);
      job.positions()[place] = is_first && is_named ? key : -1;
      const bool is_empty = !is_first || !is_named;
      job.spans[place] = {place, is_empty  ? place
                                 : is_last ? place + 1
                                           : first_with(keys, key + 1, place, job.count)};
    } else if (is_named) {
      if (is_first) job.spans[key].begin = place;
      if (is_last) job.spans[key].end = place + 1;
    }
    if (is_first && !is_last && job.window < job.count - place && keys[place + job.window] == key)
      *job.has_long = 1;
  }
}

__global__ void __launch_bounds__(kGridThreads) group_kernel(const __grid_constant__ Grouping job) {
  __shared__ union {
    by_buckets::Shared buckets;
    by_digits::Shared digits;
  } shared;
  if (grid_thread() == 0) *job.has_long = 0;
  if (job.bucket_bits > 0 && all_blocks(by_buckets::group_entries(job, shared.buckets), job.votes)) return;
  for (int i = grid_thread(); !job.is_sparse && i <= job.extent; i += grid_threads()) job.spans[i] = {};
  by_digits::sort_entries(job, shared.digits);
  mark_groups(job);
}

int blocks_for(const GpuGroups& groups) {
  const int buckets = groups.bucket_bits > 0 ? by_buckets::count_buckets(groups) : 0;
  return smaller(larger(buckets, ceil_div(larger(groups.count, groups.size()), by_digits::kTile)), kMostGridBlocks);
}

}  // namespace

GpuGroups::GpuGroups(Workspace& workspace, std::int64_t most_entries, std::int64_t most_positions, bool sparse)
    : count(static_cast<int>(most_entries)),
      extent(static_cast<int>(most_positions)),
      is_sparse(sparse),
      bucket_bits(sparse ? 0 : by_buckets::bits_for(count, extent)),
      spans(workspace.take<Span>(size() + 1)),
      entries{workspace.take<int>(count), workspace.take<int>(count)},
      keys{workspace.take<int>(count), workspace.take<int>(count)},
      has_long(workspace.take<int>(1)),
      run_starts(workspace.take<std::uint16_t>(bucket_bits > 0 ? by_buckets::count_buckets(*this) + 1 : 0,
                                               ceil_div(count, by_buckets::kTile))),
      votes(workspace.take<int>(blocks_for(*this))),
      digit_counts(workspace.take<int>(blocks_for(*this), by_digits::kDigits)) {}

void GpuGroups::run(const KernelCall& call, const AxisIndices& indices, std::int64_t first_position) const {
  launch_whole_grid(group_kernel, blocks_for(*this), call, Grouping{*this, indices, first_position});
}

}  // namespace ndrt::detail
