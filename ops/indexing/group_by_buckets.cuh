#pragma once

// Groups indices that repeat little, in two passes whatever the extent. A *bucket* is a range of positions. The
// first pass orders each tile of entries by bucket. In the second, a block collects a bucket's run from each tile,
// and orders those entries in shared memory. Both count with atomics in shared memory, whose order varies, so the
// entries of each position are ranked at the end.

#include "ops/indexing/grouping.cuh"

namespace ndrt::detail::by_buckets {

inline constexpr int kTileItems = 8;
inline constexpr int kTile = kTileItems * kGridThreads;
inline constexpr int kTilesPerThread = 2;
inline constexpr int kMostTiles = kTilesPerThread * kGridThreads;
/// Of buckets in the first pass, and of positions in the second.
inline constexpr int kCounterBits = 12;
inline constexpr int kCounters = 1 << kCounterBits;
inline constexpr int kBucketItems = 5;
inline constexpr int kMostInBucket = kBucketItems * kGridThreads;

/// The base-2 logarithm of a bucket's positions, or 0 if even uniform indices would not suit buckets.
inline int bits_for(std::int64_t count, std::int64_t extent) {
  constexpr std::int64_t kMostMeanInBucket = kMostInBucket * 7 / 8;
  for (int bits = kCounterBits; bits >= kCounterBits - 2; --bits) {
    if (count << bits <= kMostMeanInBucket * extent)
      return ceil_div(extent, 1 << bits) < kCounters && ceil_div(count, kTile) <= kMostTiles ? bits : 0;
  }
  return 0;
}

NDRT_INLINE int count_buckets(const GpuGroups& groups) { return ((groups.extent - 1) >> groups.bucket_bits) + 1; }

struct alignas(16) Shared {
  union {
    int records[kTile];  ///< An entry's place in its tile, times kCounters, plus its position in its bucket.
    struct {
      int counters[kCounters + 1];
      union {
        struct {
          std::uint16_t starts[kMostTiles + 1];  ///< Of each tile's run, among the bucket's entries.
          std::uint16_t places[kMostTiles];      ///< The same in its tile.
          std::uint16_t tiles[kMostInBucket];    ///< Of each entry.
        } runs;
        int entries[kMostInBucket];
      };
    } bucket;
  };
  GridScanner::TempStorage scanner;
  int earlier;  ///< How many entries the buckets before this one have.
};

/// Replaces each counter by the sum of those before it.
__device__ inline void scan_counters(Shared& shared) {
  constexpr int kOwn = kCounters / kGridThreads;
  static_assert(kOwn == 4);
  int4& own = reinterpret_cast<int4*>(shared.bucket.counters)[threadIdx.x];
  __syncthreads();
  const int4 counted = own;
  int counts[kOwn] = {counted.x, counted.y, counted.z, counted.w};
  int total = 0;
  GridScanner(shared.scanner).ExclusiveSum(counts, counts, total);
  own = {counts[0], counts[1], counts[2], counts[3]};
  if (threadIdx.x == 0) shared.bucket.counters[kCounters] = total;
  __syncthreads();
}

__device__ inline void clear_counters(Shared& shared) {
  __syncthreads();
  reinterpret_cast<int4*>(shared.bucket.counters)[threadIdx.x] = {};
  if (threadIdx.x == 0) shared.earlier = 0;
  __syncthreads();
}

/// Writes a tile's records in the order of their buckets, and where each bucket's run starts.
__device__ inline void order_tile(const Grouping& job, Shared& shared, int tile) {
  int* counters = shared.bucket.counters;
  const int buckets = count_buckets(job);
  int keys[kTileItems];
  int places[kTileItems] = {};
  job.read_keys(tile * kTile, keys);
  clear_counters(shared);
#pragma unroll
  for (int i = 0; i < kTileItems; ++i) {
    if (keys[i] < job.extent) places[i] = atomicAdd(counters + (keys[i] >> job.bucket_bits), 1);
  }
  scan_counters(shared);
#pragma unroll
  for (int i = 0; i < kTileItems; ++i) places[i] += counters[keys[i] >> job.bucket_bits];
  for (int i = threadIdx.x; i <= buckets; i += kGridThreads) job.run_starts[tile * (buckets + 1) + i] = counters[i];
  const int total = counters[kCounters];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kTileItems; ++i) {
    if (keys[i] < job.extent)
      shared.records[places[i]] =
          (i * kGridThreads + threadIdx.x) * kCounters + (keys[i] & ((1 << job.bucket_bits) - 1));
  }
  __syncthreads();
  for (int i = threadIdx.x; i < total; i += kGridThreads) job.keys[0][tile * kTile + i] = shared.records[i];
}

