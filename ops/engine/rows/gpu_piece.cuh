#pragma once

// What the GPU's row kernels share. Each gives a *piece* of a line to some threads, which keep it on the chip.

#include <ndrt/runtime/detail/early_launch.cuh>

#include "ops/engine/row_threads.cuh"
#include "ops/engine/rows/row_shape.h"

namespace ndrt::detail {

/// The elements in 16 bytes.
template <class T>
inline constexpr int kPacketWidth = 16 / sizeof(T);

/// How many elements lie between the start of a packet and `element`.
template <class T>
NDRT_INLINE int misalignment_of(const T* element) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(element) / sizeof(T) % kPacketWidth<T>);
}

/// Makes the compiler keep an address, where it would work it out again for each access.
template <class T>
__device__ T* kept_address(T* address) {
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

template <class T, class Op>
struct GpuRowJob {
  GpuRowJob(const RowJob& job, const Op& row_op, const RowTiling& tiles, std::int64_t parts, Workspace workspace)
      : in{reinterpret_cast<const T*>(job.in[0]), reinterpret_cast<const T*>(job.in[1])},
        out(reinterpret_cast<T*>(job.out)),
        op(row_op),
        tiling(tiles),
        partials(workspace, job.shape.rows(), parts) {}

  /// The writing starts where the summing ended, since that much is still in the cache.
  __device__ std::uint32_t tile_number() const {
    return phase == RowPhase::write ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
  }

  /// Fetches what belongs to a whole row while its elements are on their way.
  __device__ void prefetch_for(std::int64_t row) const {
    const auto fetch = [](const void* address) { asm volatile("prefetch.global.L1 [%0];" ::"l"(address)); };
    if (Op::kSums && Op::kWrites && phase == RowPhase::write) {
      fetch(&partials.finished(row));
    } else {
      op.for_each_read(row, fetch);
    }
  }

  const T* in[2];
  T* out;
  Op op;
  RowTiling tiling;
  RowPartials<Op> partials;
  RowPhase phase = RowPhase::whole;
};

/// Merges the summaries of the threads that differ in threadIdx.y, of which there are a power of two. The first
/// gets the result. `shared` has room for one from each thread.
template <class Op>
__device__ SummaryOf<Op> merge_down_block(const Op& op, SummaryOf<Op> summary, SummaryOf<Op>* shared) {
  SummaryOf<Op>* own = shared + threadIdx.y * blockDim.x + threadIdx.x;
#pragma unroll 1
  for (unsigned half = blockDim.y / 2; half > 0; half /= 2) {
    if (threadIdx.y >= half && threadIdx.y < 2 * half) *own = summary;
    __syncthreads();
    if (threadIdx.y < half) summary = RowPartials<Op>::merge(op, summary, own[half * blockDim.x]);
  }
  return summary;
}

template <class Value>
__device__ Value shuffle_xor(const Value& value, unsigned distance) {
  auto words = bit_cast<std::array<std::uint32_t, sizeof(Value) / 4>>(value);
  for (std::uint32_t& word : words) word = __shfl_xor_sync(kWholeWarp, word, distance);
  return bit_cast<Value>(words);
}

/// Two values as a half type, in one word. The instruction for one value alone is several times slower.
template <class T>
__device__ std::uint32_t pack_halves(float low, float high) {
#if __CUDA_ARCH__ >= 800
  std::uint32_t word;
  if constexpr (std::is_same_v<T, float16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  }
  return word;
#else
  return T(low).bits | std::uint32_t{T(high).bits} << 16;
#endif
}

template <class T>
__device__ T half_from_bits(std::uint32_t bits) {
  T half;
  half.bits = static_cast<std::uint16_t>(bits);
  return half;
}

/// An element in a register of its own. The compiler would pack half types in pairs, and wait for each load to do
/// so.
template <class T>
__device__ std::uint32_t load_word(const T* element) {
  return *reinterpret_cast<const std::conditional_t<kIsHalf<T>, std::uint16_t, std::uint32_t>*>(element);
}

template <class T>
__device__ T from_word(std::uint32_t word) {
  if constexpr (kIsHalf<T>) {
    asm volatile("" : "+r"(word));
    return half_from_bits<T>(word);
  } else {
    return __uint_as_float(word);
  }
}

template <class T>
__device__ T rounded_to(Compute<T> value) {
  if constexpr (kIsHalf<T>) {
    return half_from_bits<T>(pack_halves<T>(value, 0));
  } else {
    return value;
  }
}

// A Piece has `for_each(visit)` and `write(compute)`, which call their argument with some neighbouring elements of
// each input and the position of the first, and `combine`, which gives each of its threads the combination of their
// values.

/// Of this thread's elements.
template <class T, class Op, class Piece>
__device__ auto survey_own(const Op& op, const typename Op::Row& row, const Piece& piece) {
  auto survey = op.no_survey();
  piece.for_each([&](int, const auto& x, const auto&, int) {
    for (const T element : x) survey = op.combine(survey, op.survey(row, element));
  });
  return survey;
}

template <class T, class Op, class Piece>
__device__ auto sum_own(const Op& op, const typename Op::Row& row, const Piece& piece, std::int64_t first) {
  typename Op::Sums sums{};
  piece.for_each([&]<std::size_t Width>(int, const std::array<T, Width>& x, const auto& y, int i) {
    const auto at = op.template positions<T, Width>(row, first, i);
#pragma unroll
    for (std::size_t k = 0; k < Width; ++k) sums = AddEach{}(sums, op.terms(row, x[k], y[k], at[k]));
  });
  return sums;
}

/// Takes a piece through the job's phase. One of its threads `leads`.
template <class T, class Op, class Piece>
__device__ void process_piece(const GpuRowJob<T, Op>& job, const Piece& piece, RowPlace place, std::int64_t first,
                              [[maybe_unused]] const T* pivot, [[maybe_unused]] bool leads) {
  using Real = typename Op::Real;
  const Op& op = job.op;
  typename Op::Row row;
  if (Op::kSums && Op::kWrites && job.phase == RowPhase::write) {
    row = job.partials.finished(place.row);
  } else {
    row = op.begin(place.row, first, Op::kNeedsPivot ? static_cast<Real>(*pivot) : Real{0});
    if constexpr (Op::kSurveys) {
      const auto combine = [&](const auto& a, const auto& b) { return op.combine(a, b); };
      row = op.surveyed(row, piece.combine(survey_own<T>(op, row, piece), op.no_survey(), combine, 0));
    }
    if constexpr (Op::kSums) {
      const auto sums = piece.combine(sum_own<T>(op, row, piece, first), typename Op::Sums{}, AddEach{}, 1);
      if (job.phase == RowPhase::sum) {
        if (leads) job.partials.put(place, row, sums);
        return;
      }
      row = op.finish(row, sums);
      if (leads) op.save(place.row, row, sums);
    }
  }
  if constexpr (Op::kWrites) {
    piece.write([&]<std::size_t Width>(int, const std::array<T, Width>& x, const auto& y, int i) {
      const auto at = op.template positions<T, Width>(row, first, i);
      std::array<Real, Width> results;
#pragma unroll
      for (std::size_t k = 0; k < Width; ++k) results[k] = op.result(row, x[k], y[k], at[k]);
      return results;
    });
  }
}

}  // namespace ndrt::detail
