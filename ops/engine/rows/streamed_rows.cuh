#pragma once

// The row kernel for an op that writes no output, and so need keep nothing, on long lines that lie side by side.
// threadIdx.x is the line, and the threads that differ in threadIdx.y take its positions in turn.

#include "ops/engine/rows/gpu_piece.cuh"

namespace ndrt::detail {

/// A few of a thread's elements, whose loads are in flight together.
template <class T, int Inputs>
class StreamedPiece {
 public:
  static constexpr int kCount = 16 / Inputs;

  /// The elements are `stride` apart, and belong to every blockDim.y-th position from `first` up to `end`.
  __device__ StreamedPiece(const T* const (&in)[2], std::int64_t offset, int stride, int first, int end)
      : first_(first), end_(end) {
#pragma unroll
    for (int input = 0; input < Inputs; ++input) {
      const T* start = kept_address(in[input] + offset);
#pragma unroll
      for (int k = 0; k < kCount; ++k)
        words_[input][k] = position(k) < end ? load_word(start + std::int64_t{stride} * k) : 0;
    }
  }

  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
    const auto visit_one = [&](int k) {
      visit(k, std::array{from_word<T>(words_[0][k])}, std::array{from_word<T>(words_[Inputs - 1][k])},
            position(k));
    };
    if (position(kCount - 1) < end_) {
#pragma unroll
      for (int k = 0; k < kCount; ++k) visit_one(k);
    } else {
#pragma unroll
      for (int k = 0; k < kCount - 1; ++k) {
        if (position(k) < end_) visit_one(k);
      }
    }
  }

 private:
  __device__ int position(int k) const { return first_ + k * static_cast<int>(blockDim.y); }

  int first_;
  int end_;
  std::uint32_t words_[Inputs][kCount];
};

template <class T, class Op>
__global__ void __launch_bounds__(kTileThreads, 4)
    streamed_rows_kernel(const __grid_constant__ GpuRowJob<T, Op> job) {
  using Piece = StreamedPiece<T, Op::kInputs>;
  __shared__ SummaryOf<Op> shared[kTileThreads];
  const Op& op = job.op;
  const RowShape& shape = job.tiling.shape;
  const RowTile tile = job.tiling[blockIdx.x];
  // Threads past the last line repeat it, since they take part in the barriers.
  const int line = smaller(static_cast<int>(threadIdx.x), tile.width - 1);
  const RowPlace place = job.tiling.place_of(tile, line);
  wait_for_earlier_kernels();

  const auto begun =
      op.begin(place.row, tile.first_position, Op::kNeedsPivot ? float{job.in[0][shape.start_of(place.row)]} : 0);
  SummaryOf<Op> total{begun, {}};
  if constexpr (Op::kSurveys) total.row = op.surveyed(begun, op.no_survey());
#pragma unroll 1
  for (int i = static_cast<int>(threadIdx.y); i < tile.count; i += Piece::kCount * static_cast<int>(blockDim.y)) {
    const Piece piece(job.in, tile.offset + line + i * shape.inner, static_cast<int>(blockDim.y * shape.inner), i,
                      tile.count);
    auto row = begun;
    if constexpr (Op::kSurveys) row = op.surveyed(begun, survey_own<T>(op, begun, piece));
    total = job.partials.merge(op, total, {row, sum_own<T>(op, row, piece, tile.first_position)});
  }
  total = merge_down_block(op, total, shared);
  if (threadIdx.y != 0 || threadIdx.x >= tile.width) return;
  if (job.phase == RowPhase::sum) {
    job.partials.put(place, total.row, total.sums);
  } else {
    op.save(place.row, total.row, total.sums);
  }
}

}  // namespace ndrt::detail
