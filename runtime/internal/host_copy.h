#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace ndrt::detail {

inline bool is_amd_cpu() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

/// For two ranges that are the same or do not overlap. From 2 KB up to the size of the second-level cache, glibc
/// may take `rep movsb`, which on AMD's CPUs can be many times slower unless both are aligned alike. Shorter pieces
/// get its vector loop.
inline void copy_bytes(void* to, const void* from, std::int64_t bytes) {
  constexpr std::int64_t kPiece = 2048;
  const bool are_skewed = (reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from)) % 32 != 0;
  const std::int64_t step = bytes > kPiece && bytes <= 1 << 20 && are_skewed && is_amd_cpu() ? kPiece : bytes;
  for (std::int64_t done = 0; done < bytes; done += step) {
    std::memmove(static_cast<std::byte*>(to) + done, static_cast<const std::byte*>(from) + done,
                 std::min(step, bytes - done));
  }
}

/// Copies from `Bytes` to twice as many bytes in two moves, which may overlap. A call of std::memcpy would take
/// several times as long.
template <int Bytes>
void copy_ends(void* to, const void* from, std::int64_t bytes) {
  std::memcpy(to, from, Bytes);
  std::memcpy(static_cast<std::byte*>(to) + bytes - Bytes, static_cast<const std::byte*>(from) + bytes - Bytes,
              Bytes);
}

}  // namespace ndrt::detail
