#pragma once

// How one launch works on many arrays. They are cut into chunks, and a table that travels as a kernel argument says
// whose each chunk is. The cuts depend on the sizes alone, so no result depends on the number of threads.

#include <ndrt/ops/op.h>
#include <ndrt/runtime/detail/cpu.h>

namespace ndrt::detail {

inline constexpr int kChunkSize = 2048;

/// What any entry of a table starts with.
struct FloatArray {
  void* data;
  std::int64_t size;
  DType dtype;
  int number = 0;  ///< Within the call.
};

inline FloatArray float_array(const ArrayView& dense) { return {address(dense), dense.size(), dense.dtype()}; }

/// Elements of one array.
struct Chunk {
  int entry;
  std::int64_t begin;
  int count;
};

template <class Entry>
struct ArrayTable {
  /// Leaves some of the 4 KB of arguments that every GPU takes.
  static constexpr int kCapacity = 3840 / (sizeof(Entry) + sizeof(std::int64_t));

  Entry entries[kCapacity];
  std::int64_t first_chunk[kCapacity];
  std::int64_t chunks = 0;
  std::int64_t chunks_before = 0;  ///< In the call's earlier tables.
  int count = 0;

  NDRT_INLINE Chunk locate(std::int64_t chunk) const {
    int low = 0;
    for (int high = count; high - low > 1;) {
      const int middle = (low + high) / 2;
      if (first_chunk[middle] <= chunk) {
        low = middle;
      } else {
        high = middle;
      }
    }
    const std::int64_t begin = (chunk - first_chunk[low]) * kChunkSize;
    return {low, begin, static_cast<int>(smaller<std::int64_t>(entries[low].array.size - begin, kChunkSize))};
  }
};

/// Calls `run(table)` for as few tables as hold `entry_at(0)` to `entry_at(count - 1)`.
template <class EntryAt, class Run>
void for_each_table(std::size_t count, const EntryAt& entry_at, const Run& run) {
  ArrayTable<decltype(entry_at(count))> table;
  for (std::size_t i = 0; i < count; ++i) {
    table.entries[table.count] = entry_at(i);
    table.entries[table.count].array.number = static_cast<int>(i);
    table.first_chunk[table.count] = table.chunks;
    table.chunks += ceil_div(table.entries[table.count++].array.size, kChunkSize);
    if (table.count < table.kCapacity && i + 1 < count) continue;
    run(table);
    table.chunks_before += table.chunks;
    table.chunks = table.count = 0;
  }
}

/// Calls `work.run<T>(arguments...)` with the type of a floating dtype.
template <class Work, class... Arguments>
NDRT_INLINE auto run_as(DType dtype, const Work& work, const Arguments&... arguments) {
  switch (dtype) {
    case DType::float64: return work.template run<double>(arguments...);
    case DType::float16: return work.template run<float16>(arguments...);
    case DType::bfloat16: return work.template run<bfloat16>(arguments...);
    default: return work.template run<float>(arguments...);
  }
}

inline constexpr int kChunkThreads = 256;

/// Calls `body(i)` for the elements of a chunk: all of them on the CPU, and this thread's share on the GPU.
template <class Body>
NDRT_INLINE void for_each_element(const Chunk& chunk, const Body& body) {
  const std::int64_t begin = chunk.begin;
  const int count = chunk.count;
#ifdef __CUDA_ARCH__
  for (int i = threadIdx.x; i < count; i += kChunkThreads) body(begin + i);
#else
#ifndef __CUDACC__
#pragma omp simd
#endif
  for (int i = 0; i < count; ++i) body(begin + i);
#endif
}

/// Calls `body(entry, chunk, its number within the call)` for each chunk, in any order.
template <class Entry, class Body>
void for_each_chunk_on_cpu(const ArrayTable<Entry>& table, const Body& body) {
  parallel_for(table.chunks, grain_for(kChunkSize), [&](std::int64_t begin, std::int64_t end) {
    vectorized([&] {
      for (std::int64_t i = begin; i < end; ++i) {
        const Chunk chunk = table.locate(i);
        body(table.entries[chunk.entry], chunk, table.chunks_before + i);
      }
    });
  });
}

}  // namespace ndrt::detail
