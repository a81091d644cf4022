#include "ops/diagonal/triangle.h"
#include "ops/engine/on_gpu.cuh"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

/// Writes one packet, and reads only the elements that it keeps.
template <class Word>
struct KeepTriangle {
  static constexpr int kItems = 16 / sizeof(Word);
  using Words = PacketWords<Word, kItems>;

  __device__ void operator()(std::int64_t packet) const {
    const std::int64_t first = packet * kItems;
    const std::int64_t line = first / triangle.columns;
    std::int64_t column = first - line * triangle.columns;
    std::int64_t row = line < triangle.rows ? line : line % triangle.rows;
    std::uint32_t left = 0;
#pragma unroll 1
    for (std::int64_t item = 0; item < kItems; item += triangle.columns - column, column = 0) {
      const std::int64_t count = smaller<std::int64_t>(larger<std::int64_t>(triangle.cut(row) - column, 0), kItems);
      left |= ((1U << count) - 1) << item;
      row = row + 1 == triangle.rows ? 0 : row + 1;
    }
    const std::uint32_t inside = (1U << smaller<std::int64_t>(size - first, kItems)) - 1;
    const std::uint32_t kept = (triangle.keeps_left ? left : ~left) & inside;
    Words words{};
    if (kept != 0)
      words = is_aligned && kept == Words::kAll ? Words::at(in + first) : Words::gather(in + first, kept, 1);
    if (is_aligned) return words.store(out + first, inside);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (first + i < size) out[first + i] = words[i];
    }
  }

  Triangle triangle;
  std::int64_t size;
  const Word* in;
  Word* out;
  bool is_aligned;
};

}  // namespace

void keep_triangle_on_gpu(const KernelCall& call, const Triangle& triangle) {
  const ArrayView& result = call.output();
  visit_word(result.dtype(), [&]<class Word>(Word) {
    const auto* in = reinterpret_cast<const Word*>(address(call.input(0)));
    auto* out = reinterpret_cast<Word*>(address(result));
    const bool is_aligned =
        (reinterpret_cast<std::uintptr_t>(in) | reinterpret_cast<std::uintptr_t>(out)) % 16 == 0;
    OnGpu::for_each(call, ceil_div(result.size(), KeepTriangle<Word>::kItems),
                    KeepTriangle<Word>{triangle, result.size(), in, out, is_aligned});
  });
}

}  // namespace ndrt::detail
