// Clipping gradients, and splitting batches.

#include <ndrt/ops/elementwise.h>
#include <ndrt/params/trainer.h>

#include <algorithm>

#include "ops/core/tape.h"
#include "ops/optimizer/optimizer.h"
#include "ops/views/reshape.h"
#include "runtime/src/fail.h"
#include "runtime/src/layout.h"

namespace ndrt::inline v1::gluon {
namespace {

using detail::fail;

/// Everything that could stop the clipping part of the way through.
void check_can_clip(Arrays arrays) {
  if (arrays.empty()) fail(ErrorKind::value, "clip_global_norm: expected at least one array");
  std::vector<std::pair<const std::byte*, std::size_t>> starts;
  starts.reserve(arrays.size());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (!arrays[i].defined()) fail(ErrorKind::value, "clip_global_norm: array {} is undefined", i);
    if (!is_floating(arrays[i].dtype()))
      fail(ErrorKind::type, "clip_global_norm: expected floating arrays, but array {} is {}", i, arrays[i].dtype());
    detail::check_writable(arrays[i]);
    detail::check_write_while_recording(arrays[i], false);
    if (arrays[i].size() > 0 && arrays[i].is_dense())
      starts.emplace_back(detail::address(detail::view_of(arrays[i])), i);
  }
  // Dense arrays are scaled where they lie, all at once. The others are copied first.
  std::ranges::sort(starts);
  for (std::size_t k = 1; k < starts.size(); ++k) {
    if (starts[k].first < starts[k - 1].first + arrays[starts[k - 1].second].nbytes()) {
      fail(ErrorKind::value, "clip_global_norm: arrays {} and {} share memory; list each gradient once",
           starts[k - 1].second, starts[k].second);
    }
  }
}

}  // namespace

NDArray clip_global_norm(Arrays arrays, double max_norm) {
  if (!(max_norm >= 0))
    fail(ErrorKind::value, "clip_global_norm: expected a max_norm of 0 or more, got {}", max_norm);
  check_can_clip(arrays);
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

}  // namespace ndrt::inline v1::gluon
