// The forward and the data pass of a depthwise convolution. It has too few terms to be worth a matrix product, so
// threads read the images directly. A thread works on one position of several images, which share its index
// arithmetic.

#include <ndrt/runtime/detail/early_launch.cuh>
#include <ndrt/runtime/detail/packet.cuh>

#include "ops/convolution/direct_gpu.h"
#include "ops/convolution/gpu/fused_kernels.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 128;
constexpr int kImages = 4;
static_assert(kDepthwiseLanes == fused::kDepthwiseChannels);

enum class Form {
  planar,  ///< There is no depth, and each channel of the result reads one of the source.
  general,
  channels_last,  ///< As `planar`. A thread has kDepthwiseLanes channels, which count as one element.
};

/// Each element of the result gathers its terms from a source.
struct Gather {
  Gather(const ConvolutionShape& shape, bool is_forward) : batch(static_cast<int>(shape.batch)) {
    const std::int64_t groups = shape.groups / (shape.channels_last ? kDepthwiseLanes : 1);
    const auto filters = static_cast<int>(shape.filters / shape.groups);
    readers = Divisor(is_forward ? filters : 1);
    sources = is_forward ? 1 : filters;
    channels = Divisor(groups * readers.value());
    image_size = static_cast<int>(channels.value() * volume(is_forward ? shape.output : shape.input));
    source_size = static_cast<int>(groups * sources * volume(is_forward ? shape.input : shape.output));
    threads = ceil_div(batch, kImages) * image_size;
    for (int i = 0; i < 3; ++i) axes[i] = GatherAxis(shape, is_forward, i);
  }

  Divisor channels;  ///< Of the result.
  Divisor readers;   ///< How many of those read one channel of the source.
  int sources;       ///< How many channels each of them reads.
  int batch;
  int image_size;
  int source_size;
  std::uint32_t threads;
  GatherAxis axes[3];
};

/// Writes a row of ones, a row of biases, and a row of weights for each tap.
template <class T>
__global__ void __launch_bounds__(kThreads)
    depthwise_table_kernel(Divisor channels, int taps, const T* weight, const T* bias, Compute<T>* table) {
  wait_for_earlier_kernels();
  const std::uint32_t place = blockIdx.x * kThreads + threadIdx.x;
  std::uint32_t row = place;
  const std::uint32_t channel = channels.peel(row);
  if (row >= taps + 2U) return;
  table[place] = row == 0          ? T(1.0F)
                 : row > 1         ? weight[channel * taps + row - 2]
                 : bias == nullptr ? T{}
                                   : bias[channel];
}

/// With the channels last, the weights are those of the table.
template <class T, Form Kind>
__global__ void __launch_bounds__(kThreads)
    depthwise_gather_kernel(const __grid_constant__ Gather plan, const T* __restrict__ source,
                            const void* __restrict__ weight, const T* __restrict__ bias, T* __restrict__ result) {
  constexpr bool kIsLast = Kind == Form::channels_last;
  constexpr int kLanes = kIsLast ? kDepthwiseLanes : 1;
  using Sum = Compute<T>;
  using Element = PacketWords<T, kLanes>;
  using Factor = PacketWords<std::conditional_t<kIsLast, Sum, T>, kLanes>;
  wait_for_earlier_kernels();
  const std::uint32_t thread = blockIdx.x * kThreads + threadIdx.x;
  if (thread >= plan.threads) return;
  std::uint32_t bunch = thread;
  std::uint32_t channel = kIsLast ? plan.channels.peel(bunch) : 0;
  int first_tap[3] = {};
  int first_place[3] = {};
#pragma unroll
  for (int i = 2; i >= (Kind == Form::general ? 0 : 1); --i) {
    const GatherAxis& axis = plan.axes[i];
    std::uint32_t place = axis.extent.peel(bunch) * axis.scale + axis.ahead;
    first_tap[i] = axis.phases.peel(place);
    first_place[i] = place - axis.behind;
  }
  if (!kIsLast) channel = plan.channels.peel(bunch);
  std::uint32_t group = channel;
  plan.readers.peel(group);
  const int pitch = kIsLast ? plan.channels.value() : 1;
  const int own = kIsLast ? channel : 0;
  const int images = plan.batch - bunch * kImages;
  // Past the batch's end, a thread repeats the last image.
  const Element* from[kImages];
#pragma unroll
  for (int n = 0; n < kImages; ++n)
    from[n] = reinterpret_cast<const Element*>(source) +
              ((bunch * kImages + smaller(n, images - 1)) * plan.source_size + own);

  const GatherAxis& depth = plan.axes[0];
  const GatherAxis& height = plan.axes[1];
  const GatherAxis& width = plan.axes[2];
  const auto is_inside = [](int place, const GatherAxis& axis) {
    return static_cast<unsigned>(place) < static_cast<unsigned>(axis.source_extent);
  };
  Sum sums[kImages][kLanes] = {};
  const auto add_plane = [&](int kernel_plane, int source_plane) {
#pragma unroll 1
    for (int i = first_tap[1], h = first_place[1]; i < height.kernel;
         i += height.phases.value(), h += height.step) {
      if (!is_inside(h, height)) continue;
      const Factor* taps =
          static_cast<const Factor*>(weight) + ((kernel_plane * height.kernel + i) * width.kernel * pitch + own);
      const int line = (source_plane * height.source_extent + h) * width.source_extent;
      // Three taps at a time, so that their loads overlap.
#pragma unroll 1
      for (int j = first_tap[2], w = first_place[2]; j < width.kernel;) {
        Factor factors[3];
        Element terms[3][kImages];
#pragma unroll
        for (int k = 0; k < 3; ++k, j += width.phases.value(), w += width.step) {
          const bool counts = j < width.kernel && is_inside(w, width);
          factors[k] = counts ? taps[j * pitch] : Factor{};
#pragma unroll
          for (int n = 0; n < kImages; ++n) terms[k][n] = counts ? from[n][(line + w) * pitch] : Element{};
        }
#pragma unroll
        for (int k = 0; k < 3; ++k) {
#pragma unroll
          for (int e = 0; e < kImages * kLanes; ++e)
            sums[e / kLanes][e % kLanes] += Sum(factors[k][e % kLanes]) * Sum(terms[k][e / kLanes][e % kLanes]);
        }
      }
    }
  };
  if constexpr (Kind == Form::general) {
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
    add_plane(kIsLast ? 0 : channel, kIsLast ? 0 : group);
  }
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    const Sum shift = bias == nullptr ? T{} : bias[channel * kLanes + lane];
#pragma unroll
    for (auto& of_image : sums) of_image[lane] += shift;
  }
  Element* const to = reinterpret_cast<Element*>(result) + (thread + bunch * (kImages - 1) * plan.image_size);
