#pragma once

#include "ops/core/promotion.h"
#include "ops/indexing/gather.h"
#include "ops/reduce/reducers.h"

namespace ndrt::inline v1::detail {

/// Computes one element of a scatter's result from the entries that name its position, so it needs no atomics.
template <class T>
struct SumOfSlices {
  const T* values;
  T* out;
  std::int64_t count;
  std::int64_t extent;
  std::int64_t inner;
  const std::int64_t* starts;
  const std::int64_t* entries;

  NDRT_INLINE void operator()(std::int64_t element) const {
    const std::int64_t slice = element / inner;
    const std::int64_t outer = slice / extent;
    const std::int64_t position = slice - outer * extent;
    const T* column = values + outer * count * inner + (element - slice * inner);
    const Sum<T> sum;
    auto total = sum.identity();
    for (std::int64_t k = starts[position]; k < starts[position + 1]; ++k) {
      total = sum.combine(total, sum.lift(column[entries[k] * inner], k));
    }
    sum.finish(out + element, total, 0);
  }
};

/// The entries that name position p are entries[starts[p]] up to entries[starts[p + 1]].
template <class Device>
void add_sorted_slices(const KernelCall& call, const Scatter& scatter, const std::int64_t* starts,
                       const std::int64_t* entries) {
  visit_domain<Domain::numeric>(call.output().dtype(), [&]<class T>(T) {
    Device::for_each(call, call.output().size(),
                     SumOfSlices<T>{call.input(0).data<T>(), call.output().data<T>(), scatter.count, scatter.extent,
                                    scatter.inner, starts, entries});
  });
}

}  // namespace ndrt::inline v1::detail
