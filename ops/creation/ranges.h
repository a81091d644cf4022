#pragma once

#include <ndrt/ops/creation.h>

#include "ops/indexing/gather.h"
#include "ops/internal/math.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {

/// start + (i / repeat) * step for element i, and `last` for the last.
struct Progression {
  double start = 0;
  double step = 1;
  double last = 0;
  std::int64_t count = 0;
  std::int64_t repeat = 1;
  Context context;
  DType dtype = DType::float32;
};

template <class T>
struct ProgressionElement {
  Progression terms;
  T* out;

  NDRT_INLINE void operator()(std::int64_t i) const {
    const std::int64_t term = terms.repeat == 1 ? i : i / terms.repeat;
    out[i] = convert<T>(term + 1 == terms.count ? terms.last
                                                : std::fma(static_cast<double>(term), terms.step, terms.start));
  }
};

template <class Device>
void run_progression(const KernelCall& call) {
  visit_domain<Domain::any>(call.output().dtype(), [&]<class T>(T) {
    Device::for_each(call, call.output().size(),
                     ProgressionElement<T>{call.options<Progression>(), call.output().data<T>()});
  });
}

struct OneHotInto : OneHotOptions {
  std::int64_t depth = 0;
};

template <class T>
struct OneHotElement {
  AxisIndices indices;
  std::int64_t depth;
  T on;
  T off;
  T* out;

  NDRT_INLINE void operator()(std::int64_t i) const {
    const std::int64_t entry = i / depth;
    const std::int64_t hot = indices[entry];
    out[i] = hot < 0 ? math::invalid_value<T>() : hot == i - entry * depth ? on : off;
  }
};

template <class Device>
void run_one_hot(const KernelCall& call) {
  const auto& options = call.options<OneHotInto>();
  const AxisIndices indices(call, call.input(0), options.depth, IndexMode::strict);
  visit_domain<Domain::any>(options.dtype, [&]<class T>(T) {
    Device::for_each(call, call.output().size(),
                     OneHotElement<T>{indices, options.depth, convert<T>(options.on_value),
                                      convert<T>(options.off_value), call.output().data<T>()});
  });
}

void run_progression_on_gpu(const KernelCall& call);
void run_one_hot_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
