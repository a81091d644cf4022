// A load that depends on an index waits twice for memory, so each thread has several elements in flight. With
// narrow words the limit is then the integer arithmetic, which is why the usual case is in 32 bits and has no
// loops.

#include <ndrt/runtime/detail/early_launch.cuh>
#include <ndrt/runtime/detail/gpu_plan.h>

#include "ops/indexing/gather.h"
#include "ops/indexing/words.h"

namespace ndrt::detail {
namespace {

constexpr int kThreads = 256;
constexpr int kPlainRank = 3;
template <class Word>
constexpr int kItems = sizeof(Word) > 4 ? 4 : 8;

/// A warp takes this many words of a long row.
constexpr int kRowPart = 8 * 32;
/// In a shorter row, most of its loads would go unused.
constexpr int kLeastRow = 64;

template <class Word>
__device__ Word word_of(std::uint64_t bits) {
  if constexpr (sizeof(Word) == 16) {
    return {bits, bits};
  } else {
    return static_cast<Word>(bits);
  }
}

/// A piece of a Gather.
struct Piece {
  /// The source of the output at `offsets`, or null if that gets `filler`.
  template <class Word>
  __device__ const Word* find(const std::int32_t (&offsets)[kMaxOperands], Word& filler) const {
    const std::int64_t index = indices[offsets[Gather::kIndices]];
    const std::int64_t position =
        index < 0 ? -1 : source_position(source, index, first_step + offsets[Gather::kSteps]);
    filler = word_of<Word>(index < 0 ? invalid_bits : masked_bits);
    if (position < 0) return nullptr;
    return static_cast<const Word*>(plan.data[Gather::kData]) + offsets[Gather::kData] + position * axis_stride;
  }

  GpuPlan plan;
  AxisIndices indices;
  Source source;
  std::int64_t first_step;
  std::int64_t axis_stride;
  std::uint64_t masked_bits;
  std::uint64_t invalid_bits;
  /// The output is dense, and the plan has kPlainRank axes. `axis_bytes` and the steps fit 32 bits.
  bool is_plain = false;
  std::int32_t axis_bytes = 0;
};

/// Does nothing, and returns false, unless the thread's indices are all plain.
template <class Word, bool HasSteps>
__device__ bool gather_plainly(const Piece& piece, std::uint32_t first, std::uint32_t end) {
  constexpr int kCount = kItems<Word>;
  const GpuPlan& plan = piece.plan;
  std::int32_t offsets[kMaxOperands][kCount] = {};
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    std::uint32_t rest = min(first + i * kThreads, end - 1);
#pragma unroll
    for (int axis = 0; axis < kPlainRank; ++axis) {
      const auto position =
          static_cast<std::int32_t>(axis + 1 < kPlainRank ? plan.axes[axis].extent.peel(rest) : rest);
#pragma unroll
      for (int k = 0; k < kMaxOperands; ++k) offsets[k][i] += position * plan.axes[axis].strides[k];
    }
  }
  std::int32_t indices[kCount];
  if (!piece.indices.read_plain(offsets[Gather::kIndices], indices)) return false;
  Word words[kCount];
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const std::int32_t step = static_cast<std::int32_t>(piece.first_step) + offsets[Gather::kSteps][i];
    const std::int32_t position = HasSteps ? source_position(piece.source, indices[i], step) : indices[i];
    const auto* line = reinterpret_cast<const char*>(static_cast<const Word*>(plan.data[Gather::kData]) +
                                                     offsets[Gather::kData][i]);
    words[i] = word_of<Word>(piece.masked_bits);
    if (!HasSteps || position >= 0)
      words[i] = __ldg(reinterpret_cast<const Word*>(line + std::int64_t{position} * piece.axis_bytes));
  }
  Word* out = static_cast<Word*>(plan.data[Gather::kOut]) + first;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (first + i * kThreads < end) out[i * kThreads] = words[i];
  }
  return true;
}

/// The grid's x counts stretches of the output, and its y the blocks of each.
template <class Word, bool HasSteps>
__global__ void __launch_bounds__(kThreads)
    gather_kernel(const __grid_constant__ Piece piece, std::uint32_t stretch) {
  const std::uint32_t first = blockIdx.x * stretch + blockIdx.y * (kItems<Word> * kThreads) + threadIdx.x;
  const std::uint32_t end = min((blockIdx.x + 1) * stretch, piece.plan.size);
  wait_for_earlier_kernels();
  if (first >= end || (piece.is_plain && gather_plainly<Word, HasSteps>(piece, first, end))) return;
#pragma unroll 1
  for (std::uint32_t i = first; i < min(first + kItems<Word> * kThreads, end); i += kThreads) {
    std::int32_t offsets[kMaxOperands];
    piece.plan.locate(i, 0, offsets);
    Word filler;
    const Word* from = piece.find(offsets, filler);
    static_cast<Word*>(piece.plan.data[Gather::kOut])[offsets[Gather::kOut]] = from == nullptr ? filler : *from;
  }
}

