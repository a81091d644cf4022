#pragma once

#include <ndrt/runtime/ndarray.h>

#include <optional>

namespace ndrt {

struct SoftmaxOptions {
  std::int64_t axis = -1;
  std::optional<double> temperature = std::nullopt;  ///< Divides the input first.
};

NDRT_API NDArray softmax(const NDArray& x, const SoftmaxOptions& options = {}, const NDArray& out = {});
NDRT_API NDArray log_softmax(const NDArray& x, const SoftmaxOptions& options = {}, const NDArray& out = {});

}  // namespace ndrt
