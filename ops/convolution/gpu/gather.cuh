#pragma once

// How an implicit GEMM finds the input that an output position and a kernel position meet at, and copies it to
// shared memory.

#include <ndrt/runtime/detail/gpu_plan.h>
#include <ndrt/runtime/detail/packet.cuh>

#include <atomic>

#include "ops/convolution/gpu/limits.h"
#include "ops/convolution/gpu/sliding_axis.h"
#include "runtime/internal/cuda/faults.h"

namespace ndrt::detail {

inline Divisor divisor(std::int64_t value) { return Divisor(static_cast<std::uint32_t>(value)); }

/// An output position or a kernel position, as seen in the input. The offsets of the two, which wrap around, add up
/// to that of the input they meet at. That is padding if their masks meet.
struct alignas(8) Source {
  unsigned offset;
  unsigned mask;

  __device__ bool is_real_with(const Source& other) const { return (mask & other.mask) == 0; }
};

class Window {
 public:
  /// Every output position has this bit. A kernel position that has it meets only padding.
  static constexpr unsigned kNowhere = 1U << kMostKernelExtents;

  Window() = default;
  /// `steps` are the input's strides, in any unit: that of the batch, then those of the three spatial axes.
  Window(const ConvolutionShape& shape, const std::array<std::int64_t, 4>& steps)
      : image_step_(static_cast<unsigned>(steps[0])),
        positions_(static_cast<unsigned>(shape.batch * shape.output[0] * shape.output[1] * shape.output[2])) {
    const auto narrow = [](std::int64_t value) { return static_cast<int>(value); };
    for (int i = 0, first_bit = 0; i < 3; first_bit += narrow(shape.kernel[i++]))
      axes_[i] = {SlidingAxis::of(shape, i), narrow(steps[1 + i]), first_bit};
  }

  /// `position` counts those of all images. The mask has the kernel positions that fall outside the input.
  __device__ Source of_output(unsigned position) const {
    if (position >= positions_) return {0, ~0U};
    Source source{0, kNowhere};
#pragma unroll
    for (int i = 2; i >= 0; --i) {
      const Axis& axis = axes_[i];
      const int start = static_cast<int>(axis.output.peel(position)) * axis.stride - axis.pad;
      source.offset += static_cast<unsigned>(start) * axis.step;
#pragma unroll 1
      for (int k = 0; k < static_cast<int>(axis.kernel.value()); ++k) {
        if (static_cast<unsigned>(start + k * axis.dilate) >= static_cast<unsigned>(axis.input))
          source.mask |= 1U << (axis.first_bit + k);
      }
    }
    source.offset += position * image_step_;
    return source;
  }

  /// Divides `index` by the size of the kernel. The remainder is the kernel position.
  __device__ Source peel_kernel(unsigned& index) const {
    Source source{0, 0};
#pragma unroll
    for (int i = 2; i >= 0; --i) {
      const Axis& axis = axes_[i];
      const unsigned k = axis.kernel.peel(index);
      source.offset += k * axis.dilate * axis.step;
      source.mask |= 1U << (axis.first_bit + k);
    }
    return source;
  }

 private:
  struct Axis : SlidingAxis {
    int step;
    int first_bit;  ///< Of its kernel positions, in a mask.
  };

  Axis axes_[3];
  unsigned image_step_;
  unsigned positions_;
};

/// As start_staging, for 4 bytes or 16. Unless `is_real`, it reads nothing and writes zeros.
template <class T>
__device__ void start_staging_or_zeros(T* shared, const T* global, bool is_real) {
#if __CUDA_ARCH__ >= 800
  const auto to = static_cast<unsigned>(__cvta_generic_to_shared(shared));
  if constexpr (sizeof(T) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(global), "r"(is_real ? 16 : 0)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to), "l"(global), "r"(is_real ? 4 : 0)
                 : "memory");
  }
#else
  *shared = is_real ? *global : T{};
#endif
}

/// Lets `Kernel` have more shared memory than the default, on the current GPU.
template <auto Kernel>
void allow_shared_bytes(int device, int bytes) {
  static std::atomic<bool> is_allowed[cuda::kMaxDevices];
  if (is_allowed[device]) return;
  cuda::check(cudaFuncSetAttribute(Kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
              "preparing a convolution");
  is_allowed[device] = true;
}

}  // namespace ndrt::detail
