#pragma once

// What a network's layers compute. Those with a capitalised name in MXNet have it as an alias.

#include <ndrt/ops/op.h>

namespace ndrt {

struct FullyConnectedOptions {
  bool flatten = true;  ///< Joins all axes after the first. Otherwise it acts on the last axis alone.
};

/// x times the transpose of `weight`, which is (units, inputs), plus `bias` if that is defined.
NDRT_API NDArray fully_connected(const NDArray& x, const NDArray& weight, const NDArray& bias = {},
                                 const FullyConnectedOptions& options = {});

enum class ActType { relu, sigmoid, tanh, softrelu, softsign };

NDRT_API NDArray activation(const NDArray& x, ActType act_type);
/// x / (1 + |x|).
NDRT_API NDArray softsign(const NDArray& x);

/// When dropout acts. `training` follows autograd::is_training.
enum class DropoutMode { training, always };

struct DropoutOptions {
  DropoutMode mode = DropoutMode::training;
  Axes axes = {};  ///< One draw serves a whole line along each of these.
};

/// Zeroes each element with probability `p`, and divides the rest by 1 - p. It draws from ndrt::random.
NDRT_API NDArray dropout(const NDArray& x, double p = 0.5, const DropoutOptions& options = {});

/// The rows of `weight` at `indices`, which may be on the host. One outside the table, or negative, is an error.
NDRT_API NDArray embedding(const NDArray& indices, const NDArray& weight);

struct LayerNormOptions {
  std::int64_t axis = -1;
  double eps = 1e-5;  ///< Added to the variance.
};

/// Gives each line along an axis mean 0 and variance 1, then multiplies by `gamma` and adds `beta`.
NDRT_API NDArray layer_norm(const NDArray& x, const NDArray& gamma, const NDArray& beta,
                            const LayerNormOptions& options = {});

struct InstanceNormOptions {
  double eps = 1e-3;      ///< Added to the variance.
  std::int64_t axis = 1;  ///< Of the channels.
};

/// Gives each channel of each sample mean 0 and variance 1, then multiplies by `gamma` and adds `beta`, which have
/// an entry for each channel. `x` has three axes or more.
NDRT_API NDArray instance_norm(const NDArray& x, const NDArray& gamma, const NDArray& beta,
                               const InstanceNormOptions& options = {});

/// Which axes one norm covers: all but the first, axis 1, or all after axis 1.
enum class L2NormalizationMode { instance, channel, spatial };

struct L2NormalizationOptions {
  double eps = 1e-10;  ///< Added under the root.
  L2NormalizationMode mode = L2NormalizationMode::instance;
};

NDRT_API NDArray l2_normalization(const NDArray& x, const L2NormalizationOptions& options = {});

}  // namespace ndrt
