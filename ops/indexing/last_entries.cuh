#pragma once

// Of the entries of a write that name one place, finds the last.

#include <ndrt/runtime/detail/early_launch.cuh>

#include <bit>

#include "ops/engine/workspace.h"
#include "ops/indexing/put.h"

namespace ndrt::detail {

inline constexpr int kBlockEntries = 512;

/// How the entries that are the last for their place are found.
enum class Search {
  none,      ///< No place repeats.
  in_block,  ///< Each block that writes goes through the entries.
  by_block,  ///< A kernel before it has a block for some entries, which goes through them all.
  by_entry,  ///< A kernel before it fills a table, and marks the entries that are overridden there.
  by_place,  ///< The writes follow that table, and so are in the order of the places.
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

  /// The vectors from `table` on that must start as zeros.
  NDRT_INLINE std::int64_t cleared_vectors() const {
    return reinterpret_cast<uint4*>(places) - reinterpret_cast<uint4*>(table);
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

/// Unlike a memset, it lets the next kernel start beside it. It must not itself be launched early.
static __global__ void __launch_bounds__(kBlockEntries)
    clear_last_entries_kernel(const __grid_constant__ LastEntries last) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  const std::int64_t step = std::int64_t{gridDim.x} * kBlockEntries;
  for (std::int64_t i = blockIdx.x * kBlockEntries + threadIdx.x; i < last.cleared_vectors(); i += step)
    reinterpret_cast<uint4*>(last.table)[i] = {};
}

/// A block first drops the entries that a later one of its own overrides, or a place that repeats often would queue
/// up its atomics in the table.
static __global__ void __launch_bounds__(kBlockEntries)
    find_last_entries_kernel(const __grid_constant__ AxisIndices indices, std::int64_t count,
                             const __grid_constant__ LastEntries last, Search search) {
  constexpr int kBatch = 4;
  constexpr int kSlots = 4 * kBlockEntries;
  __shared__ std::int64_t places[kBlockEntries];
  __shared__ int latest[kSlots];
  __shared__ int is_overridden[kBlockEntries];
  const auto own = static_cast<int>(threadIdx.x);
  for (int i = own; i < kSlots; i += kBlockEntries) latest[i] = -1;
  is_overridden[own] = 0;
  // With a table, only the kernel that clears it may still be running.
  if (search == Search::by_block) wait_for_earlier_kernels();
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
  if (search != Search::by_block) wait_for_earlier_kernels();

  if (search == Search::by_block) {
    bool has_bad_place = false;
    for (int first = own; first < count; first += kBatch * kBlockEntries) {
      int entries[kBatch];
      for (int i = 0; i < kBatch; ++i) entries[i] = smaller(first + i * kBlockEntries, static_cast<int>(count) - 1);
      std::int32_t plain[kBatch];
      const bool are_plain = indices.read_plain(entries, plain);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const std::int64_t other = are_plain ? plain[i] : indices[entries[i]];
        has_bad_place |= other < 0;
        if (first + i * kBlockEntries <= entry || first + i * kBlockEntries >= count) continue;
        unsigned probe = scrambled(other) % kSlots;
        while (latest[probe] >= 0 && places[latest[probe]] != other) probe = (probe + 1) % kSlots;
        if (latest[probe] >= 0) atomicOr(&is_overridden[latest[probe]], 1);
      }
    }
    may_be_last &= __syncthreads_or(has_bad_place) == 0;
    may_be_last &= is_overridden[own] == 0;
  } else if (may_be_last && search == Search::by_place) {
    atomicMax(&last.table[place], static_cast<unsigned>(entry + 1));
  } else if (may_be_last) {
    last.note(indices, place, entry);
  } else if (place < 0 && entry < count) {
    *last.has_bad_place = true;
  }
  if (entry < count && search != Search::by_place) last.places[entry] = may_be_last ? place : -1;
}

}  // namespace ndrt::detail
