#pragma once

#include <cstdint>
#include <cstring>

#include "runtime/internal/host_copy.h"

namespace ndrt::detail {

/// Copies `count` elements that lie `stride` apart. For a few, a call of memcpy would cost more than the copy.
template <class Word>
inline __attribute__((always_inline)) void copy_stretch(Word* to, const Word* from, std::int64_t stride,
                                                        std::int64_t count) {
  const std::int64_t bytes = count * std::int64_t{sizeof(Word)};
  if (count == 1) {
    *to = *from;
  } else if (stride != 1 || bytes < 8) {
    for (std::int64_t i = 0; i < count; ++i) to[i] = from[i * stride];
  } else if (bytes <= 16) {
    copy_ends<8>(to, from, bytes);
  } else if (bytes <= 32) {
    copy_ends<16>(to, from, bytes);
  } else if (bytes <= 64) {
    copy_ends<32>(to, from, bytes);
  } else if (bytes <= 128) {
    copy_ends<64>(to, from, bytes);
  } else {
    copy_bytes(to, from, bytes);
  }
}

}  // namespace ndrt::detail
