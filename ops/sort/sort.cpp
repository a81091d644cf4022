#include <ndrt/ops/creation.h>
#include <ndrt/ops/sort.h>
#include <ndrt/ops/views.h>

#include "ops/core/families.h"
#include "ops/indexing/place.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "ops/sort/ordering.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

/// Puts `values` back at their `indices` along an axis of `shape`, among zeros.
NDArray unordered(const NDArray& values, const NDArray& indices, const Shape& shape, int axis) {
  return place_on_zeros(values, indices, {shape, axis, indices.shape()[axis], IndexMode::strict});
}

enum class Wanted { indices, value, mask, both };

template <Wanted kWanted>
void infer_order(Inference& call) {
  const auto& options = call.options<OrderOptions>();
  const DType dtype = common_dtype(call, Domain::any);
  Shape shape = call.input(0).shape();
  shape[options.axis] = options.k;
  if (kWanted != Wanted::indices) call.output(shape, dtype);
  if (kWanted != Wanted::value) {
    call.output(shape, DType::int64);
  } else if (call.is_recorded()) {
    call.saved_output(shape, DType::int64);
  }
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) call.workspace(order_workspace_on_gpu(call.input(0), options));
#endif
}

void order_gradient(Backward& call) {
  const int axis = call.options<OrderOptions>().axis;
  call.set_grad(0, unordered(call.output_grad(), call.output(1), call.input_shape(0), axis));
}

template <Wanted kWanted>
constexpr OpDef order_op(const char* name, const char* error_name) {
  return {
      .name = name,
      .inputs = {{.name = "data", .dense = true}},
      .options = describe_options<OrderOptions>(),
      .infer = infer_order<kWanted>,
      .cpu = [](const KernelCall& call) { order_on_cpu(call, kWanted != Wanted::indices); },
      .gpu = NDRT_IF_CUDA([](const KernelCall& call) { order_on_gpu(call, kWanted != Wanted::indices); }),
      .gradient = kWanted == Wanted::indices ? nullptr : order_gradient,
      .constant = kWanted == Wanted::indices,
      .saves_outputs = kWanted == Wanted::both,
      .dense_outputs = true,
      .error_name = error_name,
  };
}

constexpr OpDef kOrderIndices = order_op<Wanted::indices>("ordered_indices", "argsort");
constexpr OpDef kOrderValues = order_op<Wanted::value>("ordered_values", "sort");
constexpr OpDef kOrderBoth = order_op<Wanted::both>("ordered_values_and_indices", "topk");

/// The outputs of `op` for the first `k` of each line, or for all if `k` is below 1.
std::vector<NDArray> ordered(const OpDef& op, const NDArray& data, std::optional<std::int64_t> along,
                             std::int64_t k, bool ascending) {
  const auto [x, axis] = axis_or_flattened(data, along);
  const AroundAxis shape(x.shape(), axis);
  if (k > shape.extent) fail(ErrorKind::value, "cannot take {} from axis {} of shape {}", k, axis, x.shape());
  if (k < 1) k = shape.extent;
  if (shape.inner == 1 || shape.extent <= kShortLine) return call_op_all(op, {x}, OrderOptions{axis, k, ascending});
  // Transposed copies cost less than a sort's scattered reads and writes would.
  std::vector<NDArray> results = call_op_all(op, {swapaxes(x, axis, -1)}, OrderOptions{x.ndim() - 1, k, ascending});
  for (NDArray& result : results) result = swapaxes(result, axis, -1).contiguous();
  return results;
}

NDArray sorted_values(const NDArray& x, const SortOptions& options) {
  return ordered(kOrderValues, x, options.axis, 0, options.is_ascend)[0];
}

NDArray positions_as(const NDArray& positions, DType dtype) {
  return dtype == DType::int64 ? positions : checked_cast(positions, dtype);
}

struct ArgsortAttrs : SortOptions {
  DType dtype = DType::int64;
};

NDArray sorted_positions(const NDArray& x, const ArgsortAttrs& options) {
  return positions_as(ordered(kOrderIndices, x, options.axis, 0, options.is_ascend)[0], options.dtype);
}

template <class Options, class... Fields>
constexpr OptionsDef describe_sort(const Fields&... own_fields) {
  return describe_options<Options>(
      field<&SortOptions::axis, Options>("axis", "The axis; if None the data is flattened."),
      field<&SortOptions::is_ascend, Options>("is_ascend", "Puts the smallest first."), own_fields...);
}

constexpr OpDef kSort = composite<sorted_values>(
    {.name = "sort", .doc = "The elements in order along an axis.", .options = describe_sort<SortOptions>()});

constexpr OpDef kArgsort = composite<sorted_positions>({
    .name = "argsort",
    .doc = "The positions that would put the elements in order along an axis.",
    .options = describe_sort<ArgsortAttrs>(field<&ArgsortAttrs::dtype>("dtype", "That of the positions.")),
});

struct TopKAttrs : TopKOptions {
  std::int64_t k = 1;
  Wanted result = Wanted::indices;
  DType dtype = DType::int64;
};

std::vector<NDArray> topk_forward(const NDArray& x, const TopKAttrs& options) {
  const OpDef& op = options.result == Wanted::both    ? kOrderBoth
                    : options.result == Wanted::value ? kOrderValues
                                                      : kOrderIndices;
  std::vector<NDArray> results = ordered(op, x, options.axis, options.k, options.is_ascend);
  if (options.result == Wanted::indices || options.result == Wanted::both)
    results.back() = positions_as(results.back(), options.dtype);
  if (options.result != Wanted::mask) return results;
  const int axis = options.axis ? normalize_axis(*options.axis, x.ndim()) : 0;
  const Shape shape = options.axis ? x.shape() : Shape{x.size()};
  const NDArray mask = unordered(ones_like(results[0]).astype(x.dtype()), results[0], shape, axis);
  return {reshape_exactly(mask, x.shape())};
}

constexpr OpDef kTopK = composite<topk_forward>({
    .name = "topk",
    .doc = "The k largest elements along an axis, in order.",
    .options = describe_options<TopKAttrs>(
        field<&TopKOptions::axis, TopKAttrs>("axis", "The axis; if None the data is flattened."),
        field<&TopKAttrs::k>("k", "How many; all if below 1."),
        field<&TopKAttrs::result>("ret_typ", "What is returned.", {"indices", "value", "mask", "both"}),
        field<&TopKOptions::is_ascend, TopKAttrs>("is_ascend", "Takes the smallest."),
        field<&TopKAttrs::dtype>("dtype", "That of the positions.")),
    .several_outputs = true,
});

}  // namespace

OpList sort_ops() { return {&kSort, &kArgsort, &kTopK}; }

}  // namespace detail

NDArray sort(const NDArray& x, const SortOptions& options) { return call_op(detail::kSort, {x}, options); }

NDArray argsort(const NDArray& x, const SortOptions& options) {
  return call_op(detail::kArgsort, {x}, detail::ArgsortAttrs{options});
}

TopK topk(const NDArray& x, std::int64_t k, const TopKOptions& options) {
  const std::vector<NDArray> results =
      call_op_all(detail::kTopK, {x}, detail::TopKAttrs{options, k, detail::Wanted::both});
  return {results[0], results[1]};
}

}  // namespace ndrt
