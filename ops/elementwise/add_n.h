#pragma once

#include <ndrt/ops/op.h>

namespace ndrt::detail {

std::vector<NDArray> add_n_forward(const Forward& call);

/// Runs of `size` elements of one floating dtype, to be added in order.
struct Terms {
  static constexpr int kMost = 32;

  const void* data[kMost];
  int count;
  std::int64_t size;
};

void add_terms_on_gpu(StreamHandle stream, DType dtype, const Terms& terms, void* total);

}  // namespace ndrt::detail
