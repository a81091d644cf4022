// The forward and the data pass in float32, as products with patches that are never stored. A strided data pass is
// a dense convolution for each phase, which is a position's remainders by the strides. cuDNN's fast kernels for
// that add with atomics.

#include <ndrt/runtime/detail/packet.cuh>
#include <ndrt/runtime/launch.cuh>

#include "ops/convolution/direct_gpu.h"
#include "ops/convolution/gpu/limits.h"

namespace ndrt::detail {
namespace {

constexpr int kWarp = 32;
constexpr int kThreads = 128;
constexpr int kWarps = kThreads / kWarp;
constexpr int kPixels = 4;         // Of a thread.
constexpr int kAtOnce = 4;         // Terms whose loads overlap.
constexpr int kChunk = 32;         // Terms that are staged together.
constexpr int kMostChannels = 16;  // Of a thread.

struct alignas(16) Tap {
  std::int64_t bytes;  ///< From a patch's corner.
  std::uint32_t bits;
  std::uint32_t unused;
};

/// A warp has a band of a group's channels, at some positions of one phase. A term is a tap of a source channel.
struct Tiling {
  struct Axis : GatherAxis {
    Divisor positions;  ///< Of a phase. The last may lie past the end.
    TapBits bits;
  };

  Tiling(const ConvolutionShape& shape, bool is_forward)
      : channels(static_cast<int>((is_forward ? shape.filters : shape.channels) / shape.groups)),
        sources(static_cast<int>((is_forward ? shape.channels : shape.filters) / shape.groups)),
        groups(shape.groups),
        plane(static_cast<int>(volume(is_forward ? shape.output : shape.input))),
        source_plane(static_cast<int>(volume(is_forward ? shape.input : shape.output))),
        channel_stride(static_cast<int>(volume(shape.kernel) * (is_forward ? sources : 1))),
        source_stride(static_cast<int>(volume(shape.kernel) * (is_forward ? 1 : channels))),
        group_stride(static_cast<int>(volume(shape.kernel) * channels * sources)),
        positions(shape.batch),
        result_size(static_cast<int>(shape.batch * shape.groups * channels * plane)) {
    int all_taps = 1;
    std::uint32_t all_phases = 1;
    for (int i = 0; i < 3; ++i) {
      const GatherAxis axis(shape, is_forward, i);
      const int taps = ceil_div(axis.kernel, axis.phases.value());
      axes[i] = {axis,
                 Divisor(ceil_div(axis.extent.value(), axis.phases.value())),
                 {bits, is_forward && shape.pad[i] == 0 ? 0 : taps}};
      bits += axes[i].bits.count;
      all_phases *= axis.phases.value();
      positions *= axes[i].positions.value();
      all_taps *= taps;
    }
    phases = Divisor(all_phases);
    // Narrower threads, or sums that are cut into parts, keep more multiprocessors busy. The costs are
    // microseconds.
    double least = 1e300;
    for (const int width : {kMostChannels, 8, 4}) {
      const std::int64_t warps = std::int64_t{ceil_div(channels, width)} * ceil_div(positions, kPixels * kWarp) *
                                 all_phases * shape.groups;
      for (int count = 1;
           count <= smaller(sources, 16) && (count == 1 || std::int64_t{count} * result_size <= 1 << 24);
           count *= 2) {
        const int share = ceil_div(sources, count);
        const auto blocks = static_cast<double>(ceil_div(warps * count, kPlannedMultiprocessors * kWarps));
        const double cost = (blocks + 1) * share * all_taps * (width + 5) * 0.0038 +
                            (count > 1 ? 5 + 4e-6 * (count + 2) * result_size : 0);
        if (cost >= least) continue;
        least = cost;
        thread_channels = width;
        part_sources = share;
      }
    }
    parts = Divisor(ceil_div(sources, part_sources));
    most_terms = round_up(part_sources * all_taps, kAtOnce);
    bands = Divisor(ceil_div(channels, thread_channels));
    warps_across = bands.value() % 4 == 0 ? 4 : bands.value() % 2 == 0 ? 2 : 1;
  }

