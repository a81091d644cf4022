#include <ndrt/runtime/launch.cuh>

#include "ops/convolution/unfolding.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {
namespace {

using Axis = Unfolding::Axis;

constexpr int kThreads = 256;

LaunchShape grid_for(std::int64_t items) {
  return {static_cast<unsigned>(smaller<std::int64_t>(ceil_div(items, kThreads), 1 << 20)), kThreads};
}

/// Leaves the quotient in `number`, and returns the remainder.
__device__ std::int64_t peel(std::int64_t& number, std::int64_t divisor) {
  const std::int64_t before = number;
  if (divisor != 1) number /= divisor;
  return before - number * divisor;
}

/// A thread copies one channel of one patch.
template <class T>
__global__ void __launch_bounds__(kThreads)
    unfold_kernel(const __grid_constant__ Unfolding box, Compute<T>* matrix) {
  const auto& [batch, depth, height, width] = box.axes;
  const std::int64_t columns = box.columns();
  for (std::int64_t i = std::int64_t{blockIdx.x} * kThreads + threadIdx.x; i < box.channels * columns;
       i += std::int64_t{gridDim.x} * kThreads) {
    std::int64_t rest = i;
    const std::int64_t left = width.origin + peel(rest, width.positions) * width.stride;
    const std::int64_t top = height.origin + peel(rest, height.positions) * height.stride;
    const std::int64_t front = depth.origin + peel(rest, depth.positions) * depth.stride;
    const std::int64_t n = peel(rest, batch.positions);
    const T* image = static_cast<const T*>(box.images) + n * batch.image_stride + rest * box.channel_stride;
    Compute<T>* entry = matrix + i + rest * (box.taps() - 1) * columns;
#pragma unroll 1
    for (std::int64_t d = front; d < front + depth.kernel * depth.dilate; d += depth.dilate) {
#pragma unroll 1
      for (std::int64_t h = top; h < top + height.kernel * height.dilate; h += height.dilate) {
        const bool has_line = d >= 0 && d < depth.extent && h >= 0 && h < height.extent;
        const std::int64_t line = d * depth.image_stride + h * height.image_stride;
#pragma unroll 1
        for (std::int64_t w = left; w < left + width.kernel * width.dilate; w += width.dilate, entry += columns) {
          const bool is_inside = has_line && w >= 0 && w < width.extent;
          *entry = is_inside ? static_cast<Compute<T>>(image[line + w * width.image_stride]) : Compute<T>{0};
        }
      }
    }
  }
}

/// Calls `visit(tap, position)` for each patch of the box that covers `place`.
template <class Visit>
__device__ void for_each_cover(const Axis& axis, std::int64_t place, const Visit& visit) {
  std::int64_t last = place - axis.origin;
  if (last < 0) return;
  std::int64_t distance = peel(last, axis.stride);
  if (last >= axis.positions) {
    distance += (last - axis.positions + 1) * axis.stride;
    last = axis.positions - 1;
  }
#pragma unroll 1
  for (; last >= 0 && distance <= (axis.kernel - 1) * axis.dilate; --last, distance += axis.stride) {
    std::int64_t tap = distance;
    if (peel(tap, axis.dilate) == 0) visit(tap, last);
  }
}

/// A thread gathers the terms of one pixel, so that their order is fixed.
template <class T>
__global__ void __launch_bounds__(kThreads)
    fold_kernel(const __grid_constant__ Unfolding box, const Compute<T>* matrix, FoldStart start,
                std::int64_t pixels) {
  const Axis* axes = box.axes;
  const std::int64_t columns = box.columns();
  for (std::int64_t i = std::int64_t{blockIdx.x} * kThreads + threadIdx.x; i < pixels;
       i += std::int64_t{gridDim.x} * kThreads) {
    std::int64_t channel = i;
    std::int64_t place[kPatchAxes];
    T* pixel = static_cast<T*>(box.images);
#pragma unroll
    for (int axis = kPatchAxes - 1; axis >= 0; --axis) {
      place[axis] = peel(channel, axes[axis].extent);
      pixel += place[axis] * axes[axis].image_stride;
    }
    pixel += channel * box.channel_stride;
    Compute<T> sum = start.keeps_images ? static_cast<Compute<T>>(*pixel) : Compute<T>{0};
    if (start.bias != nullptr) sum += static_cast<const T*>(start.bias)[channel];
    if (matrix != nullptr) {
      for_each_cover(axes[1], place[1], [&](std::int64_t tap_d, std::int64_t d) {
        for_each_cover(axes[2], place[2], [&](std::int64_t tap_h, std::int64_t h) {
          const std::int64_t row = ((channel * axes[1].kernel + tap_d) * axes[2].kernel + tap_h) * axes[3].kernel;
          const std::int64_t column =
              ((place[0] * axes[1].positions + d) * axes[2].positions + h) * axes[3].positions;
          for_each_cover(axes[3], place[3], [&](std::int64_t tap_w, std::int64_t w) {
            sum += matrix[(row + tap_w) * columns + column + w];
          });
        });
      });
    }
    *pixel = static_cast<T>(sum);
  }
}

}  // namespace

void unfold_on_gpu(StreamHandle stream, const Unfolding& box, void* matrix) {
  visit_domain<Domain::real>(box.dtype, [&]<class T>(T) {
    launch(unfold_kernel<T>, grid_for(box.channels * box.columns()), stream, box, static_cast<Compute<T>*>(matrix));
  });
}

void fold_on_gpu(StreamHandle stream, const Unfolding& box, const void* matrix, FoldStart start) {
  std::int64_t pixels = box.channels;
  for (const Axis& axis : box.axes) pixels *= axis.extent;
  visit_domain<Domain::real>(box.dtype, [&]<class T>(T) {
    launch(fold_kernel<T>, grid_for(pixels), stream, box, static_cast<const Compute<T>*>(matrix), start, pixels);
  });
}

}  // namespace ndrt::detail
