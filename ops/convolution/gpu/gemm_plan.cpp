// Chooses the implicit GEMM's tile, and into how many parts it splits the terms, by an estimate of the time.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <limits>

#include "ops/convolution/gpu/fused_kernels.h"
#include "runtime/internal/cuda/faults.h"

namespace ndrt::detail::fused {
namespace {

// Times are in microseconds, as measured on an H100.

constexpr double kSecondPass = 1.1;
constexpr double kPerSplitByte = 0.4e-6;

double megabytes(const Call& call) {
  const auto size = [](const Images& images) {
    return static_cast<double>(images.extents[0] * images.extents[1] * images.extents[2] * images.extents[3] *
                               images.extents[4]);
  };
  return (size(call.x) + size(call.out) + size(call.residual)) * call.x.item_bytes * 1e-6;
}

std::int64_t count_tiles(const Call& call, const GemmSizes& sizes, const Tile& tile) {
  return ceil_div(sizes.rows, tile.rows) * ceil_div(sizes.filters, tile.columns) * call.shape.groups;
}

double time_of(const Call& call, const GemmSizes& sizes, const Tile& tile, std::int64_t parts) {
  const auto blocks =
      static_cast<double>(ceil_div(count_tiles(call, sizes, tile) * parts, kPlannedMultiprocessors));
  const double chunks = std::min(static_cast<double>(ceil_div(sizes.chunks, parts)),
                                 static_cast<double>(sizes.term_packets) * kPacketBytes / Tile::kChunkBytes);
  const double split =
      kSecondPass + kPerSplitByte * static_cast<double>(parts * sizes.rows * call.shape.filters * 4);
  return chunks * tile.times.alone + blocks * (tile.times.block + chunks * tile.times.chunk) +
         (parts > 1 ? split : 0);
}

/// Takes a smaller tile if the card has no room for the planned one.
void fit_to_card(GemmPlan& plan, const Call& call, const GemmSizes& sizes, std::span<const Tile> tiles) {
  const auto ask = [&](cudaDeviceAttr attribute) {
    int value = 0;
    cuda::check(cudaDeviceGetAttribute(&value, attribute, call.device), "asking for the GPU's kind");
    return value;
  };
  const auto stage_bytes = [&] { return tiles[plan.tile].stage_bytes(call.x.item_bytes); };
  constexpr int kStaticBytes = 1024;
  plan.most_shared_bytes = ask(cudaDevAttrMaxSharedMemoryPerBlockOptin) - kStaticBytes;
  while (tiles[plan.tile].stages * stage_bytes() > plan.most_shared_bytes) ++plan.tile;
  const Tile& tile = tiles[plan.tile];
  plan.tiles = static_cast<unsigned>(count_tiles(call, sizes, tile));
  plan.shared_bytes =
      static_cast<int>(std::min<std::int64_t>(tile.stages, ceil_div(sizes.chunks, plan.parts))) * stage_bytes();

  // Blocks that start early would pile up on the multiprocessors that the layer before has left idle. So they ask
  // for so much that each multiprocessor holds only its share of them.
  constexpr int kLargestShare = 4;
  const std::int64_t share = ceil_div(std::int64_t{plan.tiles} * plan.parts, ask(cudaDevAttrMultiProcessorCount));
  if (share <= kLargestShare && ask(cudaDevAttrComputeCapabilityMajor) >= 9) {
    const int room = ask(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
    plan.shared_bytes = std::max(plan.shared_bytes, room / static_cast<int>(share + 1) - kStaticBytes / 2);
  }
}

}  // namespace

GemmPlan plan_gemm(const Call& call) {
  const GemmSizes sizes(call.shape, call.dtype);
  const int item_bytes = itemsize(call.dtype);
  const std::span<const Tile> tiles = item_bytes == 2 ? std::span<const Tile>(kHalfTiles) : kFloatTiles;
  GemmPlan plan{.microseconds = std::numeric_limits<double>::infinity()};
  for (int tile = 0; tile < std::ssize(tiles); ++tile) {
    for (const std::int64_t wanted : {1, 2, 3, 4, 6, 8, 12, 16, 24, 32}) {
      const auto parts = static_cast<int>(ceil_div(sizes.chunks, ceil_div(sizes.chunks, wanted)));
      const double time = time_of(call, sizes, tiles[tile], parts);
      if (time < plan.microseconds) plan = {.tile = tile, .parts = parts, .microseconds = time};
    }
  }
  plan.microseconds += 1.7 + 0.18 * megabytes(call);
  fit_to_card(plan, call, sizes, tiles);

  const std::int64_t width = kPacketBytes / item_bytes;
  const auto takes_packets = [&](const Images& images) { return images.has_packets(width) && images.pitch(); };
  plan.has_second_pass =
      plan.parts > 1 || sizes.filters % width != 0 || !takes_packets(call.out) || !takes_packets(call.residual);
  if (plan.has_second_pass)
    plan.workspace_bytes = plan.parts * sizes.rows * call.shape.groups * sizes.packed_filters * 4;
  return plan;
}

bool is_library_faster(const Call& call, const GemmPlan& plan) {
  const GemmSizes sizes(call.shape, call.dtype);
  if (call.x.item_bytes != 2 || call.shape.groups > 1 || call.shape.channels % 8 != 0 || sizes.filters % 8 != 0)
    return false;
  const auto results = static_cast<double>(sizes.rows * sizes.filters);
  const double product = 2 * results * static_cast<double>(sizes.term_packets * 8) / 520e6;
  const double epilogue = results * (call.residual.data == nullptr ? 4 : 6) / 3.5e6;
  const double time = 4.5 + std::max(product, megabytes(call) / 3) + epilogue;
  // Loading cuDNN takes a second or two, which a small gain does not repay.
  return plan.microseconds > time + 8;
}

}  // namespace ndrt::detail::fused
