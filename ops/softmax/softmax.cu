#include <ndrt/runtime/detail/gpu_plan.h>

#include "ops/core/promotion.h"
#include "ops/engine/softmax_row_gpu.cuh"
#include "ops/softmax/softmax.h"

namespace ndrt::inline v1::detail {
namespace {

template <class T, class Part>
__global__ void __maxnreg__((kRowRegisters<T, Part>))
    softmax_kernel(const __grid_constant__ GpuPlan starts, SoftmaxRule<Compute<T>> rule, std::int64_t length,
                   std::int64_t out_stride, std::int64_t in_stride) {
  if (row_of_thread() >= starts.size) return;
  std::int32_t offsets[2];
  starts.locate(static_cast<std::uint32_t>(row_of_thread()), 0, offsets);
  SoftmaxRow<T, Part> row(static_cast<const T*>(starts.data[1]) + offsets[1], in_stride, length);
  row.normalise(rule);
  row.write(static_cast<T*>(starts.data[0]) + offsets[0], out_stride);
}

template <class T>
void launch_softmax(const KernelCall& call, const Lines& lines, const GpuPlan& starts) {
  const bool packed = has_packed_rows(call.input(0), lines.axis) && has_packed_rows(call.output(), lines.axis);
  shape_softmax_rows<T>(starts.size, lines.lengths[0], packed, [&](auto part, const LaunchShape& shape) {
    launch(softmax_kernel<T, decltype(part)>, shape, call.stream(), starts, softmax_rule<Compute<T>>(call),
           lines.lengths[0], lines.strides[0], lines.strides[1]);
  });
}

}  // namespace

void softmax_on_gpu(const KernelCall& call) {
  if (call.output().size() == 0) return;
  const Lines lines = softmax_lines(call);
  for_each_gpu_piece(lines.starts, {}, [&](GpuKernel, const GpuPlan& starts) {
    visit_domain<Domain::real>(call.output().dtype(), [&]<class T>(T) { launch_softmax<T>(call, lines, starts); });
  });
}

}  // namespace ndrt::inline v1::detail
