#include <ndrt/gluon/trainer.h>
#include <ndrt/ops/joining.h>
#include <ndrt/ops/reduce.h>

#include <algorithm>

#include "gluon/trainer/destinations.h"
#include "ops/internal/clipping.h"
#include "runtime/internal/fail.h"

namespace ndrt::gluon {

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
  std::vector<NDArray> parts;
  for (std::vector<NDArray> group : by_context) {
    // global_norm's sum of squares is a plain double, which those of float64 arrays may not fit.
    const auto wide =
        std::ranges::stable_partition(group, [](const NDArray& x) { return x.dtype() != DType::float64; });
    for (const NDArray& array : wide) parts.push_back(norm(array.detach()));
    group.erase(wide.begin(), wide.end());
    if (!group.empty()) parts.push_back(detail::global_norm(group));
  }
  for (NDArray& part : parts) part = part.as_in_context(arrays[0].context());
  NDArray total = parts.size() == 1 ? parts[0] : norm(stack(parts));
  for (const std::vector<NDArray>& group : by_context)
    detail::limit_norm(group, total.as_in_context(group[0].context()), max_norm);
  return total;
}

}  // namespace ndrt::gluon