#pragma unroll
  for (int n = 0; n < kImages; ++n) {
    if (n < images) to[n * plan.image_size] = Element::rounded(sums[n]);
  }
}

std::optional<std::int64_t> workspace(ConvolutionPass pass, const ConvolutionShape& shape, DType dtype, Context) {
  if (!suits_depthwise_kernels(shape) || !GatherAxis::describes(pass, shape)) return std::nullopt;
  return shape.channels_last ? shape.filters * (volume(shape.kernel) + 2) * itemsize(widened(dtype)) : 0;
}

// No lambda, since nvcc 12.4 mixes up the template parameters of nested ones.
template <class T, Form Kind>
void launch_kernel(StreamHandle stream, const Gather& plan, const T* source, const void* weight, const T* bias,
                   T* result) {
  launch_early<depthwise_gather_kernel<T, Kind>>({ceil_div(plan.threads, kThreads), kThreads}, stream, plan, source,
                                                 weight, bias, result);
}

bool run(const KernelCall& call, ConvolutionPass pass, const ConvolutionShape& shape,
         const ConvolutionOperands& operands) {
  const bool is_forward = pass == ConvolutionPass::forward;
  const ArrayView& source = *(is_forward ? operands.x : operands.y);
  const ArrayView& result = *(is_forward ? operands.y : operands.x);
  const DType dtype = source.dtype();
  if (shape.channels_last && !(starts_at_lanes({address(source), address(result)}, dtype) &&
                               starts_at_lanes({call.workspace().data()}, widened(dtype))))
    return false;
  visit_domain<Domain::real>(dtype, [&]<class T>(T) {
    const T* const bias = operands.bias == nullptr ? nullptr : operands.bias->data<T>();
    const void* weight = address(*operands.weight);
    if (shape.channels_last) {
      auto* const table = reinterpret_cast<Compute<T>*>(call.workspace().data());
      const auto taps = static_cast<int>(volume(shape.kernel));
      launch_early<depthwise_table_kernel<T>>(
          {static_cast<unsigned>(ceil_div(shape.filters * (taps + 2), kThreads)), kThreads}, call.stream(),
          Divisor(shape.filters), taps, static_cast<const T*>(weight), bias, table);
      weight = table + 2 * shape.filters;
      // The kernel for inference loads a pixel once for several results.
      if constexpr (!std::is_same_v<T, double>) {
        if (is_forward && fused::has_kernels()) {
          return fused::depthwise({call.context().device_id(),
                                   call.stream(),
                                   dtype,
                                   shape,
                                   fused::Images(source),
                                   weight,
                                   {table, table + shape.filters, nullptr, -INFINITY, INFINITY},
                                   {},
                                   fused::Images(result)});
        }
      }
    }
    const Gather plan(shape, is_forward);
    const bool is_general = shape.spatial_axes == 3 || plan.sources > 1;
    const auto launch_as = shape.channels_last ? launch_kernel<T, Form::channels_last>
                           : is_general        ? launch_kernel<T, Form::general>
                                               : launch_kernel<T, Form::planar>;
    launch_as(call.stream(), plan, reinterpret_cast<const T*>(address(source)), weight, bias,
              reinterpret_cast<T*>(address(result)));
  });
  return true;
}

}  // namespace

const ConvolutionBackend& depthwise_gather_on_gpu() {
  static constexpr ConvolutionBackend kBackend{workspace, run, true};
  return kBackend;
}

}  // namespace ndrt::detail
