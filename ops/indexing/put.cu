// Every place is checked, and its last entry found, before any is written.

#include <bit>

#include "ops/engine/on_gpu.cuh"
#include "ops/engine/row_threads.cuh"
#include "ops/engine/workspace.h"
#include "ops/indexing/put.h"
#include "runtime/internal/cuda/faults.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 256;
constexpr int kItems = 4;
constexpr int kBlockEntries = 512;

/// How the entries that are the last for their place are found.
enum class Search {
  none,      ///< No place repeats.
  in_block,  ///< Each block that writes goes through the entries.
  by_block,  ///< A kernel before it has a block for some entries, which goes through them all.
  by_entry,  ///< A kernel before it fills a table, and marks the entries that are overridden there.
  by_place,  ///< The same, but the writes follow the table, and so are in the order of the places.
};

/// For each place, its last entry plus 1, or 0. It has a slot for every place, or if those are many, is a hash
/// table.
struct LastEntries {
  LastEntries(Workspace& workspace, std::int64_t count, std::int64_t extent)
      : is_hashed(extent > 16 * count || count >= UINT32_MAX),
        slots(is_hashed ? std::bit_ceil(static_cast<std::uint64_t>((count < 1 << 18 ? 4 : 2) * count)) : extent),
        entry_bits(std::bit_width(static_cast<std::uint64_t>(count))),
        table(workspace.take<unsigned>(is_hashed ? 2 * slots : slots)),
        has_bad_place(workspace.take<bool>(1)),
        is_overridden(workspace.take<bool>(count)),
        places(workspace.take<std::int64_t>(count)) {}

  void clear(StreamHandle stream) const {
    const auto bytes = reinterpret_cast<std::byte*>(places) - reinterpret_cast<std::byte*>(table);
    cuda::check(cudaMemsetAsync(table, 0, bytes, stream), "writing");
  }

  __device__ void note(const AxisIndices& indices, std::int64_t place, std::int64_t entry) const {
    const std::int64_t rival = is_hashed ? note_hashed(indices, place, entry + 1)
                                         : atomicMax(&table[place], static_cast<unsigned>(entry + 1));
    if (rival != 0) is_overridden[smaller(rival - 1, entry)] = true;
  }

  bool is_hashed;
  std::int64_t slots;
  int entry_bits;
  unsigned* table;
  bool* has_bad_place;
  bool* is_overridden;
  std::int64_t* places;  ///< Of each entry, or -1 if its own block has found that it is not to be written.

 private:
  /// As atomicMax. A slot also holds as many bits of the place as fit, which spares most probes a second read.
  __device__ std::int64_t note_hashed(const AxisIndices& indices, std::int64_t place, std::int64_t value) const {
    using Slot = unsigned long long;
    const Slot own = static_cast<Slot>(place) << entry_bits | value;
    const Slot value_bits = (Slot{1} << entry_bits) - 1;
    for (std::uint64_t probe = scrambled(place);; ++probe) {
      Slot* const slot = reinterpret_cast<Slot*>(table) + (probe & (slots - 1));
      const Slot held = atomicCAS(slot, 0, own);
      if (held == 0) return 0;
      if ((held ^ own) <= value_bits && indices[(held & value_bits) - 1] == place)
        return atomicMax(slot, own) & value_bits;
    }
  }
};

/// A block first drops the entries that a later one of its own overrides, or a place that repeats often would queue
/// up its atomics in the table.
__global__ void __launch_bounds__(kBlockEntries)
    find_last_entries_kernel(const __grid_constant__ AxisIndices indices, std::int64_t count,
                             const __grid_constant__ LastEntries last, Search search) {
  constexpr int kSlots = 4 * kBlockEntries;
  __shared__ std::int64_t places[kBlockEntries];
  __shared__ int latest[kSlots];
  __shared__ int is_overridden[kBlockEntries];
  const auto own = static_cast<int>(threadIdx.x);
  for (int i = own; i < kSlots; i += kBlockEntries) latest[i] = -1;
  is_overridden[own] = 0;
  wait_for_earlier_kernels();
  const std::int64_t entry = std::int64_t{blockIdx.x} * kBlockEntries + own;
  const std::int64_t place = places[own] = entry < count ? indices[entry] : -1;
  __syncthreads();
  unsigned slot = scrambled(place) % kSlots;
  for (; place >= 0; slot = (slot + 1) % kSlots) {
    const int held = atomicCAS(&latest[slot], -1, own);
    if (held >= 0 && places[held] != place) continue;
    if (held >= 0 && held < own) atomicMax(&latest[slot], own);
    break;
  }
  __syncthreads();
  bool may_be_last = place >= 0 && latest[slot] == own;

  if (search == Search::by_block) {
    bool has_bad_place = false;
    for (int first = own; first < count; first += kItems * kBlockEntries) {
      std::int64_t others[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i)
        others[i] = indices[smaller<std::int64_t>(first + i * kBlockEntries, count - 1)];
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        has_bad_place |= others[i] < 0;
        if (first + i * kBlockEntries <= entry || first + i * kBlockEntries >= count) continue;
        unsigned probe = scrambled(others[i]) % kSlots;
        while (latest[probe] >= 0 && places[latest[probe]] != others[i]) probe = (probe + 1) % kSlots;
        if (latest[probe] >= 0) atomicOr(&is_overridden[latest[probe]], 1);
      }
    }
    may_be_last &= __syncthreads_or(has_bad_place) == 0;
    may_be_last &= is_overridden[own] == 0;
  } else if (may_be_last) {
    last.note(indices, place, entry);
  } else if (place < 0 && entry < count) {
    *last.has_bad_place = true;
  }
  if (entry < count) last.places[entry] = may_be_last ? place : -1;
}

