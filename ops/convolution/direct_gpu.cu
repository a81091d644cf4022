#include <ndrt/runtime/detail/early_launch.cuh>

#include "ops/convolution/direct_gpu.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 256;

/// Each row of a block's threads adds some of the parts of the same elements.
template <class T>
__global__ void __launch_bounds__(kThreads)
    sum_parts_kernel(const Compute<T>* parts, int count, std::int64_t size, T* result) {
  __shared__ Compute<T> of_rows[kThreads];
  wait_for_earlier_kernels();
  const std::int64_t place = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  Compute<T> total = 0;
#pragma unroll 8
  for (int i = threadIdx.y; i < (place < size ? count : 0); i += blockDim.y) total += parts[i * size + place];
  of_rows[threadIdx.y * blockDim.x + threadIdx.x] = total;
  __syncthreads();
  if (threadIdx.y != 0 || place >= size) return;
  for (int i = threadIdx.x + blockDim.x; i < kThreads; i += blockDim.x) total += of_rows[i];
  result[place] = static_cast<T>(total);
}

}  // namespace

void add_parts_on_gpu(StreamHandle stream, const void* parts, int count, const ArrayView& result) {
  const unsigned width = count > 16 ? 32 : kThreads;
  const LaunchShape grid{static_cast<unsigned>(ceil_div(result.size(), width)), {width, kThreads / width}};
  visit_domain<Domain::real>(result.dtype(), [&]<class T>(T) {
    launch_early<sum_parts_kernel<T>>(grid, stream, static_cast<const Compute<T>*>(parts), count, result.size(),
                                      result.data<T>());
  });
}

bool fits_32_bits(const ConvolutionShape& shape) {
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  double padded = 1;
  for (int i = 0; i < 3; ++i) {
    padded *= real(round_up(shape.input[i] + 2 * shape.pad[i], shape.stride[i]));
    if (larger(shape.stride[i], shape.dilate[i]) > 1 << 24) return false;
  }
  const double x = real(shape.batch) * real(shape.channels) * padded;
  const double y = real(shape.batch) * real(shape.filters) * real(volume(shape.output));
  const double weight = real(shape.filters) * real(shape.channels / shape.groups) * real(volume(shape.kernel));
  return larger(x, larger(y, weight)) < 0x1.8p30;
}

GatherAxis::GatherAxis(const ConvolutionShape& shape, bool is_forward, int axis) {
  const auto of = [axis](const ConvolutionShape::Spatial& entries) { return static_cast<int>(entries[axis]); };
  extent = Divisor(of(is_forward ? shape.output : shape.input));
  phases = Divisor(is_forward ? 1 : of(shape.stride));
  scale = is_forward ? of(shape.stride) : 1;
  ahead = is_forward ? 0 : of(shape.pad);
  behind = is_forward ? of(shape.pad) : 0;
  step = is_forward ? of(shape.dilate) : -of(shape.dilate);
  kernel = of(shape.kernel);
  source_extent = of(is_forward ? shape.input : shape.output);
}

bool GatherAxis::describes(ConvolutionPass pass, const ConvolutionShape& shape) {
  for (int i = 0; i < 3; ++i) {
    if (pass == ConvolutionPass::data && shape.stride[i] > 1 && shape.dilate[i] > 1) return false;
  }
  return true;
}

}  // namespace ndrt::detail
