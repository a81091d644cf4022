#pragma once

#include <ndrt/runtime/launch.cuh>

#include "ops/internal/array_table.h"

namespace ndrt::detail {

/// A block takes one chunk.
template <class Table, class Body>
__global__ void __launch_bounds__(kChunkThreads)
    chunk_kernel(const __grid_constant__ Table table, const __grid_constant__ Body body) {
  const Chunk chunk = table.locate(blockIdx.x);
  body(table.entries[chunk.entry], chunk, table.chunks_before + blockIdx.x);
}

/// See for_each_chunk_on_cpu.
template <class Table, class Body>
void for_each_chunk_on_gpu(const KernelCall& call, const Table& table, const Body& body) {
  static_assert(sizeof(table) + sizeof(body) <= kKernelArgumentBytes);
  launch(chunk_kernel<Table, Body>, {static_cast<unsigned>(table.chunks), kChunkThreads}, call.stream(), table,
         body);
}

}  // namespace ndrt::detail
