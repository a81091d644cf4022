#include <ndrt/runtime/detail/map_gpu.cuh>

#include "ops/engine/rows/gpu_piece.cuh"
#include "ops/layers/dropout.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 256;
constexpr int kPerThread = 2 * DropoutMask::kPerBlock;

template <class T, int Count>
struct alignas(smaller<std::size_t>(sizeof(T) * Count, 16)) Aligned {
  T items[Count];
};

/// With T of bool, it writes the mask and reads nothing. A thread's packets are whole blocks of the generator.
template <class T>
__global__ void __launch_bounds__(kThreads)
    dropout_kernel(const DropoutMask mask, const T* in, T* out, Compute<T> scale) {
  constexpr int kWidth = sizeof(T) < 4 ? kPerThread : DropoutMask::kPerBlock;
  constexpr int kPackets = 2;
  constexpr bool kIsMask = std::is_same_v<T, bool>;
  using Elements = Aligned<T, kWidth>;
  wait_for_earlier_kernels();
  if (blockIdx.x == 0 && threadIdx.x == 0) mask.save();
  const bool is_aligned =
      (reinterpret_cast<std::uintptr_t>(in) | reinterpret_cast<std::uintptr_t>(out)) % alignof(Elements) == 0;
  const auto first_of = [](int packet) {
    return ((std::int64_t{blockIdx.x} * kPackets + packet) * kThreads + threadIdx.x) * kWidth;
  };
  const Draw draw = mask.own_draw();
  const auto result = [&](T x, std::uint32_t word) -> Compute<T> {
    if constexpr (kIsMask) {
      return mask.keeps(word);
    } else {
      return ScaleKept<Compute<T>>{scale}(x, mask.keeps(word));
    }
  };

  if (!is_aligned || first_of(kPackets - 1) + kWidth > mask.size) {
#pragma unroll 1
    for (int block = 0; block < kPackets * kWidth / DropoutMask::kPerBlock; ++block) {
      const std::int64_t first = first_of(block % kPackets) + block / kPackets * DropoutMask::kPerBlock;
      if (first >= mask.size) continue;
      T elements[DropoutMask::kPerBlock] = {};
#pragma unroll
      for (int k = 0; k < DropoutMask::kPerBlock; ++k) {
        if (!kIsMask && first + k < mask.size) elements[k] = in[first + k];
      }
      const RandomBlock random = philox(draw, first / DropoutMask::kPerBlock);
#pragma unroll
      for (int k = 0; k < DropoutMask::kPerBlock; ++k) {
        if (first + k < mask.size) out[first + k] = rounded_to<T>(result(elements[k], random.words[k]));
      }
    }
    return;
  }

  Elements packets[kPackets] = {};
#pragma unroll
  for (int p = 0; p < kPackets && !kIsMask; ++p) packets[p] = *reinterpret_cast<const Elements*>(in + first_of(p));
#pragma unroll
  for (int p = 0; p < kPackets; ++p) {
    Compute<T> results[kWidth];
#pragma unroll
    for (int first = 0; first < kWidth; first += DropoutMask::kPerBlock) {
      const RandomBlock random =
          philox(draw, static_cast<std::uint64_t>(first_of(p) + first) / DropoutMask::kPerBlock);
#pragma unroll
      for (int k = 0; k < DropoutMask::kPerBlock; ++k)
        results[first + k] = result(packets[p].items[first + k], random.words[k]);
    }
    if constexpr (kIsHalf<T>) {
      const auto word = [&](int k) { return pack_halves<T>(results[2 * k], results[2 * k + 1]); };
      *reinterpret_cast<uint4*>(out + first_of(p)) = {word(0), word(1), word(2), word(3)};
    } else {
#pragma unroll
      for (int k = 0; k < kWidth; ++k) packets[p].items[k] = results[k];
      *reinterpret_cast<Elements*>(out + first_of(p)) = packets[p];
    }
  }
}

constexpr int kEdge = 64;

/// The output's dense axis, the input's fastest, and any other. The strides are the output's and then the input's.
struct TurnedAxes {
  Plan::Axis columns;
  Plan::Axis rows;
  Plan::Axis batch;
  Divisor column_tiles;
  Divisor row_tiles;
};

