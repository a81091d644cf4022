// One filter on each channel. A thread takes a few channels of a few outputs that are neighbours in a row.

#include "ops/convolution/gpu/finish.cuh"

namespace ndrt::detail::fused {
namespace {

constexpr int kThreads = 128;
constexpr int kOutputs = 4;
constexpr int kWidth = kDepthwiseChannels;

struct Axis {
  int input;
  int kernel;
  int stride;
  int dilate;
  int pad;
  int step;  ///< The input's stride.
};

struct Arguments {
  Images x;
  Images residual;
  Images out;
  const float* weights;
  Finish finish;
  Axis down;
  Axis across;
  Divisor packets;
  Divisor runs;  ///< Of kOutputs, in a row.
  Divisor rows;
  unsigned count;
  int channels;
  int columns;
};

/// With a `Size`, the kernel is a square of that size without dilation, and moves across by `Stride`. Each input is
/// then loaded once for all the outputs that use it, and all loads are in flight together.
template <class T, int Size, int Stride>
__global__ void __launch_bounds__(kThreads) fused_depthwise_kernel(const __grid_constant__ Arguments arguments) {
  using Words = PacketWords<T, kWidth>;
  const Axis& down = arguments.down;
  const Axis& across = arguments.across;
  unsigned image = blockIdx.x * kThreads + threadIdx.x;
  const bool is_inside = image < arguments.count;
  const int channel = arguments.packets.peel(image) * kWidth;
  const int column = arguments.runs.peel(image) * kOutputs;
  const int row = arguments.rows.peel(image);
  const int top = row * down.stride - down.pad;
  const int left = column * across.stride - across.pad;
  const T* const x = static_cast<const T*>(arguments.x.data) + image * arguments.x.strides[0] + channel;
  const auto input_at = [&](int y, int at) {
    const bool is_real = static_cast<unsigned>(y) < static_cast<unsigned>(down.input) &&
                         static_cast<unsigned>(at) < static_cast<unsigned>(across.input);
    return is_real ? Words::at(x + (y * down.step + at * across.step)) : Words{};
  };
  follow_earlier_kernel();
  if (!is_inside) return;

  float sums[kOutputs][kWidth] = {};
  const auto add_position = [&](int position, const auto& input_for) {
    float weights[kWidth];
    load_floats(weights, arguments.weights + position * arguments.channels + channel);
#pragma unroll
    for (int i = 0; i < kOutputs; ++i) {
      const Words input = input_for(i);
#pragma unroll
      for (int j = 0; j < kWidth; ++j) sums[i][j] += static_cast<float>(input[j]) * weights[j];
    }
  };
  if constexpr (Size > 0) {
    constexpr int kSpan = (kOutputs - 1) * Stride + Size;
    Words inputs[Size][kSpan];
#pragma unroll
    for (int i = 0; i < Size * kSpan; ++i)
      inputs[i / kSpan][i % kSpan] = input_at(top + i / kSpan, left + i % kSpan);
#pragma unroll
    for (int k = 0; k < Size * Size; ++k)
      add_position(k, [&](int i) { return inputs[k / Size][i * Stride + k % Size]; });
  } else {
    for (int y = 0; y < down.kernel; ++y) {
      for (int k = 0; k < across.kernel; ++k) {
        add_position(y * across.kernel + k, [&](int i) {
          return input_at(top + y * down.dilate, left + i * across.stride + k * across.dilate);
        });
      }
    }
  }
  const auto place_in = [&](const Images& images) {
    return static_cast<T*>(images.data) + image * images.strides[0] + row * images.strides[3] +
           column * images.strides[4] + channel;
  };
  write_results<T>(sums, arguments.finish, channel,
                   {place_in(arguments.out), arguments.out.strides[4],
                    arguments.residual.data == nullptr ? nullptr : place_in(arguments.residual),
                    arguments.residual.strides[4], arguments.columns - column});
}

}  // namespace

void depthwise(const Call& call) {
  const ConvolutionShape& shape = call.shape;
  const auto narrow = [](std::int64_t value) { return static_cast<int>(value); };
  const auto axis = [&](int i) {
    return Axis{narrow(shape.input[i]),  narrow(shape.kernel[i]), narrow(shape.stride[i]),
                narrow(shape.dilate[i]), narrow(shape.pad[i]),    narrow(call.x.strides[2 + i])};
  };
  const std::int64_t packets = shape.channels / kWidth;
  const std::int64_t runs = ceil_div(shape.output[2], kOutputs);
  const Arguments arguments{.x = call.x,
                            .residual = call.residual,
                            .out = call.out,
                            .weights = static_cast<const float*>(call.weights),
                            .finish = call.finish,
                            .down = axis(1),
                            .across = axis(2),
                            .packets = divisor(packets),
                            .runs = divisor(runs),
                            .rows = divisor(shape.output[1]),
                            .count = static_cast<unsigned>(shape.batch * shape.output[1] * runs * packets),
                            .channels = narrow(shape.channels),
                            .columns = narrow(shape.output[2])};
  const LaunchShape grid{ceil_div(arguments.count, kThreads), kThreads};
  const bool is_three = shape.kernel[1] == 3 && shape.kernel[2] == 3 && shape.dilate[1] * shape.dilate[2] == 1;
  visit_fused(call.dtype, [&]<class T>(T) {
    if (is_three && shape.stride[2] == 1)
      return launch_following<fused_depthwise_kernel<T, 3, 1>>(grid, call.stream, arguments);
    if (is_three && shape.stride[2] == 2)
      return launch_following<fused_depthwise_kernel<T, 3, 2>>(grid, call.stream, arguments);
    launch_following<fused_depthwise_kernel<T, 0, 0>>(grid, call.stream, arguments);
  });
}

}  // namespace ndrt::detail::fused
