#pragma once

// What clipping does to a chunk, on either device.

#include "ops/internal/array_table.h"
#include "ops/internal/clipping.h"
#include "ops/internal/math.h"

namespace ndrt::detail {

struct NormEntry {
  void* data;
  std::int64_t size;
  DType dtype;
};

/// Calls `run(table)` for as few tables as hold a call's inputs, from `first` on.
template <class Run>
void for_each_norm_table(const KernelCall& call, std::size_t first, const Run& run) {
  ArrayTable<NormEntry, 64> table;
  for (std::size_t i = first; i < call.num_inputs(); ++i) {
    const ArrayView& dense = call.input(i);
    table.add({address(dense), dense.size(), dense.dtype()});
    if (!table.is_full() && i + 1 < call.num_inputs()) continue;
    run(table);
    table.clear();
  }
}

template <class T>
NDRT_INLINE double square_at(const NormEntry& entry, std::int64_t i) {
  const auto x = convert<double>(static_cast<const T*>(entry.data)[i]);
  return x * x;
}

struct NormLimit {
  double max_norm = 0;
};

template <class T>
struct ScaleElement {
  T* elements;
  Compute<T> factor;

  NDRT_INLINE void operator()(std::int64_t i) const {
    if constexpr (kIsHalf<T>) {
      elements[i].bits = T(factor * static_cast<float>(elements[i])).bits;
    } else {
      elements[i] *= factor;
    }
  }
};

struct LimitChunk {
  explicit LimitChunk(const KernelCall& call)
      : norm(call.input(0).data<double>()), max_norm(call.options<NormLimit>().max_norm) {}

  template <class T>
  NDRT_INLINE void run(const NormEntry& entry, const Chunk& chunk, double factor) const {
    for_each_element(chunk, ScaleElement<T>{static_cast<T*>(entry.data), static_cast<Compute<T>>(factor)});
  }

  NDRT_INLINE void operator()(const NormEntry& entry, const Chunk& chunk, std::int64_t) const {
    if (!(*norm > max_norm && *norm < math::kInfinity<double>)) return;
    // A factor that would underflow is applied as its root, twice.
    const bool is_tiny = max_norm / *norm < 1e-37;
    const double factor = is_tiny ? std::sqrt(max_norm) / std::sqrt(*norm) : max_norm / *norm;
    for (int left = is_tiny ? 2 : 1; left > 0; --left) run_as(entry.dtype, *this, entry, chunk, factor);
  }

  const double* norm;
  double max_norm;
};

void global_norm_on_gpu(const KernelCall& call);
void limit_norm_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
