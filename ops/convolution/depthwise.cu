// Convolutions in which each group has one channel. They have too few terms to be worth a matrix product, so
// threads read the images directly. A thread works on one position of several images, which share its index
// arithmetic.

#include <ndrt/runtime/detail/early_launch.cuh>

#include "ops/convolution/direct_gpu.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {
namespace {

using Spatial = ConvolutionShape::Spatial;

constexpr int kThreads = 128;
constexpr int kWarp = 32;

/// A forward or a data pass, in which each element of the result gathers its terms from a source.
struct Gather {
  static constexpr int kImages = 4;

  Gather(const ConvolutionShape& shape, bool is_forward)
      : channels(is_forward ? shape.filters : shape.channels),
        readers(is_forward ? shape.filters / shape.groups : 1),
        sources(static_cast<int>(is_forward ? 1 : shape.filters / shape.groups)),
        batch(static_cast<int>(shape.batch)),
        image_size(static_cast<int>(channels.value() * volume(is_forward ? shape.output : shape.input))),
        source_size(static_cast<int>(shape.groups * sources * volume(is_forward ? shape.input : shape.output))) {
    for (int i = 0; i < 3; ++i) axes[i] = GatherAxis(shape, is_forward, i);
  }

  std::uint32_t threads() const { return ceil_div(batch, kImages) * image_size; }

  Divisor channels;  ///< Of the result.
  Divisor readers;   ///< How many of those read one channel of the source.
  int sources;       ///< How many channels each of them reads.
  int batch;
  int image_size;
  int source_size;
  GatherAxis axes[3];
};

/// Without `IsGeneral`, there is no depth, and each channel reads one.
template <class T, bool IsGeneral>
__global__ void __launch_bounds__(kThreads)
    depthwise_gather_kernel(const __grid_constant__ Gather plan, std::uint32_t threads,
                            const T* __restrict__ source, const T* __restrict__ weight, const T* __restrict__ bias,
                            T* __restrict__ result) {
  using Sum = Compute<T>;
  constexpr int kImages = Gather::kImages;
  wait_for_earlier_kernels();
  const std::uint32_t thread = blockIdx.x * kThreads + threadIdx.x;
  if (thread >= threads) return;
  std::uint32_t bunch = thread;
  int first_tap[3] = {};
  int first_place[3] = {};
#pragma unroll
  for (int i = 2; i >= (IsGeneral ? 0 : 1); --i) {
    const GatherAxis& axis = plan.axes[i];
    std::uint32_t place = axis.extent.peel(bunch) * axis.scale + axis.ahead;
    first_tap[i] = axis.phases.peel(place);
    first_place[i] = place - axis.behind;
  }
  const std::uint32_t channel = plan.channels.peel(bunch);
  std::uint32_t group = channel;
  plan.readers.peel(group);
  const int images = plan.batch - bunch * kImages;
  // Past the batch's end, a thread repeats the last image.
  const T* from[kImages];
#pragma unroll
  for (int n = 0; n < kImages; ++n)
    from[n] = source + (bunch * kImages + smaller(n, images - 1)) * plan.source_size;

  const GatherAxis& depth = plan.axes[0];
  const GatherAxis& height = plan.axes[1];
  const GatherAxis& width = plan.axes[2];
  const auto is_inside = [](int place, const GatherAxis& axis) {
    return static_cast<unsigned>(place) < static_cast<unsigned>(axis.source_extent);
  };
  Sum sums[kImages] = {};
  const auto add_plane = [&](int kernel_plane, int source_plane) {
#pragma unroll 1
    for (int i = first_tap[1], h = first_place[1]; i < height.kernel;
         i += height.phases.value(), h += height.step) {
      if (!is_inside(h, height)) continue;
      const T* taps = weight + (kernel_plane * height.kernel + i) * width.kernel;
      const int line = (source_plane * height.source_extent + h) * width.source_extent;
      // Three taps at a time, so that their loads overlap.
#pragma unroll 1
      for (int j = first_tap[2], w = first_place[2]; j < width.kernel;) {
        Sum factors[3];
        Sum terms[3][kImages];
#pragma unroll
        for (int k = 0; k < 3; ++k, j += width.phases.value(), w += width.step) {
          const bool counts = j < width.kernel && is_inside(w, width);
          factors[k] = counts ? taps[j] : T{};
#pragma unroll
          for (int n = 0; n < kImages; ++n) terms[k][n] = counts ? from[n][line + w] : T{};
        }
#pragma unroll
        for (int k = 0; k < 3 * kImages; ++k)
          sums[k % kImages] += factors[k / kImages] * terms[k / kImages][k % kImages];
      }
    }
  };
  if constexpr (IsGeneral) {
#pragma unroll 1
    for (int s = 0; s < plan.sources; ++s) {
#pragma unroll 1
      for (int i = first_tap[0], d = first_place[0]; i < depth.kernel; i += depth.phases.value(), d += depth.step) {
        if (is_inside(d, depth))
          add_plane((channel * plan.sources + s) * depth.kernel + i,
                    (group * plan.sources + s) * depth.source_extent + d);
      }
    }
  } else {
    add_plane(channel, group);
  }
  const Sum shift = bias == nullptr ? T{} : bias[channel];
  result += thread + bunch * (kImages - 1) * plan.image_size;
#pragma unroll
  for (int n = 0; n < kImages; ++n) {
    if (n < images) result[n * plan.image_size] = static_cast<T>(sums[n] + shift);
  }
}

/// A weight pass. An item is one position of a bunch of images. A block sums a part of the items, for a run of the
/// taps of one filter.
struct Correlation {
  static constexpr int kImages = 8;
  static constexpr int kTaps = 9;

