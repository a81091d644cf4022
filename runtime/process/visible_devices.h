#pragma once

#include <algorithm>
#include <charconv>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ndrt::detail {

/// The GPU that an index or the start of a UUID names, or -1.
inline int find_visible_device(std::string_view entry, const std::vector<std::string>& uuids) {
  entry.remove_prefix(std::min(entry.find_first_not_of(' '), entry.size()));
  if (entry.starts_with("GPU-")) {
    entry = entry.substr(0, entry.find(' '));
    const auto matches = [&](const std::string& uuid) { return uuid.starts_with(entry); };
    if (std::ranges::count_if(uuids, matches) != 1) return -1;
    return static_cast<int>(std::ranges::find_if(uuids, matches) - uuids.begin());
  }
  int index = -1;
  std::from_chars(entry.begin(), entry.end(), index);
  return index >= 0 && index < std::ssize(uuids) ? index : -1;
}

/// Which of the GPUs with these UUIDs a value of CUDA_VISIBLE_DEVICES, or null, leaves visible. Nothing if it names
/// MIG instances, which only CUDA can count.
inline std::optional<std::vector<int>> list_visible_devices(const char* value,
                                                            const std::vector<std::string>& uuids) {
  std::vector<int> visible;
  if (value == nullptr) {
    visible.resize(uuids.size());
    std::iota(visible.begin(), visible.end(), 0);
    return visible;
  }
  std::string_view setting = value;
  if (setting.find("MIG-") != std::string_view::npos) return std::nullopt;
  // As in CUDA, the list ends at its first bad entry, and a repeated entry hides every GPU.
  while (!setting.empty()) {
    const std::size_t comma = std::min(setting.find(','), setting.size());
    const int device = find_visible_device(setting.substr(0, comma), uuids);
    if (device < 0) break;
    if (std::ranges::count(visible, device) != 0) return std::vector<int>();
    visible.push_back(device);
    setting.remove_prefix(std::min(comma + 1, setting.size()));
  }
  return visible;
}

}  // namespace ndrt::detail
