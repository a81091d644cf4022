#include "ops/copy/cast.h"

#include <ndrt/runtime/detail/map_cpu.h>

#include <atomic>

#include "ops/internal/promotion.h"
#include "runtime/internal/capacity.h"
#include "runtime/internal/copy.h"

namespace ndrt::detail {
namespace {

/// A test that vectorises. The answer may be false for large integers that do fit.
template <class T>
bool surely_fit(const T* elements, std::int64_t count, Capacity capacity) {
  if constexpr (std::is_integral_v<T>) {
    T lowest = 0;
    T highest = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      lowest = smaller(lowest, elements[i]);
      highest = larger(highest, elements[i]);
    }
    return capacity.holds_up_to(lowest) && capacity.holds_up_to(highest);
  } else {
    std::int64_t misfits = 0;
    for (std::int64_t i = 0; i < count; ++i) misfits += capacity.holds(elements[i]) ? 0 : 1;
    return misfits == 0;
  }
}

void check_elements_fit([[maybe_unused]] const KernelCall& call, const ArrayView& values, DType dtype) {
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return check_elements_fit_on_gpu(call, values, dtype);
#endif
  visit_dtype(values.dtype(), [&]<class T>(T) {
    T* const elements = values.data<T>();
    const Capacity capacity(dtype);
    std::atomic<bool> all_fit = true;
    parallel_for(values.size(), grain_for(1), [&](std::int64_t begin, std::int64_t end) {
      vectorized([=, &all_fit] {
        if (!surely_fit(elements + begin, end - begin, capacity)) all_fit = false;
      });
    });
    for (std::int64_t i = 0; !all_fit && i < values.size(); ++i) {
      if (!capacity.holds(elements[i])) check_fits(ArrayView(elements + i, values.dtype(), Shape{}), dtype);
    }
  });
}

/// Whether it is between a half type and float32, which the engine's tiles convert anyway, and needs no tile.
bool is_flat_half_conversion(const ArrayView& to, const ArrayView& from) {
  return widened(to.dtype()) == widened(from.dtype()) && itemsize(to.dtype()) != itemsize(from.dtype()) &&
         to.is_dense() && from.is_dense() && to.size() == from.size();
}

void convert_flat(const ArrayView& to, const ArrayView& from) {
  // Vectors and single elements may give NaN different bits, so the threads' shares are whole vectors.
  constexpr std::int64_t kRun = 1024;
  parallel_for(ceil_div(to.size(), kRun), kMapGrain / kRun, [&](std::int64_t first_run, std::int64_t end_run) {
    const std::int64_t begin = first_run * kRun;
    const std::int64_t end = smaller(end_run * kRun, to.size());
    const auto part = [&](const ArrayView& view) {
      return Tile{address(view) + begin * itemsize(view.dtype()), view.dtype(), 1, 0};
    };
    copy_tile(part(to), part(from), end - begin, 1);
  });
}

}  // namespace

bool needs_check(const ArrayView& source, DType dtype) {
  return source.dtype() != dtype && !source.is_number() && !Capacity(dtype).holds_all(source.dtype());
}

void copy_checked(const KernelCall& call, const ArrayView& to, const ArrayView& from) {
  if (needs_check(from, to.dtype())) check_elements_fit(call, from, to.dtype());
  copy_converted(call, to, from);
}

void copy_converted(const KernelCall& call, const ArrayView& to, const ArrayView& from) {
  if (from.is_number() || to.dtype() == from.dtype()) return copy_elements(call.context(), call.stream(), to, from);
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return convert_on_gpu(call.stream(), to, from);
#endif
  if (is_flat_half_conversion(to, from)) return convert_flat(to, from);
  visit_dtype(to.dtype(), [&]<class To>(To) {
    visit_dtype(from.dtype(), [&]<class From>(From) { map_on_cpu<To, From>(ConvertTo<Compute<To>>{}, to, from); });
  });
}

}  // namespace ndrt::detail
