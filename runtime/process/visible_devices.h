#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ndrt::detail {

/// How many of the GPUs with these UUIDs a value of CUDA_VISIBLE_DEVICES leaves visible. Nothing if it names
/// MIG instances, which only CUDA can count.
std::optional<int> count_visible_devices(std::string_view setting, const std::vector<std::string>& uuids);

}  // namespace ndrt::detail
