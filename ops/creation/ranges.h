#pragma once

#include <ndrt/ops/creation.h>

#include <cmath>

#include "ops/internal/promotion.h"

namespace ndrt::detail {

/// start + (i / repeat) * step for element i, and `last` for the last.
struct Progression {
  /// Any term but the last.
  NDRT_INLINE double at(double term) const { return std::fma(term, step, start); }

  NDRT_INLINE double element(std::int64_t i) const {
    const std::int64_t term = repeat == 1 ? i : i / repeat;
    return term + 1 == count ? last : at(static_cast<double>(term));
  }

  double start = 0;
  double step = 1;
  double last = 0;
  std::int64_t count = 0;
  std::int64_t repeat = 1;
  Context context;
  DType dtype = DType::float32;
};

void run_progression_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
