#pragma once

#include <ndrt/ops/op.h>

#include <string_view>

namespace ndrt::detail {

/// An equation of einsum, with one label for each axis. The axes under an ellipsis get labels that are no letters.
class Equation {
 public:
  /// Throws unless it fits the operands.
  Equation(std::string_view given, std::span<const NDArray> operands);

  /// After broadcasting.
  std::int64_t extent(char label) const { return extents_[static_cast<unsigned char>(label)]; }
  Shape shape(std::string_view labels) const;

  std::vector<std::string> inputs;
  std::string output;

 private:
  void read_extents(std::span<const NDArray> operands);

  std::int64_t extents_[128] = {};
};

inline bool has_label(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

}  // namespace ndrt::detail
