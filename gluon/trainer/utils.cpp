// Clipping gradients, and splitting batches.

#include <ndrt/gluon/trainer.h>
#include <ndrt/ops/joining.h>
#include <ndrt/ops/reduce.h>

#include <algorithm>

#include "gluon/distributed/exchange.h"
#include "ops/internal/clipping.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/layout.h"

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

std::vector<NDArray> split_data(const NDArray& data, std::int64_t num_slice, const SplitDataOptions& options) {
  const int axis = detail::normalize_axis(options.batch_axis, data.ndim());
  const std::int64_t size = data.shape()[axis];
  if (num_slice < 1 || num_slice > size) {
    fail(ErrorKind::value, "split_data: cannot cut axis {} of shape {} into {} slices of one sample or more", axis,
         data.shape(), num_slice);
  }
  if (options.even_split && size % num_slice != 0) {
    fail(ErrorKind::value,
         "split_data: cannot cut axis {} of shape {} into {} equal slices; use a batch size that is a multiple of "
         "that, or turn even_split off",
         axis, data.shape(), num_slice);
  }
  const auto start = [&](std::int64_t i) { return i * (size / num_slice) + std::min(i, size % num_slice); };
  std::vector<NDArray> slices;
  for (std::int64_t i = 0; i < num_slice; ++i) slices.push_back(detail::narrow(data, axis, start(i), start(i + 1)));
  return slices;
}

std::vector<NDArray> split_and_load(const NDArray& data, const Contexts& contexts,
                                    const SplitDataOptions& options) {
  if (contexts.size() == 1) return {data.as_in_context(contexts[0])};
  std::vector<NDArray> slices = split_data(data, std::ssize(contexts), options);
  for (std::size_t i = 0; i < slices.size(); ++i) slices[i] = slices[i].as_in_context(contexts[i]);
  return slices;
}

}  // namespace ndrt::gluon