  struct Axis {
    Divisor output;
    Divisor kernel;
    int input;
    int stride;
    int dilate;
    int pad;
  };

  explicit Correlation(const ConvolutionShape& shape)
      : readers(shape.filters / shape.groups),
        runs(ceil_div(volume(shape.kernel), kTaps)),
        taps(static_cast<int>(volume(shape.kernel))),
        weights(static_cast<int>(shape.filters * taps)),
        batch(static_cast<int>(shape.batch)),
        x_plane(static_cast<int>(volume(shape.input))),
        y_plane(static_cast<int>(volume(shape.output))),
        x_size(static_cast<int>(shape.channels * x_plane)),
        y_size(static_cast<int>(shape.filters * y_plane)),
        items(ceil_div(batch, kImages) * y_plane),
        parts(smaller<std::int64_t>(ceil_div(items, kThreads),
                                    ceil_div(std::int64_t{4096}, shape.filters * runs.value()))) {
    for (int i = 0; i < 3; ++i) {
      const auto of = [i](const Spatial& entries) { return static_cast<int>(entries[i]); };
      axes[i] = {Divisor(of(shape.output)), Divisor(of(shape.kernel)), of(shape.input),
                 of(shape.stride),          of(shape.dilate),          of(shape.pad)};
    }
  }

  Divisor readers;
  Divisor runs;
  int taps;
  int weights;
  int batch;
  int x_plane;
  int y_plane;
  int x_size;
  int y_size;
  std::uint32_t items;
  Divisor parts;
  Axis axes[3];
};

/// With one part it writes `weight`, and otherwise its part of `parts`.
template <class T>
__global__ void __launch_bounds__(kThreads)
    depthwise_weight_kernel(const __grid_constant__ Correlation plan, const T* __restrict__ x,
                            const T* __restrict__ y, Compute<T>* parts, T* weight) {
  using Sum = Compute<T>;
  constexpr int kTaps = Correlation::kTaps;
  // For each tap, how far it is from a patch's corner: along the three axes, and in memory.
  __shared__ int4 reaches[kTaps];
  __shared__ Sum of_warps[kThreads / kWarp][kTaps];
  wait_for_earlier_kernels();
  const Correlation::Axis* axes = plan.axes;
  std::uint32_t filter = blockIdx.x;
  const int first_tap = plan.runs.peel(filter) * kTaps;
  const std::uint32_t part = plan.parts.peel(filter);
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

  Sum sums[kTaps] = {};
  for (std::uint32_t item = part * kThreads + threadIdx.x; item < plan.items;
       item += plan.parts.value() * kThreads) {
    std::uint32_t bunch = item;
    int corner[3];
#pragma unroll
    for (int i = 2; i >= 0; --i) corner[i] = axes[i].output.peel(bunch) * axes[i].stride - axes[i].pad;
    const int first = bunch * Correlation::kImages;
    const T* grad = y + (first * plan.y_size + filter * plan.y_plane + (item - bunch * plan.y_plane));
    const int start = first * plan.x_size + channel * plan.x_plane;
    const int skip = (corner[0] * axes[1].input + corner[1]) * axes[2].input + corner[2];
    // Negative in the padding.
    int offsets[kTaps];
#pragma unroll
    for (int k = 0; k < kTaps; ++k) {
      const int4 reach = reaches[k];
      const auto is_inside = [&](int i, int distance) {
        return static_cast<unsigned>(corner[i] + distance) < static_cast<unsigned>(axes[i].input);
      };
      offsets[k] = is_inside(0, reach.x) && is_inside(1, reach.y) && is_inside(2, reach.z) ? skip + reach.w : -1;
    }
    const T* image = x + start;
#pragma unroll 2
    for (int n = smaller(plan.batch - first, Correlation::kImages); n > 0;
         --n, grad += plan.y_size, image += plan.x_size) {
      const Sum factor = *grad;
#pragma unroll
      for (int k = 0; k < kTaps; ++k)
        sums[k] += factor * static_cast<Sum>(offsets[k] >= 0 ? image[offsets[k]] : T{});
    }
  }
#pragma unroll
  for (int k = 0; k < kTaps; ++k) {
#pragma unroll
    for (int distance = kWarp / 2; distance > 0; distance /= 2) sums[k] += __shfl_xor_sync(~0U, sums[k], distance);
    if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp][k] = sums[k];
  }
  __syncthreads();
  if (threadIdx.x >= kTaps || first_tap + static_cast<int>(threadIdx.x) >= plan.taps) return;
  Sum total = 0;
  for (const auto& of_warp : of_warps) total += of_warp[threadIdx.x];
  const std::uint32_t place = filter * plan.taps + first_tap + threadIdx.x;
  if (plan.parts.value() == 1) {
    weight[place] = static_cast<T>(total);
  } else {
    parts[part * plan.weights + place] = total;
  }
}

