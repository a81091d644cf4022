// The weight pass of a depthwise convolution. An item is one position of a bunch of images. A block sums a part of
// the items, for a run of the taps of one filter or, with the channels last, of a band of filters.

#include <ndrt/runtime/detail/early_launch.cuh>
#include <ndrt/runtime/detail/packet.cuh>

#include "ops/convolution/direct_gpu.h"
#include "ops/convolution/gpu/sliding_axis.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 128;
constexpr int kWarp = 32;
constexpr int kImages = 8;  // Of a bunch.
constexpr int kTaps = 9;    // Of a run.
constexpr int kBand = 8;    // Threads.

/// With the channels last, kDepthwiseLanes of them count as one element.
struct Correlation {
  explicit Correlation(const ConvolutionShape& shape)
      : filters(static_cast<int>(shape.filters / (shape.channels_last ? kDepthwiseLanes : 1))),
        bands(ceil_div(filters, shape.channels_last ? kBand : 1)),
        readers(shape.filters / shape.groups),
        runs(ceil_div(volume(shape.kernel), kTaps)),
        taps(static_cast<int>(volume(shape.kernel))),
        weights(static_cast<int>(shape.filters * taps)),
        batch(static_cast<int>(shape.batch)),
        x_plane(static_cast<int>(volume(shape.input))),
        y_plane(static_cast<int>(volume(shape.output))),
        x_size(filters / readers.value() * x_plane),
        y_size(filters * y_plane),
        items(ceil_div(batch, kImages) * y_plane),
        parts(smaller(ceil_div(items, kThreads / (shape.channels_last ? kBand : 1)),
                      ceil_div(shape.channels_last ? 1024U : 4096U, bands.value() * runs.value()))) {
    for (int i = 0; i < 3; ++i) axes[i] = SlidingAxis::of(shape, i);
  }

  int filters;
  Divisor bands;
  Divisor readers;  ///< The filters of a channel.
  Divisor runs;
  int taps;
  int weights;
  int batch;
  int x_plane;
  int y_plane;
  int x_size;
  int y_size;
  std::uint32_t items;
  std::uint32_t parts;
  SlidingAxis axes[3];
};

