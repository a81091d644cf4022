#include <ndrt/runtime/detail/map_gpu.cuh>

#include "ops/copy/cast.h"
#include "ops/engine/index_values.h"
#include "ops/engine/on_gpu.cuh"
#include "runtime/internal/capacity.h"

namespace ndrt::detail {
namespace {

/// The dtype is tested at run time, which spares a kernel for each dtype.
struct CheckElement {
  IndexReader values;
  DType source;
  Capacity capacity;
  Reporter misfit;

  NDRT_INLINE void operator()(std::int64_t i) const {
    const IndexValue value = values[i];
    const bool fits = is_floating(source)       ? capacity.holds(value.real)
                      : source == DType::uint64 ? capacity.holds(static_cast<std::uint64_t>(value.whole))
                                                : capacity.holds(value.whole);
    if (!fits) value.report(misfit);
  }
};

template <class To, class From>
constexpr bool kIsCommon = std::is_same_v<To, float> || std::is_same_v<From, float> ||
                           (kIsHalf<From> && std::is_same_v<To, std::int32_t>) ||
                           (kIsHalf<To> && (kIsHalf<From> || std::is_same_v<From, bool>));

}  // namespace

void check_elements_fit_on_gpu(const KernelCall& call, const ArrayView& values, DType dtype) {
  // The reader would round a uint64.
  const DType read_as = values.dtype() == DType::uint64 ? DType::int64 : values.dtype();
  const Reporter misfit =
      call.reporter(ErrorKind::value, "{} does not fit the dtype that it is converted to; pass a wider dtype");
  OnGpu::for_each(call, values.size(),
                  CheckElement{IndexReader(ArrayView(address(values), read_as, values.shape())), values.dtype(),
                               Capacity(dtype), misfit});
}

void convert_on_gpu(StreamHandle stream, const ArrayView& to, const ArrayView& from) {
  visit_dtype(to.dtype(), [&]<class To>(To) {
    visit_dtype(from.dtype(), [&]<class From>(From) {
      if constexpr (!std::is_same_v<To, From>) {
        launch_map<kIsCommon<To, From> ? Tuning::full : Tuning::general_only, To, From>(
            stream, ConvertTo<To>{}, std::index_sequence<0>{}, to, from);
      }
    });
  });
}

}  // namespace ndrt::detail
