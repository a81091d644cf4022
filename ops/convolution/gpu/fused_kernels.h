#pragma once

// The kernels of a fused convolution, for float32 and the half types, from sm_80 on. They read their input with the
// channels innermost, in aligned packets of 16 bytes.

#include <ndrt/runtime/detail/bits.h>

#include "ops/convolution/gpu/limits.h"

namespace ndrt::detail::fused {

inline constexpr int kPacketBytes = 16;
/// The filters of a group are padded to a multiple of this, in the weights and in the table.
inline constexpr int kFilterBlock = 32;

/// An array of images. Its strides count elements, and those of axes that it lacks or of extent 1 are 0.
struct Images {
  Images() = default;
  explicit Images(const ArrayView& view);

  /// Whether its channels are dense, and those of each position start a packet of `width` elements.
  bool has_packets(std::int64_t width) const;
  /// If the positions of all images are equally far apart, that distance.
  std::optional<std::int64_t> pitch() const;

  void* data = nullptr;
  int item_bytes = 0;
  std::int64_t extents[5] = {};  ///< Batch, channels, depth, height, width.
  std::int64_t strides[5] = {};
};

/// What turns a sum into a result. The three arrays are float32, with an entry for each padded filter.
struct Finish {
  const float* scales;
  const float* biases;
  const float* slopes;  ///< Null if all are 1.
  float lowest;
  float highest;
};

struct Call {
  int device;
  StreamHandle stream;
  DType dtype;
  ConvolutionShape shape;
  Images x;
  const void* weights;
  Finish finish;
  Images residual;  ///< Its data may be null.
  Images out;
};

/// Whether the current GPU runs these kernels from code for sm_80 or later.
bool has_kernels();

/// Copies `x`, which may have any strides, to `padded`, which is channels-last without gaps. Each of the `groups`
/// gets zeros after its channels.
void pad_channels(StreamHandle stream, const Images& padded, const Images& x, std::int64_t groups);

/// The channels that a thread of `depthwise` takes.
inline constexpr int kDepthwiseChannels = 4;

/// For one filter on each channel, and at most two spatial axes. All three arrays have packets of
/// kDepthwiseChannels. The weights are float32: (kernel positions, channels).
void depthwise(const Call& call);

// An implicit GEMM: a row for each output position, a column for each filter, and a term for each channel at each
// kernel position. The weights are (groups, terms, padded filters).

/// The part of the result that a block computes.
struct Tile {
  int rows;
  int columns;
  int warp_rows;
  int warp_columns;
  int stages;  ///< How many chunks of the terms are in shared memory at once.
  /// Microseconds of a multiprocessor on an H100, from a fit to the layers of common networks.
  struct {
    double alone;  ///< For each chunk of the first block, whose waits nothing hides.
    double block;
    double chunk;
  } times;

  constexpr int warps() const { return rows / warp_rows * (columns / warp_columns); }
  /// Each line in shared memory has a packet of padding, which spreads the lines over the banks.
  constexpr int stage_bytes(int item_bytes) const {
    return rows * (kChunkBytes + kPacketBytes) + kChunkBytes / item_bytes * (columns * item_bytes + kPacketBytes);
  }

  static constexpr int kChunkBytes = 128;
};

// The largest come first.
inline constexpr Tile kFloatTiles[] = {
    {128, 64, 32, 64, 2, {0.458, 0.681, 1.427}}, {128, 32, 32, 32, 2, {0.359, 0.300, 0.826}},
    {64, 64, 32, 32, 2, {0.348, 0.283, 0.781}},  {64, 32, 16, 32, 3, {0.289, 0.193, 0.439}},
    {32, 32, 8, 32, 4, {0.197, 0.135, 0.277}},
};
inline constexpr Tile kHalfTiles[] = {
    {128, 128, 64, 32, 3, {0.418, 0.797, 0.673}}, {128, 64, 64, 32, 2, {0.243, 0.369, 0.428}},
    {128, 32, 32, 32, 2, {0.232, 0.316, 0.313}},  {64, 64, 32, 32, 4, {0.163, 0.260, 0.278}},
    {32, 32, 16, 32, 6, {0.140, 0.144, 0.140}},
};

struct GemmPlan {
  int tile;   ///< Its position in the dtype's list.
  int parts;  ///< Into how many the terms are split.
  /// Whether a second kernel adds up the parts and finishes the results. That kernel takes any strides.
  bool has_second_pass;
  std::int64_t workspace_bytes;
  unsigned tiles;
  int shared_bytes;
  int most_shared_bytes;  ///< That the card lets a block ask for.
  double microseconds;    ///< An estimate.
};

/// It depends on the card only through the tile, which does not change the order of the sums.
GemmPlan plan_gemm(const Call& call);
/// Whether cuDNN and then a pass for the epilogue would beat `plan`. On long sums in a half type, its kernels have
/// twice the rate of ours.
bool is_library_faster(const Call& call, const GemmPlan& plan);
void implicit_gemm(const Call& call, const GemmPlan& plan, void* workspace);
/// The second pass. `sums` is (parts, output positions, groups, packed filters).
void finish_sums(const Call& call, const float* sums, int parts);

/// The sizes of that product, for one group.
struct GemmSizes {
  GemmSizes(const ConvolutionShape& shape, DType dtype)
      : rows(shape.batch * shape.output[0] * shape.output[1] * shape.output[2]),
        filters(shape.filters / shape.groups),
        padded_filters(round_up(filters, kFilterBlock)),
        packed_filters(round_up(filters, kPacketBytes / itemsize(dtype))),
        channel_packets(ceil_div(shape.channels / shape.groups * itemsize(dtype), kPacketBytes)),
        term_packets(channel_packets * shape.kernel[0] * shape.kernel[1] * shape.kernel[2]),
        chunks(ceil_div(term_packets * kPacketBytes, Tile::kChunkBytes)) {}

  std::int64_t rows;
  std::int64_t filters;
  std::int64_t padded_filters;
  std::int64_t packed_filters;  ///< Rounded up to whole packets.
  std::int64_t channel_packets;
  std::int64_t term_packets;
  std::int64_t chunks;
};

}  // namespace ndrt::detail::fused
