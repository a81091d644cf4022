#pragma once

#include <ndrt/runtime/ndarray.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace ndrt::inline v1 {

struct NamedArray {
  std::string name;
  NDArray array;
};

/// The arrays of a file, in its order. In a file that is a plain list, every name is empty.
class NDRT_API NamedArrays : public std::vector<NamedArray> {
 public:
  using vector::at;
  using vector::vector;

  bool contains(std::string_view name) const;
  /// Throws, suggesting the nearest name, if there is none.
  const NDArray& at(std::string_view name) const;
};

/// Writes MXNet's list format: V2, or V3 if an array is 0-d. The new file takes the place of `path` only when it
/// is whole and on disk, so a save that fails leaves the old one as it was.
NDRT_API void save(const std::filesystem::path& path, const NamedArrays& arrays);
NDRT_API void save(const std::filesystem::path& path, const std::vector<NDArray>& arrays);

/// `save` for destructors.
NDRT_API Status try_save(const std::filesystem::path& path, const NamedArrays& arrays) noexcept;

/// Reads the dense arrays of MXNet's list format, V0 to V3, onto `context`, whichever one the file recorded.
/// What MXNet saved as a handle without storage is an undefined array.
NDRT_API NamedArrays load(const std::filesystem::path& path, Context context = cpu());

}  // namespace ndrt::inline v1
