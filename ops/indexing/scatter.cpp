#include <ndrt/runtime/detail/cpu.h>

#include <numeric>

#include "ops/core/promotion.h"
#include "ops/engine/on_cpu.h"
#include "ops/indexing/gather.h"
#include "ops/indexing/sorted_scatter.h"
#include "runtime/src/layout.h"

namespace ndrt::inline v1::detail {
namespace {

struct ScatterOptions {
  int axis;
  std::int64_t extent;
  IndexMode mode;
};

void infer_scatter(Inference& call) {
  const auto& options = call.options<ScatterOptions>();
  const ArrayView& indices = call.input(1);
  check_indices(call, 1, options.extent, options.mode);
  Shape shape = call.input(0).shape();
  for (int axis = 0; axis < indices.ndim(); ++axis) shape.erase(shape.begin() + options.axis);
  shape.insert(shape.begin() + options.axis, options.extent);
  call.output(shape, call.input(0).dtype());
#if NDRT_WITH_CUDA
  if (call.context().is_gpu())
    call.workspace(scatter_workspace_on_gpu(call.context(), indices.size(), options.extent));
#endif
}

void scatter_on_cpu(const KernelCall& call, const Scatter& scatter) {
  // A counting sort, which keeps the entries of each position in order.
  std::vector<std::int64_t> starts(scatter.extent + 2);
  std::vector<std::int64_t> entries(scatter.count);
  for (std::int64_t entry = 0; entry < scatter.count; ++entry) ++starts[scatter.indices[entry] + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (std::int64_t entry = 0; entry < scatter.count; ++entry)
    entries[starts[scatter.indices[entry] + 1]++] = entry;
  add_sorted_slices<OnCpu>(call, scatter, starts.data(), entries.data());
}

void scatter_kernel(const KernelCall& call) {
  const auto& options = call.options<ScatterOptions>();
  const Shape& shape = call.output().shape();
  const Scatter scatter{checked_size({shape.begin(), shape.begin() + options.axis}), call.input(1).size(),
                        options.extent, checked_size({shape.begin() + options.axis + 1, shape.end()}),
                        AxisIndices(call, call.input(1), options.extent, options.mode)};
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return scatter_on_gpu(call, scatter);
#endif
  scatter_on_cpu(call, scatter);
}

void scatter_gradient(Backward& call) {
  const auto& options = call.options<ScatterOptions>();
  call.set_grad(0, take(call.output_grad(), call.input(1), {options.axis, options.mode}));
}

constexpr OpDef kScatterSlices = {
    .name = "scatter_add",
    .inputs = {{.name = "values", .dense = true}, {.name = "indices", .index = true, .dense = true, .saved = true}},
    .options = describe_options<ScatterOptions>(),
    .infer = infer_scatter,
    .cpu = scatter_kernel,
    .gpu = scatter_kernel,
    .gradient = scatter_gradient,
    .dense_outputs = true,
};

}  // namespace

NDArray scatter_slices(const NDArray& values, const NDArray& indices, int axis, std::int64_t extent,
                       IndexMode mode) {
  return call_op(kScatterSlices, {values, indices}, ScatterOptions{axis, extent, mode});
}

}  // namespace ndrt::inline v1::detail
