#pragma once

#include <ndrt/ops/op.h>

namespace ndrt {

struct GroupNormOptions {
  std::int64_t num_groups = 1;  ///< It divides the extent of axis 1.
  double eps = 1e-5;            ///< Added to the variance.
};

/// Gives each group of channels of each sample mean 0 and variance 1, then multiplies by `gamma` and adds `beta`.
/// As in MXNet 1.9.1, those have an entry for each group.
NDRT_API NDArray group_norm(const NDArray& x, const NDArray& gamma, const NDArray& beta,
                            const GroupNormOptions& options = {});

}  // namespace ndrt
