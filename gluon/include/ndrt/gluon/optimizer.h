#pragma once

// In the formulas, lr and wd include the parameter's multipliers, t counts its updates from 1, and states start at
// 0. SGDOptions explains the options that all have.

#include <ndrt/gluon/lr_scheduler.h>
#include <ndrt/ops/attributes.h>

#include <memory>
#include <optional>
#include <string_view>

namespace ndrt {

namespace detail {
struct OptimizerImpl;
}

namespace optimizer {

/// A shared handle to a rule and its settings. The trainer holds each parameter's state.
class NDRT_API Optimizer {
 public:
  /// The optimizer of that name, in any letter case, with its default settings.
  explicit Optimizer(std::string_view name);

  // Declared so that there is no move, which would leave a handle to nothing.
  Optimizer(const Optimizer&) = default;
  Optimizer& operator=(const Optimizer&) = default;
  ~Optimizer() = default;

  /// With a schedule, that of the latest update.
  double learning_rate() const;
  /// Throws if there is a schedule.
  void set_learning_rate(double learning_rate) const;
  /// An empty one leaves the rate constant.
  void set_lr_scheduler(const lr_scheduler::LRScheduler& schedule) const;
  double wd() const;
  void set_wd(double wd) const { set("wd", wd); }
  /// The most updates that any parameter has had, which is the position in the schedule.
  std::int64_t num_update() const;
  void set_num_update(std::int64_t num_update) const;

  /// Any member of its options but the schedule, by name. "learning_rate" is unused while there is a schedule.
  Attr get(std::string_view setting) const;
  void set(std::string_view setting, const Attr& value) const;

 protected:
  /// `options` is the struct that the record of that name describes.
  template <class Options>
  Optimizer(std::string_view name, const Options& options)
      : Optimizer(name, &options, options.learning_rate, options.lr_scheduler) {}

 private:
  friend struct detail::OptimizerImpl;

  Optimizer(std::string_view name, const void* options, std::optional<double> learning_rate,
            const lr_scheduler::LRScheduler& schedule);