  /// A packed term has the Tap of the term kAtOnce later, and then its own weights for the band. The list is a
  /// ring.
  NDRT_INLINE int term_floats() const { return 4 + thread_channels; }
  NDRT_INLINE std::int64_t lists() const {
    return std::int64_t{bands.value()} * phases.value() * groups.value() * parts.value();
  }
  std::int64_t packed_floats() const { return lists() * most_terms * term_floats(); }
  std::int64_t blocks() const {
    return lists() / warps_across * ceil_div(positions, kPixels * kThreads / warps_across);
  }

  int channels;  ///< Of a group, as are the sources.
  int sources;
  Divisor groups;
  int plane;
  int source_plane;
  // In the weight.
  int channel_stride;
  int source_stride;
  int group_stride;
  std::uint32_t positions;  ///< Of one phase of all images.
  int result_size;
  int part_sources = 0;
  int most_terms;  ///< Of a part.
  int bits = 0;
  int thread_channels = kMostChannels;
  int warps_across;  ///< How many bands a block has. They share its pixels in the cache.
  Divisor bands;
  Divisor phases;
  Divisor parts;
  Axis axes[3];
};

/// Warps with the same band, phase, group and part share a list of terms.
struct List {
  /// Leaves the rest of `block`.
  __device__ List(const Tiling& plan, std::uint32_t& block) {
    first_channel = plan.bands.peel(block) * plan.thread_channels;
    std::uint32_t phase = plan.phases.peel(block);
    group = plan.groups.peel(block);
    part = plan.parts.peel(block);
    terms = smaller(plan.part_sources, plan.sources - part * plan.part_sources);
#pragma unroll
    for (int i = 2; i >= 0; --i) {
      const Tiling::Axis& axis = plan.axes[i];
      first_position[i] = axis.phases.peel(phase);
      std::uint32_t place = first_position[i] + axis.ahead;
      first_tap[i] = axis.phases.peel(place);
      first_place[i] = place - axis.behind;
      std::uint32_t count = axis.kernel + axis.phases.value() - 1 - first_tap[i];
      axis.phases.peel(count);
      taps[i] = count;
      terms *= taps[i];
    }
  }

