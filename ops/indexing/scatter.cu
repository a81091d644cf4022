#include <bit>

#include "ops/engine/on_gpu.cuh"
#include "ops/engine/radix_sort.h"
#include "ops/engine/workspace.h"
#include "ops/indexing/sorted_scatter.h"

namespace ndrt::detail {
namespace {

struct Buffers {
  Buffers(Workspace& workspace, Context context, std::int64_t count, std::int64_t extent)
      : sort(workspace, context, count), starts(workspace.take<std::int64_t>(extent + 1)) {}

  RadixSort sort;
  std::int64_t* starts;
};

/// A bad entry gets a key past the end, so that nothing reads it.
struct ListEntries {
  AxisIndices indices;
  std::int64_t extent;
  std::uint64_t* keys;
  std::int64_t* entries;

  __device__ void operator()(std::int64_t entry) const {
    const std::int64_t position = indices[entry];
    keys[entry] = position < 0 ? extent : position;
    entries[entry] = entry;
  }
};

struct FindStarts {
  const std::uint64_t* keys;
  std::int64_t count;
  std::int64_t* starts;

  __device__ void operator()(std::int64_t position) const {
    std::int64_t low = 0;
    for (std::int64_t high = count; low < high;) {
      const std::int64_t middle = (low + high) / 2;
      if (keys[middle] < static_cast<std::uint64_t>(position)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    starts[position] = low;
  }
};

}  // namespace

std::int64_t scatter_workspace_on_gpu(Context context, std::int64_t count, std::int64_t extent) {
  return Workspace::bytes_for<Buffers>(context, count, extent);
}

void scatter_on_gpu(const KernelCall& call, const Scatter& scatter) {
  Workspace workspace(call.workspace());
  Buffers buffers(workspace, call.context(), scatter.count, scatter.result.extent);
  RadixSort& sort = buffers.sort;
  OnGpu::for_each(call, scatter.count,
                  ListEntries{scatter.indices, scatter.result.extent, sort.keys(), sort.values()});
  sort.run(call.stream(), std::bit_width(static_cast<std::uint64_t>(scatter.result.extent)));
  OnGpu::for_each(call, scatter.result.extent + 1, FindStarts{sort.keys(), scatter.count, buffers.starts});
  scatter_sorted<OnGpu>(call, scatter, buffers.starts, sort.values());
}

}  // namespace ndrt::detail
