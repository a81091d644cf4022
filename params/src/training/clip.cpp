#include <ndrt/ops/elementwise.h>
#include <ndrt/params/trainer.h>

#include <algorithm>

#include "ops/optimizer/optimizer.h"
#include "params/src/training/destinations.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1::gluon {

using detail::fail;

NDArray clip_global_norm(Arrays arrays, double max_norm) {
  if (!(max_norm >= 0))
    fail(ErrorKind::value, "clip_global_norm: expected a max_norm of 0 or more, got {}", max_norm);
  if (arrays.empty()) fail(ErrorKind::value, "clip_global_norm: expected at least one array");
  detail::check_destinations("clip_global_norm", arrays);
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (!is_floating(arrays[i].dtype()))
      fail(ErrorKind::type, "clip_global_norm: expected floating arrays, but array {} is {}", i, arrays[i].dtype());
  }
  std::vector<std::vector<NDArray>> by_context;
  for (const NDArray& array : arrays) {
    const auto found =
        std::ranges::find(by_context, array.context(), [](const auto& all) { return all[0].context(); });
    (found == by_context.end() ? by_context.emplace_back() : *found).push_back(array);
  }
  detail::GlobalNorm total = detail::global_norm(by_context[0]);
  for (std::size_t i = 1; i < by_context.size(); ++i) {
    const detail::GlobalNorm part = detail::global_norm(by_context[i]);
    total.squares += part.squares.as_in_context(total.squares.context());
    total.norm =
        sqrt(total.squares).astype(part.norm.dtype() == DType::float64 ? DType::float64 : total.norm.dtype());
  }
  for (const std::vector<NDArray>& group : by_context)
    detail::limit_norm(group, total.squares.as_in_context(group[0].context()), max_norm);
  return total.norm;
}

}  // namespace ndrt::inline v1::gluon
