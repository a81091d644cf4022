// The passes before and after the implicit GEMM, for arrays that it cannot take as they are.

#include "ops/convolution/gpu/finish.cuh"

namespace ndrt::detail::fused {
namespace {

constexpr int kThreads = 128;

/// Shares out pieces of the channels at each position of some images. Threads that are neighbours take neighbours
/// in the array whose layout is free.
class Pieces {
 public:
  struct Piece {
    unsigned position;  ///< Among all images.
    unsigned group;
    unsigned index;  ///< Within the group.
    unsigned coordinates[4];

    __device__ std::int64_t offset_in(const Images& images) const {
      return coordinates[0] * images.strides[0] + coordinates[1] * images.strides[2] +
             coordinates[2] * images.strides[3] + coordinates[3] * images.strides[4];
    }
  };

  Pieces(const Images& free, std::int64_t groups, std::int64_t in_group)
      : spatial_{divisor(free.extents[2]), divisor(free.extents[3]), divisor(free.extents[4])},
        in_group_(divisor(in_group)),
        by_channel_(free.strides[1] == 1) {
    const std::int64_t positions = free.extents[0] * free.extents[2] * free.extents[3] * free.extents[4];
    inner_ = divisor(by_channel_ ? groups * in_group : positions);
    count_ = static_cast<unsigned>(positions * groups * in_group);
  }

  LaunchShape launch_shape() const { return {ceil_div(count_, kThreads), kThreads}; }

  __device__ bool find_own(Piece& piece) const {
    unsigned outer = blockIdx.x * kThreads + threadIdx.x;
    const bool is_inside = outer < count_;
    const unsigned inner = inner_.peel(outer);
    piece.group = by_channel_ ? inner : outer;
    piece.index = in_group_.peel(piece.group);
    piece.coordinates[0] = piece.position = by_channel_ ? outer : inner;
#pragma unroll
    for (int i = 2; i >= 0; --i) piece.coordinates[1 + i] = spatial_[i].peel(piece.coordinates[0]);
    return is_inside;
  }

 private:
  Divisor spatial_[3];
  Divisor in_group_;
  Divisor inner_;
  unsigned count_;
  bool by_channel_;
};

struct Padding {
  Pieces pieces;
  Images padded;
  Images x;
  int channels;  ///< Of a group.
  int packets;   ///< The same, once padded.
};

/// `T` is any type of the elements' size.
template <class T>
__global__ void __launch_bounds__(kThreads) pad_channels_kernel(const __grid_constant__ Padding padding) {
  constexpr int kWidth = kPacketBytes / sizeof(T);
  Pieces::Piece piece;
  const bool is_inside = padding.pieces.find_own(piece);
  follow_earlier_kernel();
  if (!is_inside) return;
  const int first = piece.index * kWidth;
  const std::int64_t step = padding.x.strides[1];
  const T* const from = static_cast<const T*>(padding.x.data) + piece.offset_in(padding.x) +
                        (piece.group * padding.channels + first) * step;
  Packet<T, kWidth> packet{};
#pragma unroll
  for (int i = 0; i < kWidth; ++i) {
    if (first + i < padding.channels) packet.items[i] = from[i * step];
  }
  T* const to = static_cast<T*>(padding.padded.data) + piece.offset_in(padding.padded);
  reinterpret_cast<Packet<T, kWidth>*>(to)[piece.group * padding.packets + piece.index] = packet;
}

struct SecondPass {
  Pieces pieces;
  const float* sums;
  std::int64_t part_size;
  int parts;
  int pitch;
  int filters;  ///< Of a group.
  int padded_filters;
  int packed_filters;
  Finish finish;
  Images residual;
  Images out;
};

/// A thread takes four filters, and adds their parts in order.
template <class T>
__global__ void __launch_bounds__(kThreads) finish_sums_kernel(const __grid_constant__ SecondPass pass) {
  Pieces::Piece piece;
  const bool is_inside = pass.pieces.find_own(piece);
  const int first = piece.index * 4;
  const int padded_filter = piece.group * pass.padded_filters + first;
  const auto place_in = [&](const Images& images) {
    return static_cast<T*>(images.data) + piece.offset_in(images) +
           (piece.group * pass.filters + first) * images.strides[1];
  };
  const T* const residual = place_in(pass.residual);
  T* const out = place_in(pass.out);
  follow_earlier_kernel();
  if (!is_inside) return;

  float scales[4];
  float biases[4];
  float slopes[4] = {1, 1, 1, 1};
  float residuals[4] = {};
  load_floats(scales, pass.finish.scales + padded_filter);
  load_floats(biases, pass.finish.biases + padded_filter);
  if (pass.finish.slopes != nullptr) load_floats(slopes, pass.finish.slopes + padded_filter);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (pass.residual.data != nullptr && first + i < pass.filters)
      residuals[i] = residual[i * pass.residual.strides[1]];
  }
  constexpr int kAtOnce = 8;
  float sums[4] = {};
  const float* const from =
      pass.sums + std::int64_t{piece.position} * pass.pitch + piece.group * pass.packed_filters + first;
  for (int part = 0; part < pass.parts; part += kAtOnce) {
    float4 terms[kAtOnce] = {};
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (part + i < pass.parts) terms[i] = *reinterpret_cast<const float4*>(from + (part + i) * pass.part_size);
    }
#pragma unroll
    for (const float4& term : terms) sums[0] += term.x, sums[1] += term.y, sums[2] += term.z, sums[3] += term.w;
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float value = fmaf(sums[i], scales[i], biases[i]) + residuals[i];
    if (first + i < pass.filters)
      out[i * pass.out.strides[1]] = static_cast<T>(clipped(value < 0 ? value * slopes[i] : value, pass.finish));
  }
}

}  // namespace

void pad_channels(StreamHandle stream, const Images& padded, const Images& x, std::int64_t groups) {
  const auto packets = static_cast<int>(padded.extents[1] / groups * x.item_bytes / kPacketBytes);
  const Padding padding{Pieces(x, groups, packets), padded, x, static_cast<int>(x.extents[1] / groups), packets};
  x.item_bytes == 4
      ? launch_following<pad_channels_kernel<std::uint32_t>>(padding.pieces.launch_shape(), stream, padding)
      : launch_following<pad_channels_kernel<std::uint16_t>>(padding.pieces.launch_shape(), stream, padding);
}

void finish_sums(const Call& call, const float* sums, int parts) {
  const GemmSizes sizes(call.shape, call.dtype);
  const std::int64_t pitch = call.shape.groups * sizes.packed_filters;
  const SecondPass pass{.pieces = Pieces(call.out, call.shape.groups, ceil_div(sizes.filters, 4)),
                        .sums = sums,
                        .part_size = sizes.rows * pitch,
                        .parts = parts,
                        .pitch = static_cast<int>(pitch),
                        .filters = static_cast<int>(sizes.filters),
                        .padded_filters = static_cast<int>(sizes.padded_filters),
                        .packed_filters = static_cast<int>(sizes.packed_filters),
                        .finish = call.finish,
                        .residual = call.residual,
                        .out = call.out};
  visit_fused(call.dtype, [&]<class T>(T) {
    launch_following<finish_sums_kernel<T>>(pass.pieces.launch_shape(), call.stream, pass);
  });
}

}  // namespace ndrt::detail::fused
