#pragma once

// One step of an optimizer's rule, for a training loop that keeps its own states. Each returns the new weight, so
// pass the weight as `out` to change it. The states are changed in place. All arrays are floating and have one
// shape. docs/training.md has the formulas.

#include <ndrt/runtime/ndarray.h>

namespace ndrt {

/// `lr` has no useful default. A negative `clip_gradient` limits nothing.
struct SgdUpdateOptions {
  double lr = 0;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
};

struct MomentumUpdateOptions {
  double lr = 0;
  double momentum = 0;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
};

struct SignumUpdateOptions {
  double lr = 0;
  double momentum = 0;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
  double wd_lh = 0;
};

struct AdamUpdateOptions {
  double lr = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
};

struct RmsPropUpdateOptions {
  double lr = 0;
  double gamma1 = 0.95;
  double gamma2 = 0.9;  ///< Only for rmspropalex_update.
  double epsilon = 1e-8;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
  double clip_weights = -1;
};

struct FtrlUpdateOptions {
  double lr = 0;
  double lamda1 = 0.01;
  double beta = 1;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
};

struct FtmlUpdateOptions {
  double lr = 0;
  double beta1 = 0.6;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  std::int64_t t = 1;  ///< The number of this update.
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
};

NDRT_API NDArray sgd_update(const NDArray& weight, const NDArray& grad, const SgdUpdateOptions& options,
                            const NDArray& out = {});
NDRT_API NDArray sgd_mom_update(const NDArray& weight, const NDArray& grad, const NDArray& mom,
                                const MomentumUpdateOptions& options, const NDArray& out = {});
NDRT_API NDArray nag_mom_update(const NDArray& weight, const NDArray& grad, const NDArray& mom,
                                const MomentumUpdateOptions& options, const NDArray& out = {});
NDRT_API NDArray signsgd_update(const NDArray& weight, const NDArray& grad, const SgdUpdateOptions& options,
                                const NDArray& out = {});
NDRT_API NDArray signum_update(const NDArray& weight, const NDArray& grad, const NDArray& mom,
                               const SignumUpdateOptions& options, const NDArray& out = {});
/// It does not correct the bias: do that in `lr`.
NDRT_API NDArray adam_update(const NDArray& weight, const NDArray& grad, const NDArray& mean, const NDArray& var,
                             const AdamUpdateOptions& options, const NDArray& out = {});
NDRT_API NDArray rmsprop_update(const NDArray& weight, const NDArray& grad, const NDArray& n,
                                const RmsPropUpdateOptions& options, const NDArray& out = {});
/// Centered RMSProp.
NDRT_API NDArray rmspropalex_update(const NDArray& weight, const NDArray& grad, const NDArray& n, const NDArray& g,
                                    const NDArray& delta, const RmsPropUpdateOptions& options,
                                    const NDArray& out = {});
NDRT_API NDArray ftrl_update(const NDArray& weight, const NDArray& grad, const NDArray& z, const NDArray& n,
                             const FtrlUpdateOptions& options, const NDArray& out = {});
NDRT_API NDArray ftml_update(const NDArray& weight, const NDArray& grad, const NDArray& d, const NDArray& v,
                             const NDArray& z, const FtmlUpdateOptions& options, const NDArray& out = {});

}  // namespace ndrt