/// blockDim.x threads write one slice, in units of several elements if it is dense.
struct Writes {
  Search search;
  const std::int64_t* places;
  std::int64_t items;  ///< Entries or places.
  std::int64_t units;
  uint4 number;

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
  const bool is_refused = writes.search >= Search::by_entry && *last.has_bad_place;
  struct Slice {
    std::int64_t outer;
    std::int64_t entry;
    std::int64_t place;  ///< -1 if nothing is to be written.
  };
  const auto slice_at = [&](std::int64_t item) -> Slice {
    if (item >= job.outer.size() * writes.items) return {0, 0, -1};
    const std::int64_t outer = job.outer.size() == 1 ? 0 : item / writes.items;
    item -= outer * writes.items;
    if (writes.search != Search::by_place) {
      const std::int64_t place = writes.places[item];
      return {outer, item, writes.search == Search::by_entry && last.is_overridden[item] ? -1 : place};
    }
    const std::int64_t entry = std::int64_t{last.table[item]} - 1;
    return {outer, entry, entry < 0 ? -1 : item};
  };
  const auto load = [&](const Slice& slice, std::int64_t at) {
    Unit unit;
    memcpy(&unit, &writes.number, sizeof(Unit));
    if (job.values != nullptr && slice.entry >= 0 && at < writes.units)
      unit = reinterpret_cast<const Unit*>(job.values)[(slice.outer * job.count + slice.entry) * writes.units + at];
    return unit;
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

Search choose_search(const Put& job, const LastEntries& last) {
  // Every block repeats these two searches, so they must be short, or the blocks few.
  const std::int64_t elements = job.outer.size() * job.count * job.slice.size();
  if (job.count <= kThreads && elements > 0 && job.count * elements <= 1 << 26) return Search::in_block;
  const bool is_scattered = !job.slice.is_dense() || (job.slice.size() == 1 && job.count > 1 << 20);
  if (is_scattered && !last.is_hashed && job.indexed.size() <= 8 * job.count) return Search::by_place;
  return job.count <= 16 * kBlockEntries ? Search::by_block : Search::by_entry;
}

template <class Unit>
void launch_writes(StreamHandle stream, const Put& job, const LastEntries& last, Writes writes) {
  writes.units = job.slice.size() * job.width / static_cast<int>(sizeof(Unit));
  const std::int64_t per_thread = writes.is_narrow() ? 1 : kUnitsPerThread<Unit>;
  // In a strided slice, neighbouring places are closer than neighbouring elements.
  const int most = !writes.is_narrow() && writes.search == Search::by_place ? 2 : kThreads;
  const unsigned threads =
      std::bit_ceil(static_cast<unsigned>(smaller<std::int64_t>(ceil_div(writes.units, per_thread), most)));
  const dim3 block(threads, kThreads / threads);
  const std::int64_t blocks =
      ceil_div(job.outer.size() * writes.items, block.y * (writes.is_narrow() ? kItems : 1));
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
                are_distinct ? call.input(1).data<std::int64_t>() : last.places, job.count};
  if (writes.search == Search::by_place) writes.items = job.indexed.size();
  if (writes.search >= Search::by_entry) last.clear(call.stream());
  if (writes.search >= Search::by_block) {
    launch_early<find_last_entries_kernel>(
        {static_cast<unsigned>(ceil_div(job.count, kBlockEntries)), kBlockEntries}, call.stream(), job.places,
        job.count, last, writes.search);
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
