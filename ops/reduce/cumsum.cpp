#include "ops/reduce/cumsum.h"

#include <ndrt/ops/reduce.h>

#include "ops/core/families.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"

namespace ndrt {
namespace detail {
namespace {

void infer_scan(Inference& call) {
  const DType dtype = common_dtype(call, Domain::any);
  const DType result = is_floating(dtype) ? dtype : DType::int64;
  const DType summed = call.context().is_gpu() ? result : widened(result);
  if (summed != dtype) call.convert(0, summed);
  call.output(call.input(0).shape(), result, summed);
#if NDRT_WITH_CUDA
  if (call.context().is_gpu())
    call.workspace(cumsum_workspace_on_gpu({call.input(0).shape(), call.options<ScanOptions>().axis}, summed));
#endif
}

void scan_gradient(Backward& call);

constexpr OpDef kScan = {
    .name = "cumsum_scan",
    .inputs = {{.name = "data", .dense = true}},
    .options = describe_options<ScanOptions>(),
    .infer = infer_scan,
    .cpu = cumsum_on_cpu,
    .gpu = NDRT_IF_CUDA(cumsum_on_gpu),
    .gradient = scan_gradient,
    .dense_outputs = true,
    .error_name = "cumsum",
};

void scan_gradient(Backward& call) {
  const auto& [axis, reverse] = call.options<ScanOptions>();
  call.set_grad(0, call_op(kScan, {call.output_grad()}, ScanOptions{axis, !reverse}));
}

NDArray cumsum_forward(const NDArray& data, std::optional<std::int64_t> along) {
  const auto [x, axis] = axis_or_flattened(data, along);
  return call_op(kScan, {x}, ScanOptions{axis});
}

constexpr OpDef kCumsum = composite<cumsum_forward>({
    .name = "cumsum",
    .doc = "The running sum along an axis. Integers and bool give int64.",
    .inputs = {{.name = "a"}},
    .options = one_option<std::optional<std::int64_t>>("axis", "The axis; without one the data is flattened."),
});

}  // namespace

OpList cumsum_ops() { return {&kCumsum}; }

}  // namespace detail

NDArray cumsum(const NDArray& x, std::optional<std::int64_t> axis) { return call_op(detail::kCumsum, {x}, axis); }

}  // namespace ndrt
