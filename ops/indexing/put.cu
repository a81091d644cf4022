// One kernel checks every place and finds the last entry for each, in a hash table. A second then writes.

#include <bit>

#include "ops/engine/on_gpu.cuh"
#include "ops/engine/workspace.h"
#include "ops/indexing/put.h"
#include "runtime/internal/cuda/faults.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

using Entry = unsigned long long;

struct Buffers {
  Buffers(Workspace& workspace, std::int64_t count, bool are_distinct)
      : slots(are_distinct ? 0 : std::bit_ceil(static_cast<std::uint64_t>(2 * count))),
        table(workspace.take<Entry>(slots + 1)),
        offsets(workspace.take<std::int64_t>(count)),
        slot_of(workspace.take<std::int64_t>(are_distinct ? 0 : count)) {}

  __device__ Entry& has_bad_place() const { return table[slots]; }

  std::int64_t slots;
  Entry* table;  ///< For each place, its last entry plus 1. A slot that holds 0 is free.
  std::int64_t* offsets;
  std::int64_t* slot_of;
};

struct LocateEntry {
  Put job;
  Buffers buffers;

  __device__ void operator()(std::int64_t entry) const {
    const std::int64_t place = job.places[entry];
    if (place < 0) {
      buffers.has_bad_place() = 1;
      return;
    }
    buffers.offsets[entry] = job.indexed.offset(place);
    if (buffers.slots == 0) return;
    const Entry own = entry + 1;
    for (std::uint64_t probe = place * 0x9e3779b97f4a7c15ULL >> 20;; ++probe) {
      const std::int64_t slot = probe & (buffers.slots - 1);
      // The plain read spares a place that repeats often most of its atomics.
      Entry held = *static_cast<volatile Entry*>(&buffers.table[slot]);
      if (held == 0) held = atomicCAS(&buffers.table[slot], 0, own);
      if (held != 0 && job.places[held - 1] != place) continue;
      if (held != 0 && held < own) atomicMax(&buffers.table[slot], own);
      buffers.slot_of[entry] = slot;
      return;
    }
  }
};

template <class Word>
struct PutElement {
  AxisRun slice;
  Buffers buffers;
  Word* data;
  const Word* values;

  __device__ void operator()(std::int64_t element) const {
    if (buffers.has_bad_place() != 0) return;
    const std::int64_t entry = element / slice.size();
    if (buffers.slots != 0 && buffers.table[buffers.slot_of[entry]] != static_cast<Entry>(entry + 1)) return;
    data[buffers.offsets[entry] + slice.offset(element - entry * slice.size())] = values[element];
  }
};

}  // namespace

std::int64_t put_workspace_on_gpu(std::int64_t count, bool are_distinct) {
  return Workspace::bytes_for<Buffers>(count, are_distinct);
}

void put_on_gpu(const KernelCall& call) {
  const Put job(call);
  Workspace workspace(call.workspace());
  const Buffers buffers(workspace, job.count, call.options<PutOptions>().are_distinct);
  cuda::check(cudaMemsetAsync(buffers.table, 0, (buffers.slots + 1) * sizeof(Entry), call.stream()), "writing");
  OnGpu::for_each(call, job.count, LocateEntry{job, buffers});
  visit_word(call.input(0).dtype(), [&]<class Word>(Word) {
    OnGpu::for_each(call, call.input(2).size(),
                    PutElement<Word>{job.slice, buffers, reinterpret_cast<Word*>(address(call.input(0))),
                                     reinterpret_cast<const Word*>(address(call.input(2)))});
  });
}

void list_places_on_gpu(const KernelCall& call) { OnGpu::for_each(call, call.input(0).size(), ListPlace(call)); }
void join_indices_on_gpu(const KernelCall& call) { OnGpu::for_each(call, call.output().size(), JoinIndices(call)); }

}  // namespace ndrt::detail