/// For long rows that are not aligned to wide words. Axis 0 of the plan counts their parts.
template <class Word>
__global__ void __launch_bounds__(kThreads)
    gather_rows_kernel(const __grid_constant__ Piece piece, std::uint32_t length) {
  std::uint32_t warp = blockIdx.x * (kThreads / 32) + threadIdx.x / 32;
  wait_for_earlier_kernels();
  if (warp >= piece.plan.size) return;
  const std::uint32_t part = piece.plan.axes[0].extent.peel(warp);
  std::int32_t offsets[kMaxOperands];
  piece.plan.locate(warp, 1, offsets);
  // A row's first part starts early, so that the warp's stores are aligned.
  const int column =
      static_cast<int>(part * kRowPart + threadIdx.x % 32) - (length % 32 == 0 ? 0 : offsets[Gather::kOut] & 31);
  const auto is_in_row = [&](int i) { return static_cast<std::uint32_t>(column + 32 * i) < length; };
  Word filler;
  const Word* from = piece.find(offsets, filler);
  Word* to = static_cast<Word*>(piece.plan.data[Gather::kOut]) + offsets[Gather::kOut];
  Word words[kRowPart / 32];
#pragma unroll
  for (int i = 0; i < kRowPart / 32; ++i)
    words[i] = from != nullptr && is_in_row(i) ? __ldg(from + column + 32 * i) : filler;
#pragma unroll
  for (int i = 0; i < kRowPart / 32; ++i) {
    if (is_in_row(i)) (to + column)[32 * i] = words[i];
  }
}

/// Makes a piece with dense rows count the widest words to which all of them are aligned, and returns their bytes.
int widen_words(Piece& piece, int element_bytes) {
  GpuPlan& plan = piece.plan;
  std::uint64_t multiples = plan.axes[0].extent.value() | piece.axis_stride;
  std::uint64_t addresses = 16;
  for (const int k : {Gather::kOut, Gather::kData}) {
    for (int axis = 1; axis < plan.rank; ++axis) multiples |= plan.axes[axis].strides[k];
    addresses |= reinterpret_cast<std::uintptr_t>(plan.data[k]);
  }
  const int elements = larger((1 << std::countr_zero(multiples * element_bytes | addresses)) / element_bytes, 1);
  plan.axes[0].extent = Divisor(plan.axes[0].extent.value() / elements);
  plan.size /= elements;
  piece.axis_stride /= elements;
  for (const int k : {Gather::kOut, Gather::kData}) {
    for (int axis = 1; axis < plan.rank; ++axis) plan.axes[axis].strides[k] /= elements;
  }
  return elements * element_bytes;
}

bool has_dense_output(const GpuPlan& plan) {
  std::int64_t stride = 1;
  for (int axis = 0; axis < plan.rank; stride *= plan.axes[axis++].extent.value()) {
    if (plan.axes[axis].strides[Gather::kOut] != stride) return false;
  }
  return true;
}

template <class Word>
void launch_gather(StreamHandle stream, Piece piece, bool has_rows, std::int64_t extent) {
  GpuPlan& plan = piece.plan;
  const std::uint32_t length = plan.axes[0].extent.value();
  if constexpr (sizeof(Word) <= 4) {
    if (has_rows && length >= kLeastRow) {
      plan.axes[0].extent = Divisor(ceil_div(length + (length % 32 == 0 ? 0 : 31), kRowPart));
      plan.size = plan.size / length * plan.axes[0].extent.value();
      return launch_early<gather_rows_kernel<Word>>({ceil_div(plan.size, kThreads / 32), kThreads}, stream, piece,
                                                    length);
    }
  }
  const std::int64_t axis_bytes = piece.axis_stride * std::int64_t{sizeof(Word)};
  piece.is_plain =
      plan.rank <= kPlainRank && has_dense_output(plan) && larger(std::abs(axis_bytes), extent) <= INT32_MAX;
  piece.axis_bytes = static_cast<std::int32_t>(axis_bytes);
  for (int axis = plan.rank; axis < kPlainRank; ++axis) plan.axes[axis] = {Divisor(1), {}};
  // Very long rows are copied side by side, so that one which is named twice is still in the cache.
  constexpr std::uint32_t kBlock = kItems<Word> * kThreads;
  constexpr std::uint32_t kMostGridRows = 65535;
  const bool is_abreast = has_rows && plan.rank == 2 && length >= 4 * kBlock && length <= kMostGridRows * kBlock;
  const std::uint32_t stretch = is_abreast ? length : kBlock;
  const LaunchShape shape{{ceil_div(plan.size, stretch), ceil_div(stretch, kBlock)}, kThreads};
  if (piece.source == Source::indexed)
    return launch_early<gather_kernel<Word, false>>(shape, stream, piece, stretch);
  launch_early<gather_kernel<Word, true>>(shape, stream, piece, stretch);
}

}  // namespace

void gather_on_gpu(const KernelCall& call, const Gather& gather) {
  const DType dtype = call.output().dtype();
  for_each_gpu_piece(gather.plan, [&](const GpuPlan& plan) {
    const auto counted = [&](int operand) { return static_cast<std::byte*>(plan.data[operand]) - gather.origin; };
    Piece piece{plan,
                gather.indices.from(counted(Gather::kIndices)),
                gather.source,
                counted(Gather::kSteps),
                gather.axis_stride,
                gather.masked_bits,
                invalid_bits(dtype)};
    const auto run = [&]<class Word>(Word) {
      launch_gather<Word>(call.stream(), piece, gather.has_rows(), gather.extent);
    };
    switch (gather.has_rows() ? widen_words(piece, itemsize(dtype)) : itemsize(dtype)) {
      case 1: return run(std::uint8_t{});
      case 2: return run(std::uint16_t{});
      case 4: return run(std::uint32_t{});
      case 8: return run(std::uint64_t{});
      default: return run(ulonglong2{});
    }
  });
}

}  // namespace ndrt::detail
