#pragma once

// The kernels behind `scale_channels` and an inference `batch_norm`.

#include <ndrt/ops/op.h>
#include <ndrt/runtime/detail/plan.h>

#include "ops/internal/epilogue_formula.h"
#include "ops/moments/normalize.h"

namespace ndrt::detail {

struct ChannelScaling {
  /// The operands of `plan`. The last has strides that count channels.
  enum { kOut, kData, kResidual, kChannel };
  enum { kScale, kShift, kSlopes, kTables };

  /// Each table is null, or is dense, with an entry for each position on `axis` in the type that is computed in.
  ChannelScaling(const ArrayView& out, const ArrayView& x, const ArrayView* residual, int axis,
                 const std::array<std::byte*, kTables>& channel_tables, const EpilogueFormula<double>& formula);

  /// The channel at which `address`, of operand kChannel, lies.
  std::int64_t channel_at(const void* address) const {
    return (static_cast<const std::byte*>(address) - origin) / itemsize(plan.dtypes[kChannel]);
  }

  template <class Real>
  EpilogueFormula<Real> formula() const {
    return EpilogueFormula<Real>({epilogue.slope, {}, epilogue.lowest, epilogue.highest});
  }

  std::array<std::byte*, kTables> tables;
  std::byte* origin;  ///< One of the tables, if there is any.
  std::int64_t channels;
  bool has_residual;
  EpilogueFormula<double> epilogue;
  Plan plan;
};

/// On the call's context.
void run_channel_scaling(const KernelCall& call, const ChannelScaling& job);
void scale_channels_on_gpu(const ChannelScaling& job, StreamHandle stream);

/// Turns a channel's moving statistics, gamma and beta into its scale and shift.
template <class Real>
struct FoldStatistics {
  NDRT_INLINE void operator()(std::int64_t i) const {
    const Real factor = 1 / std::sqrt(variance[i] + eps);
    const Real own_scale = gamma ? factor * gamma[i] : factor;
    scale[i] = own_scale;
    shift[i] = beta[i] - mean[i] * own_scale;
    if (saved != nullptr) saved[i] = {1, mean[i], factor, 0};
  }

  Floats<Real> gamma;  ///< Null for 1.
  Floats<Real> beta;
  Floats<Real> mean;
  Floats<Real> variance;
  Real eps;
  Real* scale;
  Real* shift;
  Standardizer<Real>* saved;  ///< Null if there will be no gradient.
};

template <class Real>
void fold_statistics_on_gpu(const KernelCall& call, std::int64_t channels, const FoldStatistics<Real>& fold);

}  // namespace ndrt::detail
