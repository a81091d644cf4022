#pragma once

// MXNet's list format. docs/parameters.md has its layout.

#include <ndrt/params/files.h>

#include <bit>

#include "params/src/file_io.h"

namespace ndrt::inline v1::detail::list_format {

static_assert(std::endian::native == std::endian::little,
              "the format is read and written in the host's byte order");

inline constexpr std::uint64_t kMagic = 0x112;
inline constexpr std::uint32_t kV1 = 0xF993FAC8;
inline constexpr std::uint32_t kV2 = 0xF993FAC9;
inline constexpr std::uint32_t kV3 = 0xF993FACA;
inline constexpr std::int32_t kDenseStorage = 0;
inline constexpr std::int32_t kCpuDevice = 1;

NamedArrays read(InputFile& file, Context context);
void write(AtomicFile& file, const NamedArrays& arrays, bool with_names);

}  // namespace ndrt::inline v1::detail::list_format
