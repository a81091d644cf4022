#include <ndrt/runtime/detail/early_launch.cuh>
#include <ndrt/runtime/detail/gpu_plan.h>

#include <bit>

#include "ops/indexing/line_gather.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {
namespace {

constexpr unsigned kWarp = 0xffffffff;
constexpr int kBatch = 8;
constexpr std::int64_t kMostTileBytes = 24 << 10;
constexpr std::int64_t kUsualTile = 1024;

/// A block is one warp. Its totals, in shared memory, are `slabs` of outer, `span` of extent and `width` of inner.
struct Tiling {
  int slabs;
  Divisor span;
  Divisor width;
  Divisor count;
  std::int64_t spans;
  std::int64_t strips;
};

extern __shared__ double line_totals[];

/// Adds each lane's value to its place, or to none if that is negative. Of lanes with one place, the first adds
/// all.
template <class Real>
__device__ __noinline__ void add_in_order(int place, Real value) {
  const unsigned own = 1U << threadIdx.x;
  const unsigned peers = __match_any_sync(kWarp, place);
  // Each round doubles the number of peers, from its own on, that a lane has added up.
  int next = place < 0 ? -1 : __ffs(peers & ~(2 * own - 1)) - 1;
  while (__any_sync(kWarp, next >= 0)) {
    const Real other = __shfl_sync(kWarp, value, next);
    const int after = __shfl_sync(kWarp, next, next);
    if (next < 0) continue;
    value += other;
    next = after;
  }
  if (place >= 0 && (peers & (own - 1)) == 0) reinterpret_cast<Real*>(line_totals)[place] += value;
  __syncwarp();
}

template <class T>
__global__ void __launch_bounds__(32)
    sum_lines_kernel(const __grid_constant__ LineSums sums, const __grid_constant__ Tiling tiling, const T* values,
                     T* out) {
  auto* const totals = reinterpret_cast<Compute<T>*>(line_totals);
  const auto& [outer, extent, inner] = sums.result;
  const int width = tiling.width.value();
  const int span = tiling.span.value();
  const std::int64_t first_column = blockIdx.x % tiling.strips * width;
  const std::int64_t first_position = blockIdx.x / tiling.strips % tiling.spans * span;
  const std::int64_t first_slab = blockIdx.x / tiling.strips / tiling.spans * tiling.slabs;
  const auto slabs = static_cast<int>(smaller<std::int64_t>(tiling.slabs, outer - first_slab));
  const auto columns = static_cast<std::uint32_t>(smaller<std::int64_t>(width, inner - first_column));
  const int places = slabs * span * width;
  for (int place = threadIdx.x; place < places; place += 32) totals[place] = 0;
  __syncwarp();
  wait_for_earlier_kernels();

  const std::int64_t origin = first_slab * sums.count * inner + first_column;
  const auto end = static_cast<std::uint32_t>(slabs * sums.count * width);
  for (std::uint32_t first = 0; first < end; first += 32 * kBatch) {
    std::int64_t entries[kBatch];
    int starts[kBatch];
    T loaded[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      std::uint32_t rest = first + 32 * i + threadIdx.x;
      const bool is_inside = rest < end;
      const std::uint32_t column = tiling.width.peel(rest);
      const bool exists = is_inside && column < columns;
      entries[i] = exists ? origin + rest * inner + column : origin;
      tiling.count.peel(rest);
      starts[i] = exists ? static_cast<int>(rest * span * width + column) : -1;
      loaded[i] = values[entries[i]];
    }
    std::int32_t plain[kBatch];
    const bool are_plain = sums.indices.read_plain(entries, plain);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const std::int64_t position = (are_plain ? plain[i] : sums.indices[entries[i]]) - first_position;
      const bool is_ours = starts[i] >= 0 && position >= 0 && position < span;
      add_in_order(is_ours ? starts[i] + static_cast<int>(position) * width : -1,
                   static_cast<Compute<T>>(loaded[i]));
    }
  }

  for (int place = threadIdx.x; place < places; place += 32) {
    std::uint32_t rest = place;
    const std::uint32_t column = tiling.width.peel(rest);
    const std::int64_t position = first_position + tiling.span.peel(rest);
    if (column < columns && position < extent)
      out[((first_slab + rest) * extent + position) * inner + first_column + column] = T(totals[place]);
  }
}

}  // namespace

void sum_lines_on_gpu(const KernelCall& call, const LineSums& sums) {
  visit_domain<Domain::real>(call.output().dtype(), [&]<class T>(T) {
    const auto [outer, extent, inner] = sums.result;
    constexpr std::int64_t kMostPlaces = kMostTileBytes / sizeof(Compute<T>);
    const std::int64_t spans = ceil_div(extent, kMostPlaces);
    const std::int64_t span = ceil_div(extent, spans);
    const std::int64_t width =
        smaller<std::int64_t>(inner, std::bit_floor<std::uint64_t>(smaller<std::int64_t>(kMostPlaces / span, 8)));
    const std::int64_t slabs = larger<std::int64_t>(kUsualTile / (larger(extent, sums.count) * width), 1);
    const std::int64_t places = smaller(slabs, outer) * span * width;
    const Tiling tiling{
        static_cast<int>(slabs), Divisor(span), Divisor(width), Divisor(larger<std::int64_t>(sums.count, 1)), spans,
        ceil_div(inner, width)};
    const auto blocks = static_cast<unsigned>(ceil_div(outer, slabs) * spans * tiling.strips);
    launch_early<sum_lines_kernel<T>>(
        {blocks, 32, static_cast<unsigned>(places * sizeof(Compute<T>))}, call.stream(), sums, tiling,
        reinterpret_cast<const T*>(address(call.input(0))), reinterpret_cast<T*>(address(call.output())));
  });
}

}  // namespace ndrt::detail
