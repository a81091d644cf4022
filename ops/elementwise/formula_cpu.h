#pragma once

#include <ndrt/runtime/detail/map_cpu.h>

#include <algorithm>

#include "ops/elementwise/formula.h"

namespace ndrt::detail {

/// A DenseLoop that runs a formula with the Quick functions, and then with the Exact ones wherever that gave NaN.
template <class F, std::size_t... I>
void quick_loop(const void* functor, void* const* operands, std::int64_t count) {
  constexpr std::int64_t kBatch = 256;
  const F formula = *static_cast<const F*>(functor);
  for (std::int64_t first = 0; first < count; first += kBatch) {
    const auto size = static_cast<int>(smaller(kBatch, count - first));
    const float* const in[] = {static_cast<const float*>(operands[I + 1]) + first...};
    // The output may be an input, which is needed again.
    alignas(64) float results[kBatch];
    int nans = 0;
    vectorized([=, &results, &nans] {
      int found = 0;
      for (int i = 0; i < size; ++i) {
        results[i] = formula(Quick{}, in[I][i]...);
        found += results[i] != results[i] ? 1 : 0;
      }
      nans = found;
    });
    for (int i = 0; nans > 0 && i < size; ++i) {
      if (results[i] != results[i]) results[i] = formula(Exact{}, in[I][i]...);
    }
    std::copy_n(results, size, static_cast<float*>(operands[0]) + first);
  }
}

struct FormulasOnCpu {
  template <class Out, class... In, class F, class... Views>
  static void map(const KernelCall& call, const F& formula, const Views&... in) {
    // A formula that takes functions repays a second thread on fewer elements.
    constexpr std::int64_t kGrain = std::is_invocable_v<F, Compute<In>...> ? kMapGrain : kMapGrain / 4;
    if constexpr (F::kHasQuickForm && std::is_same_v<Compute<Out>, float>) {
      [&]<std::size_t... I>(std::index_sequence<I...>) {
        run_loop_on<In...>({quick_loop<F, I...>, &formula, kGrain}, call.output(), in...);
      }(std::index_sequence_for<In...>{});
    } else {
      const WithFunctions<F, Exact> functor{formula};
      run_loop_on<In...>({dense_loop<WithFunctions<F, Exact>, Compute<Out>, Compute<In>...>, &functor, kGrain},
                         call.output(), in...);
    }
  }
};

template <class F>
void run_formula_on_cpu(const KernelCall& call) {
  run_formula<FormulasOnCpu, F>(call);
}

}  // namespace ndrt::detail
