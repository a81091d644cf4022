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

struct CrossEntropyOptions {
  std::int64_t axis = -1;  ///< Of the classes.
  bool keepdims = false;
};

/// Minus the log of the probability that the softmax of `logits` gives to `label`: one loss for each line along the
/// axis, in float32 at least. `label` counts from 0, and may be on the host. One that is no class is an error.
NDRT_API NDArray cross_entropy(const NDArray& logits, const NDArray& label,
                               const CrossEntropyOptions& options = {});

}  // namespace ndrt
