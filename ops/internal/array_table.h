#pragma once

// How one launch works on many arrays. They are cut into chunks, and a table that travels as a kernel argument says
// whose each chunk is. The cuts depend on the sizes alone, so no result depends on the number of threads.

#include <ndrt/ops/op.h>
#include <ndrt/runtime/detail/cpu.h>

#include <utility>

namespace ndrt::detail {

inline constexpr int kChunkSize = 2048;

/// What every GPU takes.
inline constexpr std::size_t kKernelArgumentBytes = 4096;

/// Elements of one array.
struct Chunk {
  int entry;
  std::int64_t begin;
  int count;
};

/// An Entry has its array's `size`. The kernel's other argument takes `kBodyBytes`.
template <class Entry, std::size_t kBodyBytes>
struct ArrayTable {
  static constexpr int kCapacity = (kKernelArgumentBytes - kBodyBytes - 24) / (sizeof(Entry) + sizeof(int));

  Entry entries[kCapacity];
  int first_chunk[kCapacity];
  int chunks = 0;
  int count = 0;
  std::int64_t chunks_before = 0;  ///< In the call's earlier tables.

  void add(const Entry& entry) {
    const std::int64_t total = chunks + ceil_div(entry.size, kChunkSize);
    if (!std::in_range<int>(total)) throw Error(ErrorKind::value, "the arrays have over 2^42 elements");
    entries[count] = entry;
    first_chunk[count++] = std::exchange(chunks, static_cast<int>(total));
  }

  bool is_full() const { return count == kCapacity; }

  /// For the call's next arrays.
  void clear() {
    chunks_before += chunks;
    chunks = count = 0;
  }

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
    return {low, begin, static_cast<int>(smaller<std::int64_t>(entries[low].size - begin, kChunkSize))};
  }
};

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
template <class Table, class Body>
void for_each_chunk_on_cpu(const Table& table, const Body& body) {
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