/// Each row of a tile is moved left to start on a block of the generator, so a tile reads a few more columns.
template <class T>
__global__ void __launch_bounds__(kThreads, 6)
    turned_dropout_kernel(const DropoutMask mask, const TurnedAxes axes, const T* in, T* out, float scale) {
  constexpr int kBlock = DropoutMask::kPerBlock;
  constexpr int kAtOnce = kThreads / kEdge;
  static_assert(kAtOnce == kBlock);
  constexpr int kLoads = (kEdge + kBlock) / kAtOnce;
  __shared__ float tile[kEdge][kEdge + kBlock + 1];
  wait_for_earlier_kernels();
  if (blockIdx.x == 0 && threadIdx.x == 0) mask.save();
  const Draw draw = mask.own_draw();
  std::uint32_t batch = blockIdx.x;
  const std::int64_t first_column = std::int64_t{axes.column_tiles.peel(batch)} * kEdge - kBlock;
  const std::int64_t first_row = std::int64_t{axes.row_tiles.peel(batch)} * kEdge;
  const int rows = static_cast<int>(smaller<std::int64_t>(axes.rows.extent - first_row, kEdge));
  const int begin = first_column < 0 ? kBlock : 0;
  const int end = static_cast<int>(smaller<std::int64_t>(axes.columns.extent - first_column, kEdge + kBlock));

  const int own_row = threadIdx.x % kEdge;
  const int own_column = threadIdx.x / kEdge;
  const T* from = kept_address(in + batch * axes.batch.strides[1] + (first_row + own_row) * axes.rows.strides[1] +
                               (first_column + own_column) * axes.columns.strides[1]);
  const auto step = static_cast<int>(kAtOnce * axes.columns.strides[1]);
  const int left = own_row < rows ? end - own_column : 0;
  std::uint32_t words[kLoads] = {};
#pragma unroll
  for (int k = 0; k < kLoads; ++k) {
    if ((k > 0 || begin == 0) && k * kAtOnce < left) words[k] = load_word(from + std::int64_t{step} * k);
  }
#pragma unroll
  for (int k = 0; k < kLoads; ++k) tile[own_row][own_column + k * kAtOnce] = from_word<T>(words[k]);
  __syncthreads();

  constexpr int kPerRow = kEdge / kBlock;
  std::int64_t start =
      batch * axes.batch.strides[0] + (first_row + threadIdx.x / kPerRow) * axes.rows.strides[0] + first_column;
#pragma unroll 1
  for (int row = threadIdx.x / kPerRow; row < rows;
       row += kThreads / kPerRow, start += kThreads / kPerRow * axes.rows.strides[0]) {
    const int column =
        static_cast<int>(threadIdx.x % kPerRow + 1) * kBlock - static_cast<int>(start & (kBlock - 1));
    const RandomBlock random = philox(draw, static_cast<std::uint64_t>(start + column) / kBlock);
    Aligned<T, kBlock> results;
#pragma unroll
    for (int k = 0; k < kBlock; ++k)
      results.items[k] = rounded_to<T>(ScaleKept<float>{scale}(tile[row][column + k], mask.keeps(random.words[k])));
    T* to = out + start + column;
    if (column >= begin && column + kBlock <= end && reinterpret_cast<std::uintptr_t>(to) % sizeof(results) == 0) {
      *reinterpret_cast<decltype(results)*>(to) = results;
      continue;
    }
#pragma unroll
    for (int k = 0; k < kBlock; ++k) {
      if (column + k >= begin && column + k < end) to[k] = results.items[k];
    }
  }
}

template <class T>
void launch_turned_dropout(const DropoutJob& job, StreamHandle stream) {
  const Plan plan({&job.out, &job.in});
  const int across = plan.transposed_axis();
  const Plan::Axis batch = plan.rank > 2 ? plan.axes[3 - across] : Plan::Axis{1, {}};
  const auto column_tiles =
      static_cast<unsigned>(ceil_div(plan.axes[0].extent + DropoutMask::kPerBlock - 1, kEdge));
  const auto row_tiles = static_cast<unsigned>(ceil_div(plan.axes[across].extent, kEdge));
  launch_early<turned_dropout_kernel<T>>(
      {column_tiles * row_tiles * static_cast<unsigned>(batch.extent), kThreads}, stream, job.draws,
      TurnedAxes{plan.axes[0], plan.axes[across], batch, Divisor(column_tiles), Divisor(row_tiles)},
      reinterpret_cast<const T*>(plan.data[1]), job.out.data<T>(), static_cast<float>(job.scale));
}

template <class T>
void launch_dropout(const DropoutMask& mask, const T* in, T* out, Compute<T> scale, StreamHandle stream) {
  const std::int64_t per_block = kThreads * (sizeof(T) < 4 ? 2 * kPerThread : kPerThread);
  // An empty array has a draw to save too.
  const auto blocks = static_cast<unsigned>(larger<std::int64_t>(ceil_div(mask.size, per_block), 1));
  launch_early<dropout_kernel<T>>({blocks, kThreads}, stream, mask, in, out, scale);
}

}  // namespace

void dropout_on_gpu(const DropoutJob& job, StreamHandle stream) {
  if (job.mask != nullptr) launch_dropout<bool>(job.draws, nullptr, job.mask->data<bool>(), true, stream);
  visit_domain<Domain::real>(job.out.dtype(), [&]<class T>(T) {
    const auto scale = static_cast<Compute<T>>(job.scale);
    if constexpr (sizeof(T) < 8) {
      if (job.mask == nullptr && !job.in.is_dense()) return launch_turned_dropout<T>(job, stream);
    }
    if (job.mask == nullptr)
      return launch_dropout<T>(job.draws, job.in.data<T>(), job.out.data<T>(), scale, stream);
    map_on_gpu<T, T, bool>(stream, ScaleKept<Compute<T>>{scale}, job.out, job.in, *job.mask);
  });
}

}  // namespace ndrt::detail
