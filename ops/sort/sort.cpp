#include "ops/sort/sort.h"

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/sort.h>
#include <ndrt/ops/views.h>
#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/indexing/gather.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

void infer_argsort(Inference& call) {
  common_dtype(call, Domain::any);
  call.output(call.input(0).shape(), DType::int64);
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) call.workspace(argsort_workspace_on_gpu(call.context(), call.input(0).size()));
#endif
}

void argsort_on_cpu(const KernelCall& call) {
  const ArrayView& input = call.input(0);
  if (input.size() == 0) return;
  const std::int64_t length = input.shape().back();
  const bool ascending = call.options<OrderOfRows>().ascending;
  parallel_for(input.size() / length, grain_for(32 * length), [&](std::int64_t begin, std::int64_t end) {
    // The place breaks ties, which makes the sort stable.
    std::vector<std::pair<std::uint64_t, std::int64_t>> entries(length);
    for (std::int64_t row = begin; row < end; ++row) {
      visit_domain<Domain::any>(input.dtype(), [&]<class T>(T) {
        const T* elements = input.data<T>() + row * length;
        for (std::int64_t i = 0; i < length; ++i) entries[i] = {sort_key(elements[i], ascending), i};
      });
      std::ranges::sort(entries);
      std::ranges::transform(entries, call.output().data<std::int64_t>() + row * length,
                             [](const auto& entry) { return entry.second; });
    }
  });
}

constexpr OpDef kArgsortRows = {
    .name = "argsort_rows",
    .inputs = {{.name = "data", .dense = true}},
    .options = describe_options<OrderOfRows>(),
    .infer = infer_argsort,
    .cpu = argsort_on_cpu,
    .gpu = NDRT_IF_CUDA(argsort_on_gpu),
    .constant = true,
    .dense_outputs = true,
    .error_name = "argsort",
};

struct Order {
  Order(const NDArray& input, std::optional<std::int64_t> along, bool ascending) {
    std::tie(x, axis) = axis_or_flattened(input, along);
    indices = swapaxes(call_op(kArgsortRows, {swapaxes(x, axis, -1)}, OrderOfRows{ascending}), axis, -1);
  }

  NDArray values() const { return take_along_axis(x, indices, axis, IndexMode::raise); }

  NDArray x;
  int axis = 0;
  NDArray indices;
};

NDArray sorted_values(const NDArray& x, const SortOptions& options) {
  return Order(x, options.axis, options.is_ascend).values();
}

NDArray sorted_positions(const NDArray& x, const SortOptions& options) {
  return Order(x, options.axis, options.is_ascend).indices.contiguous();
}

constexpr OptionsDef kSortOptions =
    describe_options<SortOptions>(field<&SortOptions::axis>("axis", "The axis; if None the data is flattened."),
                                  field<&SortOptions::is_ascend>("is_ascend", "Puts the smallest first."));

constexpr OpDef kSort = composite<sorted_values>(
    {.name = "sort", .doc = "The elements in order along an axis.", .options = kSortOptions});

constexpr OpDef kArgsort = composite<sorted_positions>({
    .name = "argsort",
    .doc = "The positions that would put the elements in order along an axis.",
    .options = kSortOptions,
});

enum class TopKResult { indices, value, mask, both };

struct TopKAttrs : TopKOptions {
  std::int64_t k = 1;
  TopKResult result = TopKResult::indices;
};

std::vector<NDArray> topk_forward(const NDArray& x, const TopKAttrs& options) {
  Order order(x, options.axis, options.is_ascend);
  const std::int64_t extent = order.x.shape()[order.axis];
  const std::int64_t k = options.k < 1 ? extent : options.k;
  if (k > extent) fail(ErrorKind::value, "cannot take {} from axis {} of shape {}", k, order.axis, order.x.shape());
  if (options.result == TopKResult::mask) {
    const NDArray ranks = Order(order.indices, order.axis, true).indices;
    return {reshape_exactly(ranks < k, x.shape()).astype(order.x.dtype())};
  }
  order.indices = narrow(order.indices, order.axis, 0, k).copy();
  if (options.result == TopKResult::both) return {order.values(), order.indices};
  return {options.result == TopKResult::value ? order.values() : order.indices};
}

constexpr OpDef kTopK = composite<topk_forward>({
    .name = "topk",
    .doc = "The k largest elements along an axis, in order.",
    .options = describe_options<TopKAttrs>(
        field<&TopKOptions::axis, TopKAttrs>("axis", "The axis; if None the data is flattened."),
        field<&TopKAttrs::k>("k", "How many; all if below 1."),
        field<&TopKAttrs::result>("ret_typ", "What is returned.", {"indices", "value", "mask", "both"}),
        field<&TopKOptions::is_ascend, TopKAttrs>("is_ascend", "Takes the smallest.")),
    .several_outputs = true,
});

}  // namespace

OpList sort_ops() { return {&kSort, &kArgsort, &kTopK}; }

}  // namespace detail

NDArray sort(const NDArray& x, const SortOptions& options) { return call_op(detail::kSort, {x}, options); }

NDArray argsort(const NDArray& x, const SortOptions& options) { return call_op(detail::kArgsort, {x}, options); }

TopK topk(const NDArray& x, std::int64_t k, const TopKOptions& options) {
  const std::vector<NDArray> results =
      call_op_all(detail::kTopK, {x}, detail::TopKAttrs{options, k, detail::TopKResult::both});
  return {results[0], results[1]};
}

}  // namespace ndrt
