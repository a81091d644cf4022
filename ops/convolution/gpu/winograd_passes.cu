// The three passes by Winograd's method. Kernels turn the operands into 36 planes each, one batched GEMM multiplies
// those, and a kernel turns the products back. A thread has one patch of one channel, or one 3x3 kernel.

#include <ndrt/runtime/launch.cuh>

#include "ops/convolution/direct_gpu.h"
#include "ops/convolution/gpu/limits.h"
#include "ops/convolution/winograd_passes.h"
#include "ops/convolution/winograd_transforms.h"
#include "ops/engine/gemm/gemm.h"
#include "ops/engine/workspace.h"

namespace ndrt::detail::winograd {
namespace {

constexpr int kThreads = 128;

struct Scalar {
  float values;
};

/// Dense images, and the planes of a run of their patches: (parts, 36, channels, patches of a part).
struct Patches {
  /// Where this thread's patch lies. Its channel is blockIdx.y, and its part blockIdx.z.
  struct Place {
    bool exists;  ///< Otherwise it fills up the planes.
    int top;
    int left;
    float* image;
    float* first_plane;
  };

  __device__ Place place(unsigned index) const {
    unsigned image = first + blockIdx.z * of_part + index;
    const bool exists = image < end;
    const int left = 4 * across.peel(image);
    const int top = 4 * down.peel(image);
    return {exists, top - pad_top, left - pad_left,
            images + (exists ? (image * gridDim.y + blockIdx.y) * (height * width) : 0),
            planes + (blockIdx.z * kPlanes * gridDim.y + blockIdx.y) * of_part + index};
  }
  __device__ unsigned plane_size() const { return gridDim.y * of_part; }

  float* images;
  float* planes;
  Divisor across;
  Divisor down;
  unsigned first;
  unsigned end;
  unsigned of_part;
  int height;
  int width;
  int pad_top;
  int pad_left;
};

/// With a side of 6 the images are the source, and with 4 the gradient of the result.
template <int Side>
__global__ void __launch_bounds__(kThreads) winograd_patches_kernel(const __grid_constant__ Patches patches) {
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= patches.of_part) return;
  const Patches::Place at = patches.place(index);
  const auto load = [&](Scalar& pixel, int i, int j) {
    const bool is_inside = at.exists && static_cast<unsigned>(at.top + i) < static_cast<unsigned>(patches.height) &&
                           static_cast<unsigned>(at.left + j) < static_cast<unsigned>(patches.width);
    pixel.values = is_inside ? __ldg(at.image + (at.top + i) * patches.width + at.left + j) : 0;
  };
  const auto store = [&](int i, const Scalar(&row)[kSide]) {
#pragma unroll
    for (int j = 0; j < kSide; ++j) at.first_plane[(i * kSide + j) * patches.plane_size()] = row[j].values;
  };
  if constexpr (Side == kSide) {
    transform_square<Scalar, Side, kSide, transform_inputs<Scalar>>(load, store);
  } else {
    transform_square<Scalar, Side, kSide, spread_to_products<Scalar>>(load, store);
  }
}

__global__ void __launch_bounds__(kThreads)
    winograd_results_kernel(const __grid_constant__ Patches patches, const float* bias, bool has_aligned_rows) {
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  const Patches::Place at = patches.place(index);
  if (index >= patches.of_part || !at.exists) return;
  const float added = bias == nullptr ? 0 : bias[blockIdx.y];
  transform_square<Scalar, kSide, 4, transform_products<Scalar>>(
      [&](Scalar& product, int i, int j) {
        product.values = at.first_plane[(i * kSide + j) * patches.plane_size()];
      },
      [&](int i, const Scalar(&row)[4]) {
        if (at.top + i >= patches.height) return;
        float* const to = at.image + (at.top + i) * patches.width + at.left;
        if (has_aligned_rows) {
          *reinterpret_cast<float4*>(to) = {row[0].values + added, row[1].values + added, row[2].values + added,
                                            row[3].values + added};
          return;
        }
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          if (at.left + j < patches.width) to[j] = row[j].values + added;
        }
      });
}

