#pragma once

// The kernels of `sum`, `mean` and `max`, for another op's kernel to run on its first input, which is floating.

#include <ndrt/ops/op.h>

#include "ops/engine/reduction_plan.h"

namespace ndrt::detail {

enum class Total { sum, mean, max };

std::int64_t total_workspace(std::int64_t input_size);
void total_on_cpu(const KernelCall& call, Total total, const ReductionPlan& plan);
void total_on_gpu(const KernelCall& call, Total total, const ReductionPlan& plan);

}  // namespace ndrt::detail