std::optional<std::int64_t> workspace_for(ConvolutionPass pass, const ConvolutionShape& shape, DType dtype,
                                          Context) {
  if (!is_depthwise(shape) || !fits_32_bits(shape) || !GatherAxis::describes(pass, shape)) return std::nullopt;
  if (pass != ConvolutionPass::weight) return 0;
  const std::int64_t parts = Correlation(shape).parts.value();
  return parts == 1 ? 0 : parts * shape.filters * volume(shape.kernel) * itemsize(widened(dtype));
}

template <class T>
void correlate(const KernelCall& call, const ConvolutionShape& shape, const ConvolutionOperands& operands) {
  const Correlation plan(shape);
  const auto filters = static_cast<std::uint32_t>(shape.filters);
  auto* const parts = reinterpret_cast<Compute<T>*>(call.workspace().data());
  T* const weight = operands.weight->data<T>();
  launch_early<depthwise_weight_kernel<T>>({filters * plan.parts.value() * plan.runs.value(), kThreads},
                                           call.stream(), plan, operands.x->data<T>(), operands.y->data<T>(), parts,
                                           weight);
  if (plan.parts.value() > 1)
    add_parts_on_gpu(call.stream(), parts, static_cast<int>(plan.parts.value()), *operands.weight);
}

template <class T>
void gather(const KernelCall& call, bool is_forward, const ConvolutionShape& shape,
            const ConvolutionOperands& operands) {
  const Gather plan(shape, is_forward);
  const auto launch_as = [&]<bool IsGeneral> {
    launch_early<depthwise_gather_kernel<T, IsGeneral>>(
        {ceil_div(plan.threads(), kThreads), kThreads}, call.stream(), plan, plan.threads(),
        (is_forward ? operands.x : operands.y)->data<T>(), operands.weight->data<T>(),
        operands.bias == nullptr ? nullptr : operands.bias->data<T>(),
        (is_forward ? operands.y : operands.x)->data<T>());
  };
  shape.spatial_axes == 3 || plan.sources > 1 ? launch_as.template operator()<true>()
                                              : launch_as.template operator()<false>();
}

bool run(const KernelCall& call, ConvolutionPass pass, const ConvolutionShape& shape,
         const ConvolutionOperands& operands) {
  visit_domain<Domain::real>(operands.x->dtype(), [&]<class T>(T) {
    pass == ConvolutionPass::weight ? correlate<T>(call, shape, operands)
                                    : gather<T>(call, pass == ConvolutionPass::forward, shape, operands);
  });
  return true;
}

}  // namespace

const ConvolutionBackend& depthwise_on_gpu() {
  static constexpr ConvolutionBackend kBackend{workspace_for, run};
  return kBackend;
}

}  // namespace ndrt::detail
