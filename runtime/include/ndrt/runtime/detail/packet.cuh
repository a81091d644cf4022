#pragma once

// Runs of elements that a GPU thread moves at once.

#include <ndrt/runtime/dtype.h>

namespace ndrt::detail {

/// N elements that move in one load or store.
template <class T, int N>
struct alignas(sizeof(T) * N) Packet {
  T items[N];
};

/// A packet that stays in whole registers. nvcc would take one of narrow elements apart after its load, and so wait
/// for that load before it starts the next.
template <class T, int N>
class alignas(sizeof(T) * N) PacketWords {
 public:
  static constexpr std::uint32_t kAll = (1U << N) - 1;

  static __device__ PacketWords at(const T* first) { return *reinterpret_cast<const PacketWords*>(first); }

  static __device__ PacketWords all(T item) {
    PacketWords packet{};
#pragma unroll
    for (int i = 0; i < N; ++i) packet.put(i, item);
    return packet;
  }

  /// Loads each item that has a bit in `inside`. The step after an item is `stride`, or `jump` if it has a bit in
  /// `jumps`.
  static __device__ PacketWords gather(const T* item, std::uint32_t inside, int stride, std::uint32_t jumps = 0,
                                       int jump = 0) {
    PacketWords packet{};
#pragma unroll
    for (int i = 0; i < N; ++i) {
      __builtin_assume(__isGlobal(item));
      if ((inside >> i & 1) != 0) packet.put(i, *item);
      // nvcc would spend five instructions on this.
      asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(item) : "r"((jumps >> i & 1) != 0 ? jump : stride), "n"(sizeof(T)));
    }
    return packet;
  }

  /// Loads items `stride` apart from shared memory. The last `late` of them are `gap` further on.
  static __device__ PacketWords gather_shared(const T* first, int stride, int late, int gap) {
    const auto early_start = static_cast<std::uint32_t>(__cvta_generic_to_shared(first));
    std::uint32_t late_start = early_start + gap * sizeof(T);
    // nvcc would otherwise work it out again for each item.
    asm("" : "+r"(late_start));
    PacketWords packet{};
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const std::uint32_t start = i > 0 && late >= N - i ? late_start : early_start;
      packet.put(i,
                 *static_cast<const T*>(__cvta_shared_to_generic(start + i * stride * std::uint32_t{sizeof(T)})));
    }
    return packet;
  }

  static __device__ PacketWords rounded(const Compute<T> (&values)[N]) {
    PacketWords packet{};
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    if constexpr (kIsHalf<T> && N > 1) {
      // A pair converts several times as fast as two single values.
#pragma unroll
      for (int i = 0; i < N; i += 2) {
        Word& word = packet.words_[i / 2];
        if constexpr (std::is_same_v<T, float16>) {
          asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(values[i + 1]), "f"(values[i]));
        } else {
          asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(values[i + 1]), "f"(values[i]));
        }
      }
    } else
#endif
        if constexpr (std::is_same_v<T, bool> && kPerWord > 1) {
      // One instruction for each, where nvcc would take three.
#pragma unroll
      for (int i = 0; i < N; ++i) {
        asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p add.u32 %0, %0, %2; }"
            : "+r"(packet.words_[i / kPerWord])
            : "r"(std::uint32_t{values[i]}), "r"(1U << shift(i)));
      }
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i) packet.put(i, static_cast<T>(values[i]));
    }
    return packet;
  }

  __device__ T operator[](int i) const {
    if constexpr (kPerWord == 1) {
      return words_[i];
    } else {
      return bit_cast<T>(static_cast<Bits>(words_[i / kPerWord] >> shift(i)));
    }
  }

  /// Stores each item that has a bit in `inside`. `first` is aligned.
  __device__ void store(T* first, std::uint32_t inside) const {
    if (inside == kAll) {
      *reinterpret_cast<PacketWords*>(first) = *this;
      return;
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if ((inside >> i & 1) != 0) first[i] = (*this)[i];
    }
  }

 private:
  static constexpr int kPerWord = sizeof(T) < 4 && sizeof(T) * N >= 4 ? 4 / sizeof(T) : 1;
  using Word = std::conditional_t<kPerWord == 1, T, std::uint32_t>;
  using Bits = std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>;

  static __device__ int shift(int i) { return i % kPerWord * 8 * sizeof(T); }

  /// Item `i` must still be zero.
  __device__ void put(int i, T item) {
    if constexpr (kPerWord == 1) {
      words_[i] = item;
    } else {
      words_[i / kPerWord] += static_cast<Word>(bit_cast<Bits>(item)) << shift(i);
    }
  }

  Word words_[N / kPerWord];
};

/// The bits of those of N items, from position `first` on, that lie in [0, extent). `first` is above -32.
template <int N>
__device__ std::uint32_t items_inside(int first, int extent) {
  return ((1U << smaller(extent - first, N)) - 1) & ~0U << larger(-first, 0);
}

/// Copies from global to shared memory. From sm_80 on the thread need not wait for the data until `finish_staging`,
/// and the second-level cache fetches whole lines, whose ends the next tile will want.
template <class P>
__device__ void start_staging(P* shared, const P* global) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  [[maybe_unused]] const auto to = static_cast<std::uint32_t>(__cvta_generic_to_shared(shared));
  if constexpr (sizeof(P) == 16) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(to), "l"(global) : "memory");
  } else if constexpr (sizeof(P) >= 4) {
    asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %2;" ::"r"(to), "l"(global), "n"(sizeof(P))
                 : "memory");
  } else {
    *shared = *global;
  }
#else
  *shared = *global;
#endif
}

__device__ inline void finish_staging() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

}  // namespace ndrt::detail
