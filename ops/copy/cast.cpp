#include "ops/copy/cast.h"

#include <ndrt/runtime/detail/map_cpu.h>

#include "runtime/src/copy.h"

namespace ndrt::inline v1::detail {

void copy_converted(const KernelCall& call, const ArrayView& to, const ArrayView& from) {
  if (from.is_number() || to.dtype() == from.dtype()) return copy_elements(call.context(), call.stream(), to, from);
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return convert_on_gpu(call.stream(), to, from);
#endif
  visit_dtype(to.dtype(), [&]<class To>(To) {
    visit_dtype(from.dtype(), [&]<class From>(From) { map_on_cpu<To, From>(ConvertTo<Compute<To>>{}, to, from); });
  });
}

}  // namespace ndrt::inline v1::detail
