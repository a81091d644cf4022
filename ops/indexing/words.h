#pragma once

// Ops that only move elements treat them as unsigned words of their width.

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <cstring>

#include "ops/internal/math.h"

namespace ndrt::detail {

/// The bytes of `value` as an element of `dtype`, repeated to fill 64 bits, so that a word of any width can be cut
/// from them. NaN gives what an output with a bad index holds.
inline std::uint64_t repeated_bits(DType dtype, double value) {
  return visit_dtype(dtype, [&]<class T>(T) {
    T elements[8 / sizeof(T)];
    std::fill_n(elements, 8 / sizeof(T), convert<T>(value));
    std::uint64_t bits = 0;
    std::memcpy(&bits, elements, sizeof(bits));
    return bits;
  });
}

inline std::uint64_t invalid_bits(DType dtype) {
  return repeated_bits(dtype, is_floating(dtype) ? math::kNaN<double> : 0);
}

template <class Word>
void fill_row(Word* to, std::int64_t count, std::uint64_t bits) {
  if (bits == 0 && count > 0) {
    std::memset(to, 0, count * sizeof(Word));
  } else {
    std::fill_n(to, count, static_cast<Word>(bits));
  }
}

template <class Word>
void fill_in_parallel(Word* to, std::int64_t count, std::uint64_t bits) {
  parallel_for(count, grain_for(1), [=](std::int64_t begin, std::int64_t end) {
    vectorized([=] { fill_row(to + begin, end - begin, bits); });
  });
}

}  // namespace ndrt::detail
