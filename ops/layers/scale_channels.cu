#include <ndrt/runtime/detail/map_gpu.cuh>

#include "ops/internal/promotion.h"
#include "ops/layers/scale_channels.h"

namespace ndrt::detail {
namespace {

using Job = ChannelScaling;

template <class Real>
struct GpuScaling {
  GpuPlan plan;
  const Real* tables[Job::kTables];
  EpilogueFormula<Real> formula;
  bool has_residual;
  /// For arrays that are one run of memory: the elements of a channel that lie together, and the channels.
  Divisor together;
  Divisor channels;
};

/// The entries of a table for `Width` neighbouring elements.
template <int Width, class Real>
__device__ std::array<Real, Width> entries_of(const Real* table, int channel, bool varies, Real otherwise) {
  constexpr int kAtOnce = smaller<int>(Width, 16 / sizeof(Real));
  std::array<Real, Width> entries;
  if (Width > 1 && varies && table != nullptr) {
#pragma unroll
    for (int first = 0; first < Width; first += kAtOnce) {
      const auto packet = PacketWords<Real, kAtOnce>::at(table + channel + first);
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) entries[first + k] = packet[k];
    }
  } else {
    const Real entry = table != nullptr ? table[channel] : otherwise;
#pragma unroll
    for (int k = 0; k < Width; ++k) entries[k] = entry;
  }
  return entries;
}

/// Each thread computes `Repeats` runs of `Width` elements, and loads them all first.
template <class T, int Width, int Repeats, bool IsFlat = false>
__global__ void __launch_bounds__(kMapThreads)
    scale_channels_kernel(const __grid_constant__ GpuScaling<Compute<T>> job) {
  using Real = Compute<T>;
  using Words = PacketWords<T, Width>;
  const GpuPlan& plan = job.plan;
  const std::uint32_t first = blockIdx.x * (kMapThreads * Repeats) + threadIdx.x;
  std::int32_t offsets[Repeats][kMaxOperands];
#pragma unroll
  for (int r = 0; r < Repeats; ++r) {
    std::uint32_t index = first + r * kMapThreads;
    if constexpr (IsFlat) {
      offsets[r][Job::kOut] = offsets[r][Job::kData] = offsets[r][Job::kResidual] = index;
      job.together.peel(index);
      offsets[r][Job::kChannel] = job.channels.peel(index);
    } else {
      plan.locate(smaller(index, plan.size - 1), 0, offsets[r]);
    }
  }
  follow_earlier_kernel();
  if (first >= plan.size) return;
  Words x[Repeats];
  Words residual[Repeats];
#pragma unroll
  for (int r = 0; r < Repeats; ++r) {
    const auto load = [&](int k) { return Words::at(static_cast<const T*>(plan.data[k]) + offsets[r][k]); };
    if (first + r * kMapThreads >= plan.size) break;
    x[r] = load(Job::kData);
    if (job.has_residual) residual[r] = load(Job::kResidual);
  }
  const bool varies = plan.axes[0].strides[Job::kChannel] != 0;
#pragma unroll
  for (int r = 0; r < Repeats; ++r) {
    if (first + r * kMapThreads >= plan.size) break;
    const int channel = offsets[r][Job::kChannel];
    const auto scale = entries_of<Width>(job.tables[Job::kScale], channel, varies, Real{1});
    const auto shift = entries_of<Width>(job.tables[Job::kShift], channel, varies, -Real{0});
    const auto slopes = entries_of<Width>(job.tables[Job::kSlopes], channel, varies, job.formula.slope);
    Real results[Width];
#pragma unroll
    for (int k = 0; k < Width; ++k) {
      const Real scaled = x[r][k] * scale[k] + shift[k];
      results[k] = job.formula(job.has_residual ? scaled + residual[r][k] : scaled, slopes[k]);
    }
    *reinterpret_cast<Words*>(static_cast<T*>(plan.data[Job::kOut]) + offsets[r][Job::kOut]) =
        Words::rounded(results);
  }
}

/// Whether the arrays are each one run of memory. If so, it sets `together` and `channels`.
template <class Real>
bool describe_as_flat(GpuScaling<Real>& job) {
  job.together = job.channels = Divisor(1);
  std::uint32_t size = 1;
  for (const GpuPlan::Axis& axis : std::span(job.plan.axes, job.plan.rank)) {
    const std::int32_t* strides = axis.strides;
    if (std::count(strides, strides + Job::kChannel, size) != Job::kChannel || strides[Job::kChannel] < 0)
      return false;
    if (strides[Job::kChannel] != 0) job.together = Divisor(size), job.channels = axis.extent;
    size *= axis.extent.value();
  }
  return true;
}

/// Whether the rows are whole, aligned packets of `width` elements. If so, it has axis 0 count those.
template <class Real>
bool describe_as_packets(GpuScaling<Real>& job, int width) {
  const auto is_aligned = [](const void* address) { return reinterpret_cast<std::uintptr_t>(address) % 16 == 0; };
  GpuPlan::Axis& row = job.plan.axes[0];
  if (row.extent.value() % width != 0) return false;
  for (int k = 0; k <= Job::kChannel; ++k) {
    if (k == Job::kChannel && row.strides[k] == 0) continue;
    const auto keeps_alignment = [&](const GpuPlan::Axis& axis) { return axis.strides[k] % width == 0; };
    if (row.strides[k] != 1 || !std::all_of(job.plan.axes + 1, job.plan.axes + job.plan.rank, keeps_alignment) ||
        !(k == Job::kChannel ? std::ranges::all_of(job.tables, is_aligned) : is_aligned(job.plan.data[k]))) {
      return false;
    }
  }
  row.extent = Divisor(row.extent.value() / width);
  for (std::int32_t& stride : row.strides) stride *= width;
  job.plan.size /= width;
  return true;
}

template <class T>
void launch_scaling(const Job& job, StreamHandle stream) {
  using Real = Compute<T>;
  constexpr int kWidth = sizeof(T) < 8 ? 16 / sizeof(T) : 1;
  constexpr int kRepeats = 4;
  for_each_gpu_piece(job.plan, [&](const GpuPlan& piece) {
    GpuScaling<Real> scaling{piece, {}, job.formula<Real>(), job.has_residual};
    for (int k = 0; k < Job::kTables; ++k) {
      if (job.tables[k] != nullptr)
        scaling.tables[k] =
            reinterpret_cast<const Real*>(job.tables[k]) + job.channel_at(piece.data[Job::kChannel]);
    }
    if constexpr (kWidth > 1) {
      if (describe_as_packets(scaling, kWidth)) {
        return launch_following<scale_channels_kernel<T, kWidth, 1>>(
            {ceil_div(scaling.plan.size, kMapThreads), kMapThreads}, stream, scaling);
      }
      if (describe_as_flat(scaling)) {
        return launch_following<scale_channels_kernel<T, 1, kWidth, true>>(
            {ceil_div(piece.size, kMapThreads * kWidth), kMapThreads}, stream, scaling);
      }
    }
    launch_following<scale_channels_kernel<T, 1, kRepeats>>(
        {ceil_div(piece.size, kMapThreads * kRepeats), kMapThreads}, stream, scaling);
  });
}

template <class Real>
__global__ void __launch_bounds__(kMapThreads)
    fold_statistics_kernel(std::int64_t channels, const __grid_constant__ FoldStatistics<Real> fold) {
  follow_earlier_kernel();
  const std::int64_t i = std::int64_t{blockIdx.x} * kMapThreads + threadIdx.x;
  if (i < channels) fold(i);
}

}  // namespace

void scale_channels_on_gpu(const ChannelScaling& job, StreamHandle stream) {
  visit_domain<Domain::real>(job.plan.dtypes[Job::kOut], [&]<class T>(T) { launch_scaling<T>(job, stream); });
}

template <class Real>
void fold_statistics_on_gpu(const KernelCall& call, std::int64_t channels, const FoldStatistics<Real>& fold) {
  launch_following<fold_statistics_kernel<Real>>(
      {static_cast<unsigned>(ceil_div(channels, kMapThreads)), kMapThreads}, call.stream(), channels, fold);
}

template void fold_statistics_on_gpu(const KernelCall&, std::int64_t, const FoldStatistics<float>&);
template void fold_statistics_on_gpu(const KernelCall&, std::int64_t, const FoldStatistics<double>&);

}  // namespace ndrt::detail
