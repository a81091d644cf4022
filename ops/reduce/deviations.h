#pragma once

// The kernels behind the measures of spread. A mean that values are centred on is a float64.

#include "ops/internal/statistics.h"
#include "ops/reduce/reducers.h"

namespace ndrt::detail {

/// The mean of float32 values, whose rounding to float32 may be larger than their spread.
struct UnroundedMean : Adder<float, double, double> {
  NDRT_INLINE void finish(double* out, double total, std::int64_t count) const {
    *out = total / static_cast<double>(count);
  }
};

template <class Device>
void run_unrounded_mean(const KernelCall& call) {
  const ArrayView& input = call.input(0);
  const ReductionPlan plan(input, reduced_axes(call.options<AxesOptions>(), input.ndim()), call.output());
  Device::reduce(call, UnroundedMean{}, plan, call.workspace());
}

struct HalfDeviation {
  NDRT_INLINE double operator()(double x, double centre) const { return x * 0.5 - centre * 0.5; }
};

template <class Device>
void run_half_deviation(const KernelCall& call) {
  const auto run = [&]<class T>(T) {
    Device::template map<T, T, double>(call, HalfDeviation{}, call.output(), call.input(0), call.input(1));
  };
  call.output().dtype() == DType::float32 ? run(float{}) : run(double{});
}

template <class Device>
void run_describe(const KernelCall& call) {
  const ArrayView first_output(call.output().data<double>(), DType::float64, Shape{});
  const ReductionPlan plan(call.input(0), AxisSet().set(), first_output);
  visit_domain<Domain::real>(call.input(0).dtype(),
                             [&]<class T>(T) { Device::reduce(call, Describe<T>{}, plan, call.workspace()); });
}

void run_describe_on_gpu(const KernelCall& call);
void run_unrounded_mean_on_gpu(const KernelCall& call);
void run_half_deviation_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
