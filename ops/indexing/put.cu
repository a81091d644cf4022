// Every place is checked, and its last entry found, before any is written.

#include <bit>

#include "ops/engine/on_gpu.cuh"
#include "ops/engine/prefix_sums.cuh"
#include "ops/indexing/last_entries.cuh"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 256;
constexpr int kItems = 4;

/// blockDim.x threads write one slice, in units of several elements if it is dense.
struct Writes {
  Search search;
  const std::int64_t* places;
  std::int64_t units;
  uint4 number;

  template <class Unit>
  __device__ Unit read(const Put& job, std::int64_t slice, std::int64_t at) const {
    Unit unit;
    memcpy(&unit, &number, sizeof(Unit));
    if (job.values != nullptr && at < units) unit = reinterpret_cast<const Unit*>(job.values)[slice * units + at];
    return unit;
  }

  /// Each thread then has one unit of several slices. Otherwise it has several units of one.
  NDRT_INLINE bool is_narrow() const { return units <= kWarpSize; }
};

template <class Unit>
inline constexpr int kUnitsPerThread = sizeof(Unit) < 8 ? 8 : 4;

/// Returns false if a place is bad. Otherwise `listed` has each entry's place, or -1 if a later entry has it too.
__device__ bool list_last_entries(const Put& job, std::int64_t* listed) {
  const auto count = static_cast<int>(job.count);
  const auto entry = static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x);
  const std::int64_t place = listed[entry] = entry < count ? job.places[entry] : 0;
  if (__syncthreads_or(place < 0) != 0) return false;
  bool is_last = true;
#pragma unroll 8
  for (int later = entry + 1; later < count; ++later) is_last &= listed[later] != place;
  __syncthreads();
  if (!is_last) listed[entry] = -1;
  __syncthreads();
  return true;
}

template <class Unit>
__global__ void __launch_bounds__(kThreads, 5)
    put_kernel(const __grid_constant__ Put job, const __grid_constant__ LastEntries last, Writes writes) {
  __shared__ std::int64_t listed[kThreads];
  wait_for_earlier_kernels();
  if (writes.search == Search::in_block) {
    if (!list_last_entries(job, listed)) return;
    writes.places = listed;
  }
  const bool is_refused = writes.search == Search::by_entry && *last.has_bad_place;
  struct Slice {
    std::int64_t outer;
    std::int64_t entry;
    std::int64_t place;  ///< -1 if nothing is to be written.
  };
  const auto slice_at = [&](std::int64_t item) -> Slice {
    if (item >= job.outer.size() * job.count) return {0, 0, -1};
    const std::int64_t outer = job.outer.size() == 1 ? 0 : item / job.count;
    item -= outer * job.count;
    const std::int64_t place = writes.places[item];
    return {outer, item, writes.search == Search::by_entry && last.is_overridden[item] ? -1 : place};
  };
  const auto load = [&](const Slice& slice, std::int64_t at) {
    return writes.read<Unit>(job, slice.outer * job.count + slice.entry, at);
  };
  const auto start_of = [&](const Slice& slice) {
    return reinterpret_cast<Unit*>(job.data +
                                   (job.outer.offset(slice.outer) + job.indexed.offset(slice.place)) * job.width);
  };
  const auto offset_of = [&](std::int64_t at) { return job.slice.is_dense() ? at : job.slice.offset(at); };

  if (writes.is_narrow()) {
    if (threadIdx.x >= writes.units) return;
    Slice slices[kItems];
    Unit units[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      slices[i] = slice_at((std::int64_t{blockIdx.x} * kItems + i) * blockDim.y + threadIdx.y);
#pragma unroll
    for (int i = 0; i < kItems; ++i) units[i] = load(slices[i], threadIdx.x);
    const std::int64_t offset = offset_of(threadIdx.x);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (slices[i].place >= 0 && !is_refused) start_of(slices[i])[offset] = units[i];
    }
    return;
  }

  const Slice slice = slice_at(std::int64_t{blockIdx.x} * blockDim.y + threadIdx.y);
  if (slice.place < 0 || is_refused) return;
  Unit* const to = start_of(slice);
  const std::int64_t piece = kUnitsPerThread<Unit> * blockDim.x;
  for (std::int64_t first = blockIdx.y * piece + threadIdx.x; first < writes.units; first += gridDim.y * piece) {
    Unit units[kUnitsPerThread<Unit>];
#pragma unroll
    for (int i = 0; i < kUnitsPerThread<Unit>; ++i) units[i] = load(slice, first + i * blockDim.x);
#pragma unroll
    for (int i = 0; i < kUnitsPerThread<Unit>; ++i) {
      if (first + i * blockDim.x < writes.units) to[offset_of(first + i * blockDim.x)] = units[i];
    }
  }
}

