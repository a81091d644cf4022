#pragma once

#include <ndrt/runtime/config.h>

#include <cstdint>
#include <functional>
#include <vector>

namespace ndrt::lr_scheduler {

enum class WarmupMode { linear, constant };

/// The updates before number `steps` go from `begin_lr` up to the base rate, or stay at `begin_lr`.
struct Warmup {
  std::int64_t steps = 0;
  double begin_lr = 0;
  WarmupMode mode = WarmupMode::linear;
};

/// The learning rate as a function of the number of an update, the first of which is 1. It is a value, and has no
/// state of its own.
class NDRT_API LRScheduler {
 public:
  using Curve = std::function<double(std::int64_t num_update, double base_lr)>;

  static constexpr double kDefaultBaseLr = 0.01;

  /// None, which keeps the rate constant.
  LRScheduler() = default;
  /// Your own. `curve` gives the rates after the warm-up.
  explicit LRScheduler(Curve curve, double base_lr = kDefaultBaseLr, const Warmup& warmup = {});

  explicit operator bool() const { return static_cast<bool>(curve_); }
  double operator()(std::int64_t num_update) const;

  double base_lr() const { return base_lr_; }
  LRScheduler with_base_lr(double base_lr) const { return LRScheduler(curve_, base_lr, warmup_); }

 private:
  Curve curve_;
  double base_lr_ = kDefaultBaseLr;
  Warmup warmup_;
};

struct FactorOptions {
  double factor = 1;
  double stop_factor_lr = 1e-8;  ///< The rate is never lowered past it.
  double base_lr = LRScheduler::kDefaultBaseLr;
  Warmup warmup = {};
};

/// Multiplies the rate by `factor` after every `step` updates.
struct NDRT_API FactorScheduler : LRScheduler {
  explicit FactorScheduler(std::int64_t step, const FactorOptions& options = {});
};

struct MultiFactorOptions {
  double factor = 1;
  double base_lr = LRScheduler::kDefaultBaseLr;
  Warmup warmup = {};
};

/// Multiplies the rate by `factor` after each of the updates in `steps`, which rise.
struct NDRT_API MultiFactorScheduler : LRScheduler {
  explicit MultiFactorScheduler(const std::vector<std::int64_t>& steps, const MultiFactorOptions& options = {});
};

struct PolyOptions {
  double base_lr = LRScheduler::kDefaultBaseLr;
  double pwr = 2;
  double final_lr = 0;
  Warmup warmup = {};
};

/// Falls to `final_lr` at `max_update`, as a power of the share of the updates that is left.
struct NDRT_API PolyScheduler : LRScheduler {
  explicit PolyScheduler(std::int64_t max_update, const PolyOptions& options = {});
};

struct CosineOptions {
  double base_lr = LRScheduler::kDefaultBaseLr;
  double final_lr = 0;
  Warmup warmup = {};
};

/// Falls to `final_lr` at `max_update`, along half a wave.
struct NDRT_API CosineScheduler : LRScheduler {
  explicit CosineScheduler(std::int64_t max_update, const CosineOptions& options = {});
};

}  // namespace ndrt::lr_scheduler
