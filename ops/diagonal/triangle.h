#pragma once

#include <ndrt/ops/op.h>

namespace ndrt::detail {

/// Dense matrices, each of whose rows is cut in two at a diagonal. One side is kept.
struct Triangle {
  /// How many columns of a row lie left of the cut.
  NDRT_INLINE std::int64_t cut(std::int64_t row) const {
    return larger<std::int64_t>(smaller(row + first_cut, columns), 0);
  }

  std::int64_t rows;
  std::int64_t columns;
  std::int64_t first_cut;
  bool keeps_left;
};

void keep_triangle_on_gpu(const KernelCall& call, const Triangle& triangle);

}  // namespace ndrt::detail