constexpr int kBlockPlaces = 4 * kThreads;
constexpr int kPiece = 32;

/// A block lists the entries for a run of places, and then writes pieces of their slices. Scattered writes that are
/// shorter than a line of the cache are much quicker in order.
template <class Unit>
__global__ void __launch_bounds__(kThreads)
    put_by_place_kernel(const __grid_constant__ Put job, const __grid_constant__ LastEntries last, Writes writes,
                        Divisor piece) {
  __shared__ unsigned entries[kBlockPlaces];
  __shared__ std::int64_t offsets[kBlockPlaces];
  wait_for_earlier_kernels();
  const std::int64_t first_place = std::int64_t{blockIdx.x} * kBlockPlaces + 4 * threadIdx.x;
  const uint4 four = first_place < last.slots ? *reinterpret_cast<const uint4*>(last.table + first_place) : uint4{};
  if (*last.has_bad_place) return;
  const unsigned held[] = {four.x, four.y, four.z, four.w};
  auto [rank, count] = prefix_sum_in_block<unsigned>((four.x != 0) + (four.y != 0) + (four.z != 0) + (four.w != 0));
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (held[i] == 0) continue;
    entries[rank] = held[i] - 1;
    offsets[rank++] = job.indexed.offset(first_place + i) * job.width;
  }
  __syncthreads();

  const bool is_dense = job.slice.is_dense();
  for (std::int64_t start = blockIdx.y * kPiece; start < writes.units; start += gridDim.y * kPiece) {
    for (unsigned first = threadIdx.x; first < count * piece.value(); first += kItems * kThreads) {
      Unit units[kItems];
      Unit* targets[kItems] = {};
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        unsigned slice = first + i * kThreads;
        if (slice >= count * piece.value()) continue;
        // In strided slices, neighbouring places are closer than neighbouring elements.
        const std::int64_t at = start + (is_dense ? piece.peel(slice) : slice / count);
        if (!is_dense) slice %= count;
        if (at >= writes.units) continue;
        units[i] = writes.read<Unit>(job, entries[slice], at);
        targets[i] = reinterpret_cast<Unit*>(job.data + offsets[slice]) + (is_dense ? at : job.slice.offset(at));
      }
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (targets[i] != nullptr) *targets[i] = units[i];
      }
    }
  }
}

Search choose_search(const Put& job, const LastEntries& last) {
  // Every block repeats these two searches, so they must be short, or the blocks few.
  const std::int64_t elements = job.outer.size() * job.count * job.slice.size();
  if (job.count <= kThreads && elements > 0 && job.count * elements <= 1 << 26) return Search::in_block;
  const bool is_few = job.count <= 16 * kBlockEntries;
  const bool is_scattered = !job.slice.is_dense() || (job.slice.size() * job.width <= 128 && !is_few);
  if (is_scattered && !last.is_hashed && job.outer.size() == 1) return Search::by_place;
  return is_few ? Search::by_block : Search::by_entry;
}