/// The planes are (36, count).
__global__ void __launch_bounds__(kThreads)
    winograd_weights_kernel(const float* weights, float* planes, unsigned count, bool is_turned) {
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= count) return;
  transform_square<Scalar, 3, kSide, transform_taps<Scalar>>(
      [&](Scalar& tap, int i, int j) { tap.values = weights[9 * index + (is_turned ? 8 - 3 * i - j : 3 * i + j)]; },
      [&](int i, const Scalar(&row)[kSide]) {
#pragma unroll
        for (int j = 0; j < kSide; ++j) planes[(i * kSide + j) * count + index] = row[j].values;
      });
}

__global__ void __launch_bounds__(kThreads)
    winograd_taps_kernel(const float* planes, float* weights, unsigned count, bool adds) {
  // Through shared memory, so that neighbouring threads write neighbouring taps.
  __shared__ float taps[9 * kThreads];
  const unsigned first = blockIdx.x * kThreads;
  const unsigned index = smaller(first + threadIdx.x, count - 1);
  transform_square<Scalar, kSide, 3, collect_taps<Scalar>>(
      [&](Scalar& sum, int i, int j) { sum.values = planes[(i * kSide + j) * count + index]; },
      [&](int i, const Scalar(&row)[3]) {
#pragma unroll
        for (int j = 0; j < 3; ++j) taps[9 * threadIdx.x + 3 * i + j] = row[j].values;
      });
  __syncthreads();
#pragma unroll
  for (unsigned k = 0; k < 9; ++k) {
    const unsigned own = k * kThreads + threadIdx.x;
    if (9 * first + own < 9 * count) weights[9 * first + own] = taps[own] + (adds ? weights[9 * first + own] : 0);
  }
}

/// Patches are taken in *runs*, which bounds the workspace.
struct Plan {
  Plan(ConvolutionPass pass, const ConvolutionShape& shape)
      : sizes(pass, shape),
        patches(shape.batch * sizes.patches_of_image()),
        kernels(shape.channels * shape.filters) {
    constexpr std::int64_t kRunFloats = 64 << 20;
    const std::int64_t most = larger<std::int64_t>(kRunFloats / (kPlanes * (shape.channels + shape.filters)), 256);
    const std::int64_t run = ceil_div(patches, ceil_div(patches, most));
    if (pass == ConvolutionPass::weight) {
      // The sums over the patches are split until the GEMM has about two tiles for each multiprocessor.
      const std::int64_t tiles = kPlanes * ceil_div(shape.channels, 128) * ceil_div(shape.filters, 128);
      parts = larger<std::int64_t>(smaller<std::int64_t>(2 * kPlannedMultiprocessors / tiles, run / 256), 1);
    }
    of_part = round_up(ceil_div(run, parts), 8);
  }

  Correlation sizes;
  std::int64_t patches;
  std::int64_t kernels;
  std::int64_t parts = 1;
  std::int64_t of_part;  ///< The patches of one part of a run.
};

struct Planes {
  /// cuBLAS's float32 kernels ask for none.
  static constexpr std::size_t kForCublas = 1 << 20;

  Planes(Workspace& workspace, const Plan& plan)
      : for_cublas(workspace.take<std::byte>(kForCublas)),
        source(workspace.take<float>(plan.parts, kPlanes, plan.sizes.channels, plan.of_part)),
        result(workspace.take<float>(plan.parts, kPlanes, plan.sizes.filters, plan.of_part)),
        weight(workspace.take<float>(kPlanes, plan.kernels)),
        weight_parts(plan.parts > 1 ? workspace.take<float>(plan.parts, kPlanes, plan.kernels) : weight) {}

  std::byte* for_cublas;
  float* source;
  float* result;
  float* weight;
  float* weight_parts;
};

std::optional<std::int64_t> workspace(ConvolutionPass pass, const ConvolutionShape& shape, DType dtype, Context) {
  constexpr std::int64_t kMostChannels = 4096;  // The planes then have 32-bit offsets.
  if (shape.channels_last || !pays(pass, shape, dtype, 32) || !fits_32_bits(shape) ||
      larger(shape.channels, shape.filters) > kMostChannels)
    return std::nullopt;
  const Plan plan(pass, shape);
  // Less work is done sooner by one launch than by four.
  if (plan.patches * plan.kernels < 1 << 22) return std::nullopt;
  return Workspace::bytes_for<Planes>(plan);
}

