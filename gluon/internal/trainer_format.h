#pragma once

namespace ndrt::detail {

/// The array by which a trainer's file is known, whether it is a checkpoint or holds states alone.
inline constexpr const char* kVersionName = "trainer:version";

}  // namespace ndrt::detail
