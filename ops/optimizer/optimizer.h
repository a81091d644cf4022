#pragma once

// What a trainer runs on all of its parameters at once. These ops are not in the registry, and are never recorded.

#include <ndrt/ops/op.h>

namespace ndrt::inline v1::detail {

enum class UpdateRule { sgd, sgd_with_momentum, adam };

/// What differs from one parameter to the next.
struct UpdateRates {
  double rate = 0;     ///< For Adam, with its corrections.
  double wd = 0;       ///< Adds this much of the weight to the gradient.
  double keep = 1;     ///< AdamW's decay: what the weight is multiplied by.
  double epsilon = 0;  ///< Added to the root of the uncorrected variance.
};

/// What all parameters share.
struct UpdateConstants {
  double rescale = 1;
  double clip = 0;   ///< Infinite for none.
  double beta1 = 0;  ///< SGD's momentum too.
  double beta2 = 0;
};

/// A parameter's arrays, in the order in which `update_weights` takes them. The last three are undefined where the
/// rule has no use for them, and are float32 for a half type.
enum UpdateArray { kWeight, kGradient, kMaster, kMean, kVariance, kArraysPerUpdate };

struct Update {
  UpdateRule rule = UpdateRule::sgd;
  UpdateConstants constants;
  std::span<const UpdateRates> rates;
};

/// One step of each weight. The arrays are floating and on one context, and those of a parameter have one shape.
void update_weights(Arrays arrays, const Update& update);

struct GlobalNorm {
  NDArray rounded;  ///< float32.
  NDArray exact;    ///< float64.
};

/// Of the elements of some floating arrays on one context, none of them float64.
GlobalNorm global_norm(Arrays arrays);

/// Scales arrays, which must not overlap, by what brings `norm`, a float64, down to `max_norm`. If it is not
/// finite, or is small enough, nothing changes.
void limit_norm(Arrays arrays, const NDArray& norm, double max_norm);

}  // namespace ndrt::inline v1::detail
