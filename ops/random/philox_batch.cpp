// Philox on vectors. From the scalar form, GCC makes products of 64 bits by 64, which take four times as long.

// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/random/philox_batch.cpp"
#include "ops/random/philox_batch.h"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ndrt::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void fill_batch(RandomBatch& batch, Draw draw, std::int64_t first, int count) {
#if HWY_TARGET == HWY_SCALAR || HWY_HAVE_SCALABLE || (HWY_TARGET & (HWY_SVE_256 | HWY_SVE2_128))
  for (int i = 0; i < count; ++i) {
    const RandomBlock block = philox(draw, first + i);
    for (int word = 0; word < 4; ++word) batch.words[word][i] = block.words[word];
  }
#else
  // A word is the lower half of a lane, and the upper half is ignored. Vectors take turns, to hide a product's
  // time.
  constexpr int kVectors = 2;
  const hn::ScalableTag<std::uint64_t> wide;
  const hn::Repartition<std::uint32_t, decltype(wide)> halves;
  const hn::Rebind<std::uint32_t, decltype(wide)> narrow;
  constexpr int kLanes = hn::MaxLanes(wide);
  for (int i = 0; i < count; i += kVectors * kLanes) {
    hn::Vec<decltype(wide)> x[kVectors][4];
    for (int v = 0; v < kVectors; ++v) {
      x[v][0] = hn::Add(hn::Iota(wide, 0), hn::Set(wide, first + (i + v * kLanes)));
      x[v][1] = hn::ShiftRight<32>(x[v][0]);
      x[v][2] = hn::Set(wide, draw.number);
      x[v][3] = hn::Set(wide, draw.number >> 32);
    }
#pragma GCC unroll 10
    for (std::uint64_t round = 0; round < 10; ++round) {
      const auto low_key = hn::Set(wide, draw.seed + round * 0x9E3779B9U);
      const auto high_key = hn::Set(wide, (draw.seed >> 32) + round * 0xBB67AE85U);
      for (auto& words : x) {
        const auto first_product = hn::MulEven(hn::BitCast(halves, words[0]), hn::Set(halves, 0xD2511F53));
        const auto second_product = hn::MulEven(hn::BitCast(halves, words[2]), hn::Set(halves, 0xCD9E8D57));
        words[0] = hn::Xor(hn::ShiftRight<32>(second_product), hn::Xor(words[1], low_key));
        words[1] = second_product;
        words[2] = hn::Xor(hn::ShiftRight<32>(first_product), hn::Xor(words[3], high_key));
        words[3] = first_product;
      }
    }
    for (int v = 0; v < kVectors; ++v) {
      for (int word = 0; word < 4; ++word)
        hn::StoreU(hn::TruncateTo(narrow, x[v][word]), narrow, &batch.words[word][i + v * kLanes]);
    }
  }
#endif
}

}  // namespace
}  // namespace ndrt::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndrt::detail {

HWY_EXPORT(fill_batch);

RandomBatch::RandomBatch(Draw draw, std::int64_t first, int count) {
  HWY_DYNAMIC_DISPATCH(fill_batch)(*this, draw, first, count);
}

}  // namespace ndrt::detail
#endif