  int first_channel;
  int group;
  int part;
  int terms;
  int first_position[3];
  int first_tap[3];
  int first_place[3];
  int taps[3];
};

/// A thread writes four floats of a term. Lists are filled up with terms that count for nothing.
__global__ void __launch_bounds__(kThreads)
    pack_terms_kernel(const __grid_constant__ Tiling plan, std::uint32_t count, const float* weight,
                      float4* packed) {
  std::uint32_t rest = blockIdx.x * kThreads + threadIdx.x;
  if (rest >= count) return;
  // The phases are neighbours in the weight.
  const std::uint32_t phase = plan.phases.peel(rest);
  const std::uint32_t fours = plan.term_floats() / 4;
  const std::uint32_t four = rest % fours;
  const std::uint32_t term = rest / fours % plan.most_terms;
  rest = rest / fours / plan.most_terms;
  const std::uint32_t band = plan.bands.peel(rest);
  rest = (rest * plan.phases.value() + phase) * plan.bands.value() + band;
  packed += (rest * plan.most_terms + term) * fours + four;
  const List list(plan, rest);
  int source = (term + (four == 0 ? kAtOnce : 0)) % plan.most_terms;
  const bool exists = source < list.terms;
  int offset = 0;
  int tap_place = 0;
  std::uint32_t bits = exists ? TapBits::kNoPosition : TapBits::kNoTerm;
  int pitch = 1;
  int tap_pitch = 1;
#pragma unroll
  for (int i = 2; i >= 0 && exists; --i) {
    const Tiling::Axis& axis = plan.axes[i];
    const int tap = source % list.taps[i];
    source /= list.taps[i];
    offset += tap * axis.step * pitch;
    tap_place += (list.first_tap[i] + tap * axis.phases.value()) * tap_pitch;
    bits |= axis.bits.of_tap(tap);
    pitch *= axis.source_extent;
    tap_pitch *= axis.kernel;
  }
  source += list.part * plan.part_sources;
  const int first = list.first_channel + four * 4 - 4;
  const auto weight_of = [&](int channel) {
    if (!exists || channel >= plan.channels) return 0.0F;
    return weight[list.group * plan.group_stride + channel * plan.channel_stride + source * plan.source_stride +
                  tap_place];
  };
  if (four == 0) {
    *reinterpret_cast<Tap*>(packed) = {
        (exists ? offset + source * plan.source_plane : 0) * std::int64_t{sizeof(float)}, bits, 0};
  } else {
    *packed = {weight_of(first), weight_of(first + 1), weight_of(first + 2), weight_of(first + 3)};
  }
}

/// Terms pass through shared memory, and pixels through the first-level cache. Each part writes a whole result.
template <int Channels>
__global__ void __launch_bounds__(kThreads, Channels == kMostChannels ? 4 : 5)
    float32_gather_kernel(const __grid_constant__ Tiling plan, const float* source, const float4* packed,
                          const float* bias, float* result) {
  constexpr int kFours = 1 + Channels / 4;
  __shared__ float4 chunks[kWarps][2][kChunk * kFours];
  const int warp = threadIdx.x / kWarp;
  const int lane = threadIdx.x % kWarp;
  const std::uint32_t item = blockIdx.x * plan.warps_across + warp % plan.warps_across;
  std::uint32_t block = item;
  const List list(plan, block);
  const int terms = round_up(list.terms, kAtOnce);
  packed += (item - block * plan.lists()) * plan.most_terms * kFours;
  const auto fetch = [&](int first) {
#pragma unroll
    for (int i = 0; i < kChunk * kFours; i += kWarp) {
      if (first * kFours + i + lane < terms * kFours)
        start_staging(&chunks[warp][first / kChunk % 2][i + lane], packed + first * kFours + i + lane);
    }
  };
  fetch(0);

  const std::uint32_t first_pixel = (block * kWarps + warp) / plan.warps_across * (kPixels * kWarp) + lane;
  const float* patches[kPixels];
  std::uint32_t outside[kPixels];
  int places[kPixels];
#pragma unroll
  for (int p = 0; p < kPixels; ++p) {
    std::uint32_t image = first_pixel + p * kWarp;
    outside[p] = TapBits::kNoTerm | (image < plan.positions ? 0 : TapBits::kNoPosition);
    image = smaller(image, plan.positions - 1);
    int corner = 0;
    int source_pitch = 1;
    int pitch = 1;
    places[p] = 0;
#pragma unroll
    for (int i = 2; i >= 0; --i) {
      const Tiling::Axis& axis = plan.axes[i];
      const int index = axis.positions.peel(image);
      const int place = list.first_place[i] + index * axis.scale;
      const std::uint32_t position = list.first_position[i] + index * axis.phases.value();
      outside[p] |= position < axis.extent.value() ? axis.bits.outside(place, axis.step, axis.source_extent)
                                                   : TapBits::kNoPosition;
      corner += place * source_pitch;
      places[p] += position * pitch;
      source_pitch *= axis.source_extent;
      pitch *= axis.extent.value();
    }
    const int group = image * plan.groups.value() + list.group;
    patches[p] = source + group * plan.sources * plan.source_plane + corner;
    // nvcc would otherwise work it out again for each load.
    asm("" : "+l"(patches[p]));
    places[p] += group * plan.channels * plan.plane + list.part * plan.result_size;
  }

  // A term's pixels are asked for kAtOnce terms ahead.
  float pixels[kAtOnce][kPixels];
  const auto load = [&](int k, const float4* term) {
    const Tap tap = *reinterpret_cast<const Tap*>(term);
#pragma unroll
    for (int p = 0; p < kPixels; ++p) {
      const auto* pixel =
          reinterpret_cast<const float*>(reinterpret_cast<const std::byte*>(patches[p]) + tap.bytes);
      pixels[k][p] = (outside[p] & tap.bits) == 0 ? __ldg(pixel) : 0;
    }
  };
#pragma unroll
  for (int k = 0; k < kAtOnce; ++k) load(k, packed + (plan.most_terms - kAtOnce + k) * kFours);
  float sums[Channels][kPixels] = {};
#pragma unroll 1
  for (int first = 0; first < terms; first += kChunk) {
    finish_staging();
    fetch(first + kChunk);
    const float4* term = chunks[warp][first / kChunk % 2];
#pragma unroll 1
    for (int left = smaller(terms - first, kChunk); left > 0; left -= kAtOnce) {
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k, term += kFours) {
#pragma unroll
        for (int c = 0; c < Channels; c += 4) {
          const float4 four = term[1 + c / 4];
          const float weights[] = {four.x, four.y, four.z, four.w};
#pragma unroll
          for (int i = 0; i < 4 * kPixels; ++i)
            sums[c + i / kPixels][i % kPixels] += weights[i / kPixels] * pixels[k][i % kPixels];
        }
        load(k, term);
      }
    }
  }

#pragma unroll
  for (int c = 0; c < Channels; ++c) {
    const int channel = list.first_channel + c;
    if (channel >= plan.channels) return;
    const float shift = bias == nullptr || list.part > 0 ? 0 : __ldg(bias + list.group * plan.channels + channel);
#pragma unroll
    for (int p = 0; p < kPixels; ++p) {
      if ((outside[p] & TapBits::kNoPosition) == 0) result[places[p] + channel * plan.plane] = sums[c][p] + shift;
    }
  }
}

std::optional<std::int64_t> workspace(ConvolutionPass pass, const ConvolutionShape& shape, DType dtype, Context) {
  if (dtype != DType::float32 || shape.channels_last || !fits_32_bits(shape) || !GatherAxis::describes(pass, shape))
    return std::nullopt;
  const Tiling plan(shape, pass == ConvolutionPass::forward);
  const double bytes = static_cast<double>(plan.lists()) * plan.most_terms * plan.term_floats() * sizeof(float);
  if (plan.bits > TapBits::kMost || bytes > 0x1p28) return std::nullopt;
  return static_cast<std::int64_t>(bytes) +
         (plan.parts.value() > 1 ? std::int64_t{sizeof(float)} * plan.parts.value() * plan.result_size : 0);
}

bool run(const KernelCall& call, ConvolutionPass pass, const ConvolutionShape& shape,
         const ConvolutionOperands& operands) {
  const bool is_forward = pass == ConvolutionPass::forward;
  const Tiling plan(shape, is_forward);
  auto* const packed = reinterpret_cast<float4*>(call.workspace().data());
  const auto count = static_cast<std::uint32_t>(plan.packed_floats() / 4);
  const ArrayView& result = *(is_forward ? operands.y : operands.x);
  const auto parts = static_cast<int>(plan.parts.value());
  float* const sums = parts == 1 ? result.data<float>() : reinterpret_cast<float*>(packed + count);
  launch(pack_terms_kernel, {ceil_div(count, kThreads), kThreads}, call.stream(), plan, count,
         operands.weight->data<float>(), packed);
  const auto kernel = plan.thread_channels == 4   ? float32_gather_kernel<4>
                      : plan.thread_channels == 8 ? float32_gather_kernel<8>
                                                  : float32_gather_kernel<kMostChannels>;
  launch(kernel, {static_cast<unsigned>(plan.blocks()), kThreads}, call.stream(), plan,
         (is_forward ? operands.x : operands.y)->data<float>(), packed,
         operands.bias == nullptr ? nullptr : operands.bias->data<float>(), sums);
  if (parts > 1) add_parts_on_gpu(call.stream(), sums, parts, result);
  return true;
}

}  // namespace

const ConvolutionBackend& float32_gather_on_gpu() {
  static constexpr ConvolutionBackend kBackend{workspace, run};
  return kBackend;
}

}  // namespace ndrt::detail
