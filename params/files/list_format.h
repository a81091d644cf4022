#pragma once

// MXNet's list format. docs/files.md has its layout.

#include <cstdint>

namespace ndrt::detail::list_format {

inline constexpr std::uint64_t kMagic = 0x112;
inline constexpr std::uint32_t kV1 = 0xF993FAC8;
inline constexpr std::uint32_t kV2 = 0xF993FAC9;
inline constexpr std::uint32_t kV3 = 0xF993FACA;
/// The storage types from here on are numbered as StorageType is.
inline constexpr std::int32_t kDenseStorage = 0;
inline constexpr std::int32_t kUndefinedStorage = -1;
inline constexpr std::int32_t kCpuDevice = 1;
inline constexpr std::int32_t kLastDevice = 5;

}  // namespace ndrt::detail::list_format