template <class Unit>
void launch_writes(StreamHandle stream, const Put& job, const LastEntries& last, Writes writes) {
  writes.units = job.slice.size() * job.width / static_cast<int>(sizeof(Unit));
  if (writes.search == Search::by_place) {
    const dim3 grid(static_cast<unsigned>(ceil_div(last.slots, kBlockPlaces)),
                    static_cast<unsigned>(smaller<std::int64_t>(ceil_div(writes.units, kPiece), 65535)));
    return launch_kernel(put_by_place_kernel<Unit>, {grid, kThreads}, stream,
                         waits_by_itself<put_by_place_kernel<Unit>>(), job, last, writes,
                         Divisor(static_cast<std::uint32_t>(smaller<std::int64_t>(writes.units, kPiece))));
  }
  const std::int64_t per_thread = writes.is_narrow() ? 1 : kUnitsPerThread<Unit>;
  const unsigned threads =
      std::bit_ceil(static_cast<unsigned>(smaller<std::int64_t>(ceil_div(writes.units, per_thread), kThreads)));
  const dim3 block(threads, kThreads / threads);
  const std::int64_t blocks = ceil_div(job.outer.size() * job.count, block.y * (writes.is_narrow() ? kItems : 1));
  const std::int64_t pieces = smaller<std::int64_t>(ceil_div(writes.units, per_thread * threads), 65535);
  const dim3 grid(static_cast<unsigned>(blocks), static_cast<unsigned>(pieces));
  launch_kernel(put_kernel<Unit>, {grid, block}, stream, waits_by_itself<put_kernel<Unit>>(), job, last, writes);
}

/// The most bytes, up to 16, to which every slice is aligned.
int widest_unit(const KernelCall& call, const Put& job) {
  if (!job.slice.is_dense()) return job.width;
  const auto& options = call.options<PutOptions>();
  std::uint64_t bytes = 16 | job.slice.size() * job.width | reinterpret_cast<std::uintptr_t>(job.data) |
                        reinterpret_cast<std::uintptr_t>(job.values);
  for (int axis = 0; axis < options.first_axis + options.axes; ++axis)
    bytes |= call.input(0).strides()[axis] * job.width;
  return 1 << std::countr_zero(bytes);
}

}  // namespace

std::int64_t put_workspace_on_gpu(std::int64_t count, std::int64_t extent) {
  return Workspace::bytes_for<LastEntries>(count, extent);
}

void put_on_gpu(const KernelCall& call) {
  const Put job(call);
  if (job.count == 0) return;
  Workspace workspace(call.workspace());
  const LastEntries last(workspace, job.count, job.indexed.size());
  const bool are_distinct = call.options<PutOptions>().are_distinct;
  Writes writes{are_distinct ? Search::none : choose_search(job, last),
                are_distinct ? call.input(1).data<std::int64_t>() : last.places};
  if (writes.search >= Search::by_entry) {
    const auto blocks = smaller<std::int64_t>(ceil_div(last.cleared_vectors(), kBlockEntries), 256);
    launch(clear_last_entries_kernel, {static_cast<unsigned>(blocks), kBlockEntries}, call.stream(), last);
  }
  if (writes.search >= Search::by_block) {
    launch_kernel(find_last_entries_kernel,
                  {static_cast<unsigned>(ceil_div(job.count, kBlockEntries)), kBlockEntries}, call.stream(),
                  waits_by_itself<find_last_entries_kernel>(), job.places, job.count, last, writes.search);
  }
  if (job.slice.size() == 0) return;
  for (int i = 0; i < 16; i += job.width)
    memcpy(reinterpret_cast<char*>(&writes.number) + i, &job.number, job.width);
  switch (widest_unit(call, job)) {
    case 1: return launch_writes<std::uint8_t>(call.stream(), job, last, writes);
    case 2: return launch_writes<std::uint16_t>(call.stream(), job, last, writes);
    case 4: return launch_writes<std::uint32_t>(call.stream(), job, last, writes);
    case 8: return launch_writes<std::uint64_t>(call.stream(), job, last, writes);
    default: return launch_writes<uint4>(call.stream(), job, last, writes);
  }
}

void join_indices_on_gpu(const KernelCall& call) { OnGpu::for_each(call, call.output().size(), JoinIndices(call)); }

}  // namespace ndrt::detail
