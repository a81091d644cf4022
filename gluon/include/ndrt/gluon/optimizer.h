#pragma once

// In the formulas, lr and wd include the parameter's multipliers, t counts its updates from 1, and states start at
// 0.

#include <ndrt/gluon/lr_scheduler.h>

#include <memory>
#include <optional>

namespace ndrt {

namespace detail {
struct OptimizerImpl;
}

namespace optimizer {

/// A shared handle to a rule and its settings. The trainer holds each parameter's state.
class NDRT_API Optimizer {
 public:
  // Declared so that there is no move, which would leave a handle to nothing.
  Optimizer(const Optimizer&) = default;
  Optimizer& operator=(const Optimizer&) = default;
  ~Optimizer() = default;

  /// With a schedule, that of the latest update.
  double learning_rate() const;
  /// Throws if there is a schedule.
  void set_learning_rate(double learning_rate) const;
  double wd() const;
  void set_wd(double wd) const;
  /// The most updates that any parameter has had, which is the position in the schedule.
  std::int64_t num_update() const;

 protected:
  explicit Optimizer(std::shared_ptr<detail::OptimizerImpl> impl) : impl_(std::move(impl)) {}

 private:
  friend struct detail::OptimizerImpl;

  std::shared_ptr<detail::OptimizerImpl> impl_;
};

struct SGDOptions {
  /// 0.01, or the base rate of the schedule. If given, it replaces that.
  std::optional<double> learning_rate = std::nullopt;
  lr_scheduler::LRScheduler lr_scheduler = {};
  double momentum = 0;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = 0;  ///< Limits each element, unless it is 0.
  /// Updates a float32 copy of each float16 or bfloat16 weight, and rounds the weight from that.
  bool multi_precision = false;
  std::int64_t begin_num_update = 0;
};

/// g = clip(rescale_grad grad) + wd w; m = momentum m - lr g; w += m.
struct NDRT_API SGD : Optimizer {
  explicit SGD(const SGDOptions& options = {});
};

/// See SGDOptions for those that both have.
struct AdamOptions {
  std::optional<double> learning_rate = std::nullopt;  ///< 0.001.
  lr_scheduler::LRScheduler lr_scheduler = {};
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = 0;
  bool multi_precision = false;
  std::int64_t begin_num_update = 0;
};

/// g = clip(rescale_grad grad + wd w), with running means m of g and v of its square;
/// w -= lr sqrt(1 - beta2^t) / (1 - beta1^t) m / (sqrt(v) + epsilon).
struct NDRT_API Adam : Optimizer {
  explicit Adam(const AdamOptions& options = {});
};

/// As in PyTorch, the decay stays out of g, and epsilon is added to the corrected root:
/// w -= lr (wd w + m / (1 - beta1^t) / (sqrt(v / (1 - beta2^t)) + epsilon)).
struct NDRT_API AdamW : Optimizer {
  explicit AdamW(const AdamOptions& options = {});
};

}  // namespace optimizer
}  // namespace ndrt
