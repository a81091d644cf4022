#include <ndrt/runtime/detail/early_launch.cuh>
#include <ndrt/runtime/detail/packet.cuh>

#include "ops/convolution/gpu/add_bias.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 256;

/// A thread takes an aligned packet, of which the first and the last may stick out of `y`. `skipped` is by how
/// much the first does.
template <class T>
__global__ void __launch_bounds__(kThreads)
    add_bias_kernel(T* y, const T* bias, std::int64_t size, std::int64_t channels, std::int64_t positions,
                    int skipped) {
  constexpr int kWidth = 16 / sizeof(T);
  using Words = PacketWords<T, kWidth>;
  wait_for_earlier_kernels();
  const std::int64_t first = (std::int64_t{blockIdx.x} * kThreads + threadIdx.x) * kWidth - skipped;
  if (first >= size) return;
  const std::int64_t start = larger<std::int64_t>(first, 0);
  const std::uint32_t inside = items_inside<kWidth>(static_cast<int>(first - start),
                                                    static_cast<int>(smaller<std::int64_t>(size - start, kWidth)));
  const Words packet = inside == Words::kAll ? Words::at(y + first) : Words::gather(y + first, inside, 1);
  std::int64_t channel = start / positions;
  auto left = static_cast<int>(smaller<std::int64_t>((channel + 1) * positions - first, kWidth));
  channel %= channels;
  auto added = static_cast<Compute<T>>(bias[channel]);
  Compute<T> sums[kWidth];
#pragma unroll
  for (int i = 0; i < kWidth; ++i) {
    if (i == left) {
      channel = channel + 1 == channels ? 0 : channel + 1;
      added = static_cast<Compute<T>>(bias[channel]);
      left += static_cast<int>(smaller<std::int64_t>(positions, kWidth));
    }
    sums[i] = static_cast<Compute<T>>(packet[i]) + added;
  }
  Words::rounded(sums).store(y + first, inside);
}

}  // namespace

void add_bias_on_gpu(StreamHandle stream, const ArrayView& y, const ArrayView& bias) {
  visit_domain<Domain::real>(y.dtype(), [&]<class T>(T) {
    const auto skipped = static_cast<int>(reinterpret_cast<std::uintptr_t>(address(y)) % 16 / sizeof(T));
    const auto blocks = static_cast<unsigned>(ceil_div(y.size() + skipped, kThreads * 16 / sizeof(T)));
    launch_early<add_bias_kernel<T>>({blocks, kThreads}, stream, reinterpret_cast<T*>(address(y)), bias.data<T>(),
                                     y.size(), bias.size(),
                                     y.is_dense() ? y.size() / y.shape()[0] / bias.size() : 1, skipped);
  });
}

}  // namespace ndrt::detail
