#include <ndrt/runtime/detail/map_gpu.cuh>

#include "ops/copy/cast.h"

namespace ndrt::inline v1::detail {

void convert_on_gpu(StreamHandle stream, const ArrayView& to, const ArrayView& from) {
  visit_dtype(to.dtype(), [&]<class To>(To) {
    visit_dtype(from.dtype(), [&]<class From>(From) {
      if constexpr (!std::is_same_v<To, From>) {
        constexpr bool kCommon = std::is_same_v<To, float> || std::is_same_v<From, float>;
        launch_map<kCommon ? Tuning::full : Tuning::general_only, To, From>(stream, ConvertTo<To>{},
                                                                            std::index_sequence<0>{}, to, from);
      }
    });
  });
}

}  // namespace ndrt::inline v1::detail
