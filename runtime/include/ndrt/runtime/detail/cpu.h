#pragma once

#include <ndrt/runtime/config.h>

#include <cstdint>

namespace ndrt::detail {

enum class CpuTarget { baseline, avx2, avx512 };

/// The widest instruction set that Highway finds, bounded by NDRT_CPU_TARGET.
NDRT_API CpuTarget cpu_target();

#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
#define NDRT_AVX2_FEATURES "avx2,fma,f16c,bmi,bmi2"

template <class Body>
__attribute__((target(NDRT_AVX2_FEATURES), flatten)) void run_with_avx2(const Body& body) {
  body();
}

template <class Body>
__attribute__((target(NDRT_AVX2_FEATURES ",avx512f,avx512vl,avx512dq,avx512bw"), flatten)) void run_with_avx512(
    const Body& body) {
  body();
}
#endif

template <class Body>
__attribute__((flatten, noinline)) void run_with_baseline(const Body& body) {
  body();
}

/// Runs `body`, with all that it calls inlined, as compiled for the widest vectors of this CPU.
template <class Body>
void vectorized(const Body& body) {
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
  const CpuTarget target = cpu_target();
  if (target == CpuTarget::avx512) return run_with_avx512(body);
  if (target == CpuTarget::avx2) return run_with_avx2(body);
#endif
  run_with_baseline(body);
}

/// Starts to fetch some bytes into the second-level cache. They need not exist.
inline void prefetch(const void* first, std::int64_t bytes, std::int64_t skipped_bytes = 0) {
  const std::uintptr_t start = reinterpret_cast<std::uintptr_t>(first) + skipped_bytes;
  for (std::int64_t i = 0; i < bytes; i += 64) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic may not leave the array.
    __builtin_prefetch(reinterpret_cast<const void*>(start + i), 0, 2);
  }
}

/// How many of `wanted` further threads the system allows now, found by starting them. OpenMP and OpenBLAS end the
/// process if they are refused a thread.
int count_spare_threads(int wanted);

using RangeFunction = void (*)(const void* body, std::int64_t begin, std::int64_t end);
NDRT_API void split_among_threads(std::int64_t count, std::int64_t grain, RangeFunction function, const void* body);

/// Calls `body(begin, end)` on ranges that cover [0, count), one per thread, none shorter than `grain`.
template <class Body>
void parallel_for(std::int64_t count, std::int64_t grain, const Body& body) {
  const RangeFunction function = [](const void* erased, std::int64_t begin, std::int64_t end) {
    (*static_cast<const Body*>(erased))(begin, end);
  };
  split_among_threads(count, grain, function, &body);
}

/// The `grain` for items of `elements` elements each: below it, waking a thread costs more than it saves.
constexpr std::int64_t grain_for(std::int64_t elements) {
  constexpr std::int64_t kElementsPerThread = 32768;
  return elements >= kElementsPerThread ? 1 : kElementsPerThread / (elements > 0 ? elements : 1);
}

}  // namespace ndrt::detail
