#include "ops/reduce/cumsum.h"

#include <ndrt/ops/reduce.h>
#include <ndrt/ops/views.h>

#include "ops/core/families.h"
#include "ops/engine/on_cpu.h"
#include "ops/internal/reshape.h"

namespace ndrt {
namespace detail {
namespace {

void infer_scan(Inference& call) {
  const DType dtype = common_dtype(call, Domain::any);
  if (dtype == DType::bool_) call.convert(0, DType::uint8);
  call.output(call.input(0).shape(), is_floating(dtype) ? dtype : DType::int64);
  call.workspace(scan_workspace({call.input(0).shape(), call.options<ScanOptions>().axis}));
}

void scan_gradient(Backward& call) {
  const int axis = call.options<ScanOptions>().axis;
  call.set_grad(0, flip(cumsum(flip(call.output_grad(), axis), axis), axis));
}

constexpr OpDef kScan = {
    .name = "cumsum_scan",
    .inputs = {{.name = "data", .dense = true}},
    .options = describe_options<ScanOptions>(),
    .infer = infer_scan,
    .cpu = run_cumsum<OnCpu>,
    .gpu = NDRT_IF_CUDA(run_cumsum_on_gpu),
    .gradient = scan_gradient,
    .dense_outputs = true,
    .error_name = "cumsum",
};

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