/// With one part it writes `weight`, and otherwise its part of `parts`.
template <class T, bool IsLast>
__global__ void __launch_bounds__(kThreads)
    depthwise_weight_kernel(const __grid_constant__ Correlation plan, const T* __restrict__ x,
                            const T* __restrict__ y, Compute<T>* parts, T* weight) {
  constexpr int kLanes = IsLast ? kDepthwiseLanes : 1;
  constexpr int kAcross = IsLast ? kBand : 1;
  constexpr int kItems = kThreads / kAcross;
  using Sum = Compute<T>;
  using Element = PacketWords<T, kLanes>;
  // For each tap, how far it is from a patch's corner: along the three axes, and in pixels.
  __shared__ int4 reaches[kTaps];
  __shared__ Sum of_warps[kThreads / kWarp][kAcross * kLanes * kTaps];
  wait_for_earlier_kernels();
  const SlidingAxis* axes = plan.axes;
  std::uint32_t part = blockIdx.x;
  const int first_tap = plan.runs.peel(part) * kTaps;
  const int first_filter = plan.bands.peel(part) * kAcross;
  const int filter = smaller<int>(first_filter + threadIdx.x % kAcross, plan.filters - 1);
  std::uint32_t channel = filter;
  plan.readers.peel(channel);
  if (threadIdx.x < kTaps) {
    std::uint32_t tap = smaller<int>(first_tap + threadIdx.x, plan.taps - 1);
    const int w = axes[2].kernel.peel(tap) * axes[2].dilate;
    const int h = axes[1].kernel.peel(tap) * axes[1].dilate;
    const int d = tap * axes[0].dilate;
    reaches[threadIdx.x] = {d, h, w, (d * axes[1].input + h) * axes[2].input + w};
  }
  __syncthreads();

  const int pitch = IsLast ? plan.filters : 1;
  Sum sums[kLanes][kTaps] = {};
  for (std::uint32_t item = part * kItems + threadIdx.x / kAcross; item < plan.items; item += plan.parts * kItems) {
    std::uint32_t bunch = item;
    int corner[3];
#pragma unroll
    for (int i = 2; i >= 0; --i) corner[i] = axes[i].output.peel(bunch) * axes[i].stride - axes[i].pad;
    const int first = bunch * kImages;
    const Element* grad =
        reinterpret_cast<const Element*>(y) +
        (first * plan.y_size + filter * (IsLast ? 1 : plan.y_plane) + (item - bunch * plan.y_plane) * pitch);
    const Element* image =
        reinterpret_cast<const Element*>(x) + (first * plan.x_size + channel * (IsLast ? 1 : plan.x_plane));
    const int skip = (corner[0] * axes[1].input + corner[1]) * axes[2].input + corner[2];
    // Negative in the padding.
    int offsets[kTaps];
#pragma unroll
    for (int k = 0; k < kTaps; ++k) {
      const int4 reach = reaches[k];
      const auto is_inside = [&](int i, int distance) {
        return static_cast<unsigned>(corner[i] + distance) < static_cast<unsigned>(axes[i].input);
      };
      offsets[k] =
          is_inside(0, reach.x) && is_inside(1, reach.y) && is_inside(2, reach.z) ? (skip + reach.w) * pitch : -1;
    }
#pragma unroll(IsLast ? 1 : 2)
    for (int n = smaller(plan.batch - first, kImages); n > 0; --n, grad += plan.y_size, image += plan.x_size) {
      const Element factor = *grad;
      Element pixels[kTaps];
#pragma unroll
      for (int k = 0; k < kTaps; ++k) pixels[k] = offsets[k] >= 0 ? image[offsets[k]] : Element{};
#pragma unroll
      for (int i = 0; i < kLanes * kTaps; ++i)
        sums[i / kTaps][i % kTaps] += Sum(factor[i / kTaps]) * Sum(pixels[i % kTaps][i / kTaps]);
    }
  }
#pragma unroll
  for (int i = 0; i < kLanes * kTaps; ++i) {
    Sum sum = sums[i / kTaps][i % kTaps];
#pragma unroll
    for (int distance = kWarp / 2; distance >= kAcross; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
    if (threadIdx.x % kWarp < kAcross)
      of_warps[threadIdx.x / kWarp][threadIdx.x % kWarp * kLanes * kTaps + i] = sum;
  }
  __syncthreads();
#pragma unroll 1
  for (int i = threadIdx.x; i < smaller(kAcross, plan.filters - first_filter) * kLanes * kTaps; i += kThreads) {
    if (first_tap + i % kTaps >= plan.taps) continue;
    Sum total = 0;
    for (const auto& of_warp : of_warps) total += of_warp[i];
    const int place = (first_filter * kLanes + i / kTaps) * plan.taps + first_tap + i % kTaps;
    if (plan.parts == 1) {
      weight[place] = static_cast<T>(total);
    } else {
      parts[part * plan.weights + place] = total;
    }
  }
}

std::optional<std::int64_t> workspace(ConvolutionPass, const ConvolutionShape& shape, DType dtype, Context) {
  if (!suits_depthwise_kernels(shape)) return std::nullopt;
  const Correlation plan(shape);
  return plan.parts == 1 ? 0 : std::int64_t{plan.parts} * plan.weights * itemsize(widened(dtype));
}

// No lambda, since nvcc 12.4 mixes up the template parameters of nested ones.
template <class T, bool IsLast>
void launch_kernel(StreamHandle stream, const Correlation& plan, const ConvolutionOperands& operands, void* parts) {
  launch_early<depthwise_weight_kernel<T, IsLast>>({plan.parts * plan.bands.value() * plan.runs.value(), kThreads},
                                                   stream, plan, reinterpret_cast<const T*>(address(*operands.x)),
                                                   reinterpret_cast<const T*>(address(*operands.y)),
                                                   static_cast<Compute<T>*>(parts), operands.weight->data<T>());
}

bool run(const KernelCall& call, ConvolutionPass, const ConvolutionShape& shape,
         const ConvolutionOperands& operands) {
  const DType dtype = operands.x->dtype();
  if (shape.channels_last && !starts_at_lanes({address(*operands.x), address(*operands.y)}, dtype)) return false;
  const Correlation plan(shape);
  void* const parts = call.workspace().data();
  visit_domain<Domain::real>(dtype, [&]<class T>(T) {
    const auto launch_as = shape.channels_last ? launch_kernel<T, true> : launch_kernel<T, false>;
    launch_as(call.stream(), plan, operands, parts);
  });
  if (plan.parts > 1) add_parts_on_gpu(call.stream(), parts, static_cast<int>(plan.parts), *operands.weight);
  return true;
}

}  // namespace

const ConvolutionBackend& depthwise_weight_on_gpu() {
  static constexpr ConvolutionBackend kBackend{workspace, run, true};
  return kBackend;
}

}  // namespace ndrt::detail
