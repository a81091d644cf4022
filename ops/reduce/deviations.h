#pragma once

// The kernel that describes an array's values for a summary.

#include "ops/internal/statistics.h"
#include "ops/reduce/reducers.h"

namespace ndrt::detail {

template <class Device>
void run_describe(const KernelCall& call) {
  const ArrayView first_output(call.output().data<double>(), DType::float64, Shape{});
  const ReductionPlan plan(call.input(0), AxisSet().set(), first_output);
  visit_domain<Domain::real>(call.input(0).dtype(),
                             [&]<class T>(T) { Device::reduce(call, Describe<T>{}, plan, call.workspace()); });
}

void run_describe_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