  std::shared_ptr<detail::OptimizerImpl> impl_;
};

struct SGDOptions {
  /// 0.01, or the base rate of the schedule. If given, it replaces that.
  std::optional<double> learning_rate = std::nullopt;
  lr_scheduler::LRScheduler lr_scheduler = {};
  double momentum = 0;
  double wd = 0;
  double rescale_grad = 1;
  std::optional<double> clip_gradient = std::nullopt;  ///< Limits each element, unless it is 0.
  /// Updates a float32 copy of each float16 or bfloat16 weight, and rounds the weight from that.
  bool multi_precision = false;
  std::int64_t begin_num_update = 0;
};

/// g = clip(rescale_grad grad) + wd w; m = momentum m - lr g; w += m.
struct NDRT_API SGD : Optimizer {
  explicit SGD(const SGDOptions& options = {}) : Optimizer("SGD", options) {}
};

/// Nesterov's momentum: g and m as in SGD; w += momentum m - lr g.
struct NDRT_API NAG : Optimizer {
  explicit NAG(const SGDOptions& options = {}) : Optimizer("NAG", options) {}
};

struct AdamOptions {
  std::optional<double> learning_rate = std::nullopt;  ///< 0.001.
  lr_scheduler::LRScheduler lr_scheduler = {};
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double wd = 0;
  double rescale_grad = 1;
  std::optional<double> clip_gradient = std::nullopt;
  bool multi_precision = false;
  std::int64_t begin_num_update = 0;
};

/// g = clip(rescale_grad grad + wd w), with running means m of g and v of its square;
/// w -= lr sqrt(1 - beta2^t) / (1 - beta1^t) m / (sqrt(v) + epsilon).
struct NDRT_API Adam : Optimizer {
  explicit Adam(const AdamOptions& options = {}) : Optimizer("Adam", options) {}
};

/// As in PyTorch, the decay stays out of g, and epsilon is added to the corrected root:
/// w -= lr (wd w + m / (1 - beta1^t) / (sqrt(v / (1 - beta2^t)) + epsilon)).
struct NDRT_API AdamW : Optimizer {
  explicit AdamW(const AdamOptions& options = {}) : Optimizer("AdamW", options) {}
};

struct RMSPropOptions {
  std::optional<double> learning_rate = std::nullopt;  ///< 0.001.
  lr_scheduler::LRScheduler lr_scheduler = {};
  double gamma1 = 0.9;
  double gamma2 = 0.9;
  double epsilon = 1e-8;
  bool centered = false;
  std::optional<double> clip_weights = std::nullopt;
  double wd = 0;
  double rescale_grad = 1;
  std::optional<double> clip_gradient = std::nullopt;
  bool multi_precision = false;
  std::int64_t begin_num_update = 0;
};

/// g = clip(rescale_grad grad + wd w), with running means m of g and n of its square; w -= lr g / sqrt(n +
/// epsilon). If centered, d = gamma2 d - lr g / sqrt(n - m^2 + epsilon); w += d.
struct NDRT_API RMSProp : Optimizer {
  explicit RMSProp(const RMSPropOptions& options = {}) : Optimizer("RMSProp", options) {}
};

struct AdaGradOptions {
  std::optional<double> learning_rate = std::nullopt;  ///< 0.01.
  lr_scheduler::LRScheduler lr_scheduler = {};
  double eps = 1e-7;
  double wd = 0;
  double rescale_grad = 1;
  std::optional<double> clip_gradient = std::nullopt;
  bool multi_precision = false;
  std::int64_t begin_num_update = 0;
};

/// g = clip(rescale_grad grad); n += g^2; w -= lr (g / sqrt(n + eps) + wd w).
struct NDRT_API AdaGrad : Optimizer {
  explicit AdaGrad(const AdaGradOptions& options = {}) : Optimizer("AdaGrad", options) {}
};

struct AdaDeltaOptions {
  std::optional<double> learning_rate = std::nullopt;  ///< It has no effect.
  lr_scheduler::LRScheduler lr_scheduler = {};
  double rho = 0.9;
  double epsilon = 1e-5;
  double wd = 0;
  double rescale_grad = 1;
  std::optional<double> clip_gradient = std::nullopt;
  bool multi_precision = false;
  std::int64_t begin_num_update = 0;
};

/// g = clip(rescale_grad grad), with running means n of its square and s of that of d;
/// d = g sqrt(s + epsilon) / sqrt(n + epsilon); w -= d + wd w.
struct NDRT_API AdaDelta : Optimizer {
  explicit AdaDelta(const AdaDeltaOptions& options = {}) : Optimizer("AdaDelta", options) {}
};

struct AdamaxOptions {
  std::optional<double> learning_rate = std::nullopt;  ///< 0.002.
  lr_scheduler::LRScheduler lr_scheduler = {};
  double beta1 = 0.9;
  double beta2 = 0.999;
  double wd = 0;
  double rescale_grad = 1;
  std::optional<double> clip_gradient = std::nullopt;
  bool multi_precision = false;
  std::int64_t begin_num_update = 0;
};

/// g and m as in Adam; u = max(beta2 u, |g|); w -= lr / (1 - beta1^t) m / u.
struct NDRT_API Adamax : Optimizer {
  explicit Adamax(const AdamaxOptions& options = {}) : Optimizer("Adamax", options) {}
};

struct NadamOptions {
  std::optional<double> learning_rate = std::nullopt;  ///< 0.001.
  lr_scheduler::LRScheduler lr_scheduler = {};
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double schedule_decay = 0.004;
  double wd = 0;
  double rescale_grad = 1;
  std::optional<double> clip_gradient = std::nullopt;
  bool multi_precision = false;
  std::int64_t begin_num_update = 0;
};

/// Adam with Nesterov's momentum, which rises from beta1 / 2 to beta1.
struct NDRT_API Nadam : Optimizer {
  explicit Nadam(const NadamOptions& options = {}) : Optimizer("Nadam", options) {}
};

struct SignumOptions {
  std::optional<double> learning_rate = std::nullopt;  ///< 0.01.
  lr_scheduler::LRScheduler lr_scheduler = {};
  double momentum = 0.9;
  double wd_lh = 0;
  double wd = 0;
  double rescale_grad = 1;
  std::optional<double> clip_gradient = std::nullopt;
  bool multi_precision = false;
  std::int64_t begin_num_update = 0;
};

/// g = clip(rescale_grad grad) + wd w; m = momentum m - (1 - momentum) g; w = (1 - lr wd_lh) w + lr sign(m).
/// Without momentum, wd is added to wd_lh instead.
struct NDRT_API Signum : Optimizer {
  explicit Signum(const SignumOptions& options = {}) : Optimizer("Signum", options) {}
};

struct FtrlOptions {
  std::optional<double> learning_rate = std::nullopt;  ///< 0.1.
  lr_scheduler::LRScheduler lr_scheduler = {};
  double lamda1 = 0.01;
  double beta = 1;
  double wd = 0;
  double rescale_grad = 1;
  std::optional<double> clip_gradient = std::nullopt;
  bool multi_precision = false;
  std::int64_t begin_num_update = 0;
};

/// Follow the regularized leader. Its L1 penalty, lamda1, makes small weights exactly 0.
struct NDRT_API Ftrl : Optimizer {
  explicit Ftrl(const FtrlOptions& options = {}) : Optimizer("Ftrl", options) {}
};

struct FTMLOptions {
  std::optional<double> learning_rate = std::nullopt;  ///< 0.01.
  lr_scheduler::LRScheduler lr_scheduler = {};
  double beta1 = 0.6;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double wd = 0;
  double rescale_grad = 1;
  std::optional<double> clip_gradient = std::nullopt;
  bool multi_precision = false;
  std::int64_t begin_num_update = 0;
};

/// Follow the moving leader: as Ftrl, with running means in place of sums, and no L1 penalty.
struct NDRT_API FTML : Optimizer {
  explicit FTML(const FTMLOptions& options = {}) : Optimizer("FTML", options) {}
};

struct LAMBOptions {
  std::optional<double> learning_rate = std::nullopt;  ///< 0.001.
  lr_scheduler::LRScheduler lr_scheduler = {};
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-6;
  std::optional<double> lower_bound = std::nullopt;  ///< Of the norm of a weight.
  std::optional<double> upper_bound = std::nullopt;
  bool bias_correction = true;
  double wd = 0;
  double rescale_grad = 1;
  std::optional<double> clip_gradient = std::nullopt;
  bool multi_precision = false;
  std::int64_t begin_num_update = 0;
};

/// With d as AdamW's direction, decay included: w -= lr d |w| / |d|, by each parameter's own norms.
struct NDRT_API LAMB : Optimizer {
  explicit LAMB(const LAMBOptions& options = {}) : Optimizer("LAMB", options) {}
};

}  // namespace optimizer
}  // namespace ndrt
