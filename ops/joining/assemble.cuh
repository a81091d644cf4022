#pragma once

// The kernel that writes an array in aligned packets, wherever their elements come from.

#include <ndrt/runtime/detail/map_gpu.cuh>

namespace ndrt::detail {

inline constexpr int kAssembleThreads = 256;

template <class Word>
inline constexpr int kAssembledLength = sizeof(Word) == 1 ? 8 : 16 / sizeof(Word);

template <class Word>
using Assembled = Packet<Word, kAssembledLength<Word>>;

/// Rows of `width` elements, `pitch` apart.
struct AssembledRows {
  void* data;
  Divisor width;
  std::uint32_t pitch;
  int size;
};

/// A whole packet whose elements lie `stride` apart.
template <class Word>
__device__ Assembled<Word> load_stretch(const Word* from, int stride) {
  using Pack = Assembled<Word>;
  const auto address = reinterpret_cast<std::uintptr_t>(from);
  if (stride == 1 && address % sizeof(Pack) == 0) return *reinterpret_cast<const Pack*>(from);
  Pack pack;
#pragma unroll
  for (int k = 0; k < kAssembledLength<Word>; ++k) pack.items[k] = from[std::int64_t{k} * stride];
  return pack;
}

/// `source.load<Word>(row, column, count)` gives `count` elements from that place on, in row-major order.
template <class Word, class Source>
__global__ void __launch_bounds__(kAssembleThreads)
    assemble_kernel(const __grid_constant__ AssembledRows out, const __grid_constant__ Source source) {
  using Pack = Assembled<Word>;
  constexpr int kLength = kAssembledLength<Word>;
  // The first packet is cut short, so that the others are aligned.
  const int skew = reinterpret_cast<std::uintptr_t>(out.data) / sizeof(Word) % kLength;
  const int end = (blockIdx.x * kAssembleThreads + threadIdx.x + 1) * kLength - skew;
  const int first = larger(end - kLength, 0);
  const int count = smaller(end, out.size) - first;
  std::uint32_t row = first;
  std::uint32_t column = out.width.peel(row);
  wait_for_earlier_kernels();
  if (count <= 0) return;
  const Pack pack = source.template load<Word>(row, column, count);

  const std::uint32_t width = out.width.value();
  Word* to = static_cast<Word*>(out.data) + (row * out.pitch + column);
  const bool is_dense = out.pitch == width || column + kLength <= width;
  if (count == kLength && is_dense && reinterpret_cast<std::uintptr_t>(to) % sizeof(Pack) == 0) {
    *reinterpret_cast<Pack*>(to) = pack;
    return;
  }
#pragma unroll
  for (int k = 0; k < kLength; ++k) {
    if (k < count) to[k] = pack.items[k];
    if (++column == width) {
      column = 0;
      to += out.pitch - width;
    }
  }
}

template <class Word, class Source>
void assemble(StreamHandle stream, const AssembledRows& out, const Source& source) {
  const unsigned packets = ceil_div(out.size, kAssembledLength<Word>) + 1;
  launch_early<assemble_kernel<Word, Source>>({ceil_div(packets, kAssembleThreads), kAssembleThreads}, stream, out,
                                              source);
}

}  // namespace ndrt::detail