/// Finds a bucket's run in each tile, and returns how many entries they have.
__device__ inline int find_runs(const Grouping& job, Shared& shared, int bucket, int tiles) {
  int starts[kTilesPerThread] = {};
  int lengths[kTilesPerThread] = {};
  const int first = threadIdx.x * kTilesPerThread;
  for (int i = 0; i < kTilesPerThread; ++i) {
    if (first + i >= tiles) continue;
    const std::uint16_t* run = job.run_starts + (first + i) * (count_buckets(job) + 1) + bucket;
    starts[i] = run[0];
    lengths[i] = run[1] - starts[i];
  }
  clear_counters(shared);
  int before[kTilesPerThread];
  int total = 0;
  GridScanner(shared.scanner).ExclusiveSum(lengths, before, total);
  int earlier = 0;
  for (int i = 0; i < kTilesPerThread; ++i) {
    shared.bucket.runs.starts[first + i + 1] = before[i] + lengths[i];
    shared.bucket.runs.places[first + i] = starts[i];
    earlier += starts[i];
  }
  for (int distance = 16; distance > 0; distance /= 2) earlier += __shfl_xor_sync(~0U, earlier, distance);
  if (threadIdx.x == 0) shared.bucket.runs.starts[0] = 0;
  if (threadIdx.x % 32 == 0) atomicAdd(&shared.earlier, earlier);
  __syncthreads();
  return total;
}

/// Writes a bucket's groups. Returns false, in all threads, if it has too many entries or a group that may be long.
__device__ inline bool order_bucket(const Grouping& job, Shared& shared, int bucket, int tiles) {
  const int total = find_runs(job, shared, bucket, tiles);
  if (total > kMostInBucket) return false;
  int* counters = shared.bucket.counters;
  int* listed = shared.bucket.entries;
  const auto slot = [](int i) -> int { return i * kGridThreads + threadIdx.x; };

  // The fewer the tiles, the longer their runs, and the more threads mark each.
  auto& runs = shared.bucket.runs;
  const int lane_bits = 31 - __clz(max(kGridThreads / tiles, 1));
  for (int tile = threadIdx.x >> lane_bits; tile < tiles; tile += kGridThreads >> lane_bits) {
    const int end = runs.starts[tile + 1];
    for (int i = runs.starts[tile] + (threadIdx.x & ((1 << lane_bits) - 1)); i < end; i += 1 << lane_bits)
      runs.tiles[i] = tile;
  }
  __syncthreads();
  int tile_of[kBucketItems] = {};
  unsigned records[kBucketItems] = {};
  int places[kBucketItems] = {};
#pragma unroll
  for (int i = 0; i < kBucketItems; ++i) {
    if (slot(i) >= total) continue;
    const int tile = tile_of[i] = runs.tiles[slot(i)];
    records[i] = job.keys[0][tile * kTile + runs.places[tile] + slot(i) - runs.starts[tile]];
  }
  bool is_crowded = false;
#pragma unroll
  for (int i = 0; i < kBucketItems; ++i) {
    if (slot(i) < total) places[i] = atomicAdd(counters + records[i] % kCounters, 1);
    is_crowded |= places[i] >= GpuGroups::kLeastWindow;
  }
  if (__syncthreads_or(is_crowded)) return false;
  scan_counters(shared);

  const auto entry = [&](int i) -> int { return tile_of[i] * kTile + records[i] / kCounters; };
#pragma unroll
  for (int i = 0; i < kBucketItems; ++i) {
    if (slot(i) < total) listed[counters[records[i] % kCounters] + places[i]] = entry(i);
  }
  const int first = bucket << job.bucket_bits;
  const int earlier = shared.earlier;
  for (int i = threadIdx.x; i < min(1 << job.bucket_bits, job.extent - first); i += kGridThreads)
    job.spans[first + i] = {earlier + counters[i], earlier + counters[i + 1]};
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kBucketItems; ++i) {
    if (slot(i) >= total) continue;
    constexpr int kUsual = 4;
    const int begin = places[i] = counters[records[i] % kCounters];
    const int end = counters[records[i] % kCounters + 1];
#pragma unroll
    for (int k = 0; k < kUsual; ++k) places[i] += begin + k < end && listed[begin + k] < entry(i);
#pragma unroll 1
    for (int other = begin + kUsual; other < end; ++other) places[i] += listed[other] < entry(i);
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kBucketItems; ++i) {
    if (slot(i) < total) listed[places[i]] = entry(i);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < total; i += kGridThreads) job.entries[0][earlier + i] = listed[i];
  return true;
}

/// Returns false, in all threads of some block, if the indices do not suit buckets.
__device__ inline bool group_entries(const Grouping& job, Shared& shared) {
  const int tiles = ceil_div(job.count, kTile);
  for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) order_tile(job, shared, tile);
  wait_for_grid();
  for (int bucket = blockIdx.x; bucket < count_buckets(job); bucket += gridDim.x) {
    if (!order_bucket(job, shared, bucket, tiles)) return false;
  }
  return true;
}

}  // namespace ndrt::detail::by_buckets