Matrices matrices(float* data, std::int64_t rows, std::int64_t columns) {
  return {data, rows, columns, columns, 1, rows * columns};
}

bool run(const KernelCall& call, ConvolutionPass pass, const ConvolutionShape& shape,
         const ConvolutionOperands& operands) {
  const Plan plan(pass, shape);
  const Correlation& sizes = plan.sizes;
  Workspace workspace(call.workspace());
  const Planes planes(workspace, plan);
  const auto narrow = [](std::int64_t value) { return static_cast<unsigned>(value); };
  const auto patches_of = [&](const ArrayView& images, float* own, const Correlation::Pair& pad) {
    return Patches{.images = images.data<float>(),
                   .planes = own,
                   .across = Divisor(narrow(sizes.grid[1])),
                   .down = Divisor(narrow(sizes.grid[0])),
                   .end = narrow(plan.patches),
                   .of_part = narrow(plan.of_part),
                   .height = static_cast<int>(images.shape()[2]),
                   .width = static_cast<int>(images.shape()[3]),
                   .pad_top = static_cast<int>(pad[0]),
                   .pad_left = static_cast<int>(pad[1])};
  };
  Patches source = patches_of(*(sizes.is_turned ? operands.y : operands.x), planes.source, sizes.pad);
  Patches result = patches_of(*(sizes.is_turned ? operands.x : operands.y), planes.result, {0, 0});
  const auto over_patches = [&](std::int64_t channels) {
    return LaunchShape{dim3(narrow(ceil_div(plan.of_part, kThreads)), narrow(channels), narrow(plan.parts)),
                       kThreads};
  };
  const LaunchShape over_kernels{narrow(ceil_div(plan.kernels, kThreads)), kThreads};
  const auto multiply = [&](const Matrices& c, const Matrices& a, const Matrices& b) {
    gemm_on_gpu(call, {DType::float32, plan.parts * kPlanes, c, a, b}, {planes.for_cublas, Planes::kForCublas});
  };
  const Matrices of_source = matrices(planes.source, sizes.channels, plan.of_part);
  const Matrices of_result = matrices(planes.result, sizes.filters, plan.of_part);
  const Matrices of_weight = matrices(planes.weight_parts, shape.filters, shape.channels);
  float* const weight = operands.weight->data<float>();
  const StreamHandle stream = call.stream();

  if (pass != ConvolutionPass::weight)
    launch(winograd_weights_kernel, over_kernels, stream, weight, planes.weight, narrow(plan.kernels),
           sizes.is_turned);
  for (std::int64_t first = 0; first < plan.patches; first += plan.parts * plan.of_part) {
    source.first = result.first = narrow(first);
    launch(winograd_patches_kernel<kSide>, over_patches(sizes.channels), stream, source);
    if (pass == ConvolutionPass::weight) {
      launch(winograd_patches_kernel<4>, over_patches(sizes.filters), stream, result);
      multiply(of_weight, of_result, of_source.transposed());
      if (plan.parts > 1) {
        add_parts_on_gpu(stream, planes.weight_parts, static_cast<int>(plan.parts),
                         {planes.weight, DType::float32, {kPlanes * plan.kernels}});
      }
      launch(winograd_taps_kernel, over_kernels, stream, planes.weight, weight, narrow(plan.kernels), first > 0);
    } else {
      multiply(of_result, sizes.is_turned ? of_weight.transposed() : of_weight, of_source);
      launch(winograd_results_kernel, over_patches(sizes.filters), stream, result,
             operands.bias == nullptr ? nullptr : operands.bias->data<float>(),
             result.width % 4 == 0 && starts_at_lanes({result.images}, DType::float32));
    }
  }
  return true;
}

}  // namespace
}  // namespace ndrt::detail::winograd

const ndrt::detail::ConvolutionBackend& ndrt::detail::winograd_on_gpu() {
  static constexpr ConvolutionBackend kBackend{winograd::workspace, winograd::run};
  return kBackend;
}
