#pragma once

#include <ndrt/ops/op.h>

namespace ndrt {

struct BatchNormOptions {
  double eps = 1e-3;              ///< Added to the variance.
  double momentum = 0.9;          ///< The share of a moving statistic that an update keeps.
  bool fix_gamma = true;          ///< Takes `gamma` to be 1, whatever it holds. Its gradient is then 0.
  bool use_global_stats = false;  ///< Behaves in training as in inference.
  std::int64_t axis = 1;          ///< Of the channels.
};

/// (x - mean) / sqrt(variance + eps) * gamma + beta, for each channel. If autograd::is_training, the mean and the
/// biased variance are the batch's, and the moving ones are updated with them. Otherwise the moving ones are used.
NDRT_API NDArray batch_norm(const NDArray& x, const NDArray& gamma, const NDArray& beta, const NDArray& moving_mean,
                            const NDArray& moving_var, const BatchNormOptions& options = {});

}  // namespace ndrt
