#include <ndrt/gluon/trainer.h>

#include <algorithm>

#include "ops/internal/reshape.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::gluon {

using detail::fail;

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
