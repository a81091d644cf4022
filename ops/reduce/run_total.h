#pragma once

#include "ops/reduce/extremes.h"
#include "ops/reduce/totals.h"

namespace ndrt::detail {

/// For the files that compile these reducers already.
template <class Device>
void run_total(const KernelCall& call, Total total, const ReductionPlan& plan) {
  visit_domain<Domain::real>(call.input(0).dtype(), [&]<class T>(T) {
    const auto run = [&](const auto& reducer) {
      Device::reduce(call, compiled_form(reducer, plan.reduced.count), plan, call.workspace());
    };
    total == Total::sum ? run(Sum<T>{}) : total == Total::mean ? run(Mean<T>{}) : run(Max<T>{});
  });
}

}  // namespace ndrt::detail
