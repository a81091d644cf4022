#pragma once

// How the blocks of a resident scan's team pass floats to each other at each step.

#include "ops/rnn/cooperative.cuh"

namespace ndrt::detail::rnn::resident {

/// Neighbours in memory that one instruction, or two, can move.
template <int Count>
struct alignas(Count == 1   ? 4
               : Count == 2 ? 8
                            : 16) Floats {
  float at[Count];
};

/// Every block calls `put`, `arrive`, `wait` and `get` for each step. The grid is (blocks of a team, tiles,
/// directions).
///
/// If `IsTagged`, each float shares a 64-bit word with the number of its step, and readers poll the words
/// themselves. That takes half as long as a barrier and a load, but moves twice the bytes.
template <bool IsTagged>
class Exchange {
 public:
  using Word = std::conditional_t<IsTagged, std::uint64_t, float>;

  /// `arrivals` has a counter for each team, and `memory` has 2 * `floats` words for each. Tagged words, or else
  /// the counters, start as zeros.
  __device__ Exchange(unsigned* arrivals, void* memory, int floats)
      : arrivals_(arrivals + team()), memory_(static_cast<Word*>(memory) + 2 * team() * floats), floats_(floats) {}

  template <int Count>
  __device__ void put(int index, const Floats<Count>& values) const {
    Word* to = buffer(step_ + 1) + index;
    if constexpr (IsTagged) {
      const auto word = [&](int i) { return Word{step_ + 1} << 32 | __float_as_uint(values.at[i]); };
      if constexpr (Count == 1) {
        asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(to), "l"(word(0)) : "memory");
      } else {
#pragma unroll
        for (int i = 0; i < Count; i += 2)
          asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(to + i), "l"(word(i)), "l"(word(i + 1))
                       : "memory");
      }
    } else {
      using Vector = std::conditional_t<Count == 1, float, float4>;
      __stcg(reinterpret_cast<Vector*>(to), bit_cast<Vector>(values));
    }
  }

  /// Ends the step's `put`s.
  __device__ void arrive() {
    if (!IsTagged) arrive_at(arrivals_);
    ++step_;
  }

  /// It also synchronises the block.
  __device__ void wait() const { IsTagged ? __syncthreads() : wait_for(arrivals_, step_ * gridDim.x); }

  /// Loads from `first`, `stride` apart, all at once. From `end` on, it gives zeros.
  template <int Count, int Loads>
  __device__ void get(Floats<Count> (&values)[Loads], int first, int stride, int end) const {
    const Word* from = buffer(step_) + first;
    if constexpr (IsTagged) {
      bool is_whole = false;
      while (!is_whole) {
        Word words[Loads][Count];
#pragma unroll
        for (int i = 0; i < Loads; ++i) {
          for (Word& word : words[i]) word = Word{step_} << 32;
          if (first + i * stride < end) poll(words[i], from + i * stride);
        }
        is_whole = true;
#pragma unroll
        for (int i = 0; i < Loads * Count; ++i) {
          const Word word = words[i / Count][i % Count];
          is_whole &= static_cast<unsigned>(word >> 32) == step_;
          values[i / Count].at[i % Count] = __uint_as_float(static_cast<unsigned>(word));
        }
      }
    } else {
      using Vector = std::conditional_t<Count == 1, float, float4>;
#pragma unroll
      for (int i = 0; i < Loads; ++i) {
        values[i] = bit_cast<Floats<Count>>(
            first + i * stride < end ? __ldcg(reinterpret_cast<const Vector*>(from + i * stride)) : Vector{});
      }
    }
  }

 private:
  static __device__ int team() { return blockIdx.z * gridDim.y + blockIdx.y; }

  template <int Count>
  static __device__ void poll(Word (&words)[Count], const Word* from) {
    if constexpr (Count == 1) {
      asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(words[0]) : "l"(from) : "memory");
    } else {
#pragma unroll
      for (int i = 0; i < Count; i += 2)
        asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                     : "=l"(words[i]), "=l"(words[i + 1])
                     : "l"(from + i)
                     : "memory");
    }
  }

  /// There are two: a step is written while a slower block may still read the one before it.
  __device__ Word* buffer(unsigned step) const { return memory_ + step % 2 * floats_; }

  unsigned* arrivals_;
  Word* memory_;
  int floats_;
  unsigned step_ = 0;
};

}  // namespace ndrt::detail::rnn::resident
