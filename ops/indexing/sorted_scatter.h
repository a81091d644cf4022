#pragma once

#include "ops/indexing/gather.h"
#include "ops/internal/promotion.h"
#include "ops/reduce/reducers.h"

namespace ndrt::detail {

/// Computes one element of a scatter's result from the entries that name its position, so it needs no atomics.
template <class T>
struct ScatteredElement {
  Scatter scatter;
  const std::int64_t* starts;
  const std::int64_t* entries;
  const T* values;
  const T* base;  ///< Null for zeros.
  T* out;

  NDRT_INLINE void operator()(std::int64_t element) const {
    const AroundAxis& shape = scatter.result;
    const std::int64_t slice = element / shape.inner;
    const std::int64_t outer = slice / shape.extent;
    const std::int64_t position = slice - outer * shape.extent;
    const T* column = values + outer * scatter.count * shape.inner + (element - slice * shape.inner);
    const std::int64_t first = starts[position];
    const std::int64_t end = starts[position + 1];
    const T before = base == nullptr ? convert<T>(0) : base[element];
    if (first == end) {
      out[element] = before;
      return;
    }
    const Sum<T> sum;
    auto total = sum.lift(before, 0);
    for (std::int64_t k = first; k < end; ++k)
      total = sum.combine(total, sum.lift(column[entries[k] * shape.inner], k));
    out[element] = convert<T>(total);
  }
};

/// The entries that name position p are entries[starts[p]] up to entries[starts[p + 1]].
template <class Device>
void scatter_sorted(const KernelCall& call, const Scatter& scatter, const std::int64_t* starts,
                    const std::int64_t* entries) {
  visit_domain<Domain::numeric>(call.output().dtype(), [&]<class T>(T) {
    const T* base = call.has_input(2) ? call.input(2).data<T>() : nullptr;
    Device::for_each(
        call, call.output().size(),
        ScatteredElement<T>{scatter, starts, entries, call.input(0).data<T>(), base, call.output().data<T>()});
  });
}

}  // namespace ndrt::detail
