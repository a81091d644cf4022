#include "ops/engine/on_gpu.cuh"
#include "ops/engine/softmax_row_gpu.cuh"
#include "ops/softmax/softmax.h"

namespace ndrt::detail {
namespace {

template <class T, class Part, bool Log>
__global__ void __maxnreg__((kRowRegisters<T, Part>))
    softmax_kernel(const __grid_constant__ GpuPlan starts, SoftmaxRule<Compute<T>> rule, std::int64_t length,
                   std::int64_t out_stride, std::int64_t in_stride) {
  if (row_of_thread() >= starts.size) return;
  std::int32_t offsets[2];
  starts.locate(static_cast<std::uint32_t>(row_of_thread()), 0, offsets);
  SoftmaxRow<T, Part, Log> row(static_cast<const T*>(starts.data[1]) + offsets[1], in_stride, length);
  row.normalise(rule);
  row.write(static_cast<T*>(starts.data[0]) + offsets[0], out_stride);
}

template <class T, bool Log>
void softmax_by_rows(const KernelCall& call) {
  const int axis = softmax_axis(call);
  const std::int64_t length = call.output().shape()[axis];
  const bool packed = has_packed_rows(call.input(0), axis) && has_packed_rows(call.output(), axis);
  for_each_gpu_piece(plan_rows(call), {}, [&](GpuKernel, const GpuPlan& starts) {
    shape_softmax_rows<T>(starts.size, length, packed, [&](auto part, const LaunchShape& shape) {
      launch(softmax_kernel<T, decltype(part), Log>, shape, call.stream(), starts, softmax_rule<Compute<T>>(call),
             length, call.output().strides()[axis], call.input(0).strides()[axis]);
    });
  });
}

}  // namespace

template <bool Log>
void softmax_on_gpu(const KernelCall& call) {
  if (call.output().size() == 0) return;
  visit_domain<Domain::real>(call.output().dtype(), [&]<class T>(T) {
    has_dense_lines(call) ? softmax_by_rows<T, Log>(call) : softmax_in_two_passes<OnGpu, T, Log>(call);
  });
}

template void softmax_on_gpu<false>(const KernelCall&);
template void softmax_on_gpu<true>(const KernelCall&);

}  // namespace ndrt::detail
