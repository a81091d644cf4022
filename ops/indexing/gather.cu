#include <ndrt/runtime/detail/gpu_plan.h>
#include <ndrt/runtime/launch.cuh>

#include "ops/indexing/gather.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 256;

template <class Word>
__global__ void __launch_bounds__(kThreads)
    gather_kernel(const __grid_constant__ GpuPlan plan, AxisIndices indices, std::int64_t first_entry,
                  std::int64_t axis_stride, Word invalid) {
  const std::uint32_t element = blockIdx.x * kThreads + threadIdx.x;
  if (element >= plan.size) return;
  std::int32_t offsets[3];
  plan.locate(element, 0, offsets);
  const std::int64_t position = indices[first_entry + offsets[Gather::kIndices]];
  const Word* data = static_cast<const Word*>(plan.data[Gather::kData]) + offsets[Gather::kData];
  static_cast<Word*>(plan.data[Gather::kOut])[offsets[Gather::kOut]] =
      position < 0 ? invalid : data[position * axis_stride];
}

}  // namespace

void gather_on_gpu(const KernelCall& call, const Gather& gather) {
  const ArrayView& indices = call.input(1);
  for_each_gpu_piece(gather.plan, {}, [&](GpuKernel, const GpuPlan& piece) {
    const std::int64_t first_entry =
        (static_cast<std::byte*>(piece.data[Gather::kIndices]) - address(indices)) / itemsize(indices.dtype());
    visit_word(call.output().dtype(), [&]<class Word>(Word) {
      launch(gather_kernel<Word>, {ceil_div(piece.size, kThreads), kThreads}, call.stream(), piece, gather.indices,
             first_entry, gather.axis_stride, static_cast<Word>(gather.invalid_bits));
    });
  });
}

}  // namespace ndrt::detail
