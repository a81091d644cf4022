#include "ops/engine/reduce_gpu_plan.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace ndrt::detail {
namespace {

constexpr int kIn = ReductionPlan::kInput;
constexpr int kWarp = 32;
/// Those of an H100. It is a constant, so that the order of the sums is the same on all GPUs.
constexpr std::int64_t kMultiprocessors = 132;
/// What a thread counts in 32 bits.
constexpr std::int64_t kMostSlots = 1 << 30;
/// With fewer threads, each walking all the rows, too few loads are in flight.
constexpr std::int64_t kThreadsToFill = 1 << 16;
constexpr std::int64_t kSlabBytes = std::int64_t{kReduceThreads} * kSlabPacketsPerThread * 16;

/// The power of two from `least` to `most` that is nearest below `wanted`.
int power_of_two(std::int64_t wanted, int least, int most) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp<std::int64_t>(wanted, least, most))));
}

class Planner {
 public:
  Planner(const ReductionPlan& plan, const GpuPlan& kept, ReducerTraits traits)
      : plan_(plan), reduced_(plan.reduced), traits_(traits), outputs_(kept.size) {
    r_.kept = kept;
    r_.reduced = reduced_;
    r_.slots = reduced_.count;
    r_.saved_states = plan.saved_state(kept.data[ReductionPlan::kOutput], traits.state_bytes);
    r_.has_divisors =
        reduced_.rank > 1 && reduced_.rank <= GpuReduction::kMostDivisors + 1 && reduced_.count < kMostSlots;
    for (int axis = 0; r_.has_divisors && axis + 1 < reduced_.rank; ++axis) {
      r_.divisors[axis] = Divisor(static_cast<std::uint32_t>(reduced_.extents[axis]));
    }
    if (!try_slabs() && !try_packets() && !try_few_rows() && !try_columns()) use_elements();
  }

  void launch(std::span<std::byte> workspace, ReduceLauncher launcher, const void* closure) {
    const std::int64_t capacity = std::ssize(workspace) / traits_.state_bytes / outputs_;
    // A second launch costs as much as a few batches.
    const std::int64_t batches = r_.slots / (std::int64_t{batch_} * r_.lanes);
    const std::int64_t most = std::min({wave() / blocks(), batches, capacity});
    const std::int64_t wanted = r_.walk == ReduceWalk::slabs || r_.walk == ReduceWalk::few_rows || batches < 8
                                    ? 1
                                    : std::max<std::int64_t>(most, 1);
    r_.part_length =
        round_up(std::max<std::int64_t>(ceil_div(r_.slots, wanted), 1), r_.lanes * (wanted > 1 ? batch_ : 1));
    const std::int64_t parts = std::max<std::int64_t>(ceil_div(r_.slots, r_.part_length), 1);
    r_.partials = workspace.data();
    launcher(closure, r_, {blocks(), static_cast<unsigned>(parts), shared_bytes()});
    if (parts == 1) return;

    r_.walk = ReduceWalk::parts;
    r_.slots = r_.part_length = parts;
    const int lanes = power_of_two(parts / 2, 1, kReduceThreads);
    if (outputs_ < 64 || lanes > kWarp) {
      share_among_neighbours(lanes);
    } else {
      share_across(kReduceThreads / lanes, lanes, 1);
    }
    launcher(closure, r_, {blocks(), 1, shared_bytes()});
  }

 private:
  unsigned blocks() const { return static_cast<unsigned>(ceil_div(outputs_, r_.outputs)); }
  /// The blocks that run at once.
  std::int64_t wave() const { return kMultiprocessors * traits_.resident_blocks; }
  std::int64_t extent(int axis) const { return r_.kept.axes[axis].extent.value(); }
  std::int64_t stride(int axis) const { return r_.kept.axes[axis].strides[kIn]; }

  std::size_t shared_bytes() const {
    if (r_.walk == ReduceWalk::slabs) return kSlabBytes + kSlabBytes / kWarp;
    if (r_.walk == ReduceWalk::few_rows) return 0;
    const int rows = r_.lanes_are_neighbours ? ceil_div(r_.lanes, kWarp) : r_.lanes;
    return static_cast<std::size_t>(rows) * r_.outputs * traits_.state_bytes;
  }

  /// Whether every run or row starts on a packet. `first_kept` and `first_reduced` skip the axis along it.
  bool is_aligned(std::int64_t length, int first_kept, int first_reduced) const {
    bool aligned = reinterpret_cast<std::uintptr_t>(r_.kept.data[kIn]) % (length * traits_.element_bytes) == 0;
    for (int axis = first_kept; outputs_ > 1 && axis < r_.kept.rank; ++axis) aligned &= stride(axis) % length == 0;
    for (int axis = first_reduced; axis < reduced_.rank; ++axis) aligned &= reduced_.strides[axis] % length == 0;
    return aligned;
  }

  /// The gaps of a view may never have been written, so only an array without any is readable throughout.
  void find_readable_bytes() {
    std::int64_t lowest = 0;
    std::int64_t highest = 0;
    const auto widen = [&](std::int64_t reach) { (reach < 0 ? lowest : highest) += reach; };
    for (int axis = 0; axis < r_.kept.rank; ++axis) widen(stride(axis) * (extent(axis) - 1));
    for (int axis = 0; axis < reduced_.rank; ++axis) widen(reduced_.strides[axis] * (reduced_.extents[axis] - 1));
    if (highest - lowest + 1 != outputs_ * reduced_.count) return;
    const auto first = reinterpret_cast<std::uintptr_t>(r_.kept.data[kIn]);
    r_.readable_begin = first + lowest * traits_.element_bytes;
    r_.readable_end = first + (highest + 1) * traits_.element_bytes;
  }

  void share_among_neighbours(int lanes) {
    r_.lanes = lanes;
    r_.lanes_are_neighbours = true;
    r_.side_by_side = Divisor(lanes);
    r_.outputs = kReduceThreads / lanes;
  }

  void share_across(int threads, int lanes, int outputs_each) {
    r_.lanes = lanes;
    r_.lanes_are_neighbours = false;
    r_.side_by_side = Divisor(threads);
    r_.outputs = threads * outputs_each;
  }

  /// As many as run in one wave. If even the `least` do not, so many that the waves are short, and the last costs
  /// little.
  std::int64_t wanted_lanes(std::int64_t threads_per_lane, std::int64_t least) const {
    const std::int64_t in_one_wave = wave() * kReduceThreads / threads_per_lane;
    if (in_one_wave < least) return r_.slots / (std::int64_t{4} * batch_);
    return std::min(in_one_wave, ceil_div(r_.slots, batch_));
  }

  bool try_slabs() {
    const std::int64_t count = reduced_.count;
    const std::int64_t inner = reduced_.strides[0];
    if (!traits_.is_tuned || reduced_.rank > 1 || count < 2 || count > 64 || inner < 1 || inner >= kWarp)
      return false;
    if (inner == 1 && count * traits_.element_bytes > 96) return false;
    const int outer = inner == 1 ? 0 : 1;
    if (r_.kept.rank != outer + 1 || stride(outer) != count * inner) return false;
    if (inner > 1 && (extent(0) != inner || stride(0) != 1)) return false;
    // One packet is kept for the way from the aligned address before the first.
    std::int64_t slabs = (kSlabBytes - 16) / traits_.element_bytes / (count * inner);
    slabs = std::min(slabs, std::max(outputs_ / inner / wave(), kReduceThreads / inner));
    r_.walk = ReduceWalk::slabs;
    r_.slab_length = count * inner;
    share_across(static_cast<int>(inner), 1, static_cast<int>(slabs));
    return true;
  }

  bool try_packets() {
    const std::int64_t length = traits_.packet_length;
    const std::int64_t run = reduced_.extents[0];
    if (reduced_.strides[0] != 1 || run < length) return false;
    if (reduced_.rank == 1) {
      if (run / length >= kMostSlots) return false;
      r_.walk = ReduceWalk::packets;
      r_.slots = run / length;
    } else {
      if (!traits_.is_tuned || !r_.has_divisors) return false;
      const std::int64_t packets = ceil_div(run + (is_aligned(length, 0, 1) ? 0 : length - 1), length);
      r_.divisors[0] = Divisor(static_cast<std::uint32_t>(packets));
      r_.walk = ReduceWalk::runs;
      r_.slots = reduced_.count / run * packets;
    }
    batch_ = 4;
    find_readable_bytes();
    const int least = power_of_two(r_.slots / 4, 2, 4);
    share_among_neighbours(power_of_two(wanted_lanes(outputs_, 4), least, kReduceThreads));
    return true;
  }

  bool try_few_rows() {
    if (!traits_.is_light || r_.saved_states != nullptr || plan_.is_inner() || extent(0) < kWarp) return false;
    if (reduced_.rank > 1 || r_.kept.rank > 2 || reduced_.count >= kMostSlots) return false;
    constexpr int kOut = ReductionPlan::kOutput;
    const std::int64_t length = traits_.packet_length;
    const std::int64_t output_bytes = length * itemsize(plan_.kept.dtypes[kOut]);
    const bool reads_packets = stride(0) == 1 && extent(0) % length == 0 && is_aligned(length, 1, 0);
    const bool writes_packets = r_.kept.axes[0].strides[kOut] == 1 &&
                                (r_.kept.rank == 1 || r_.kept.axes[1].strides[kOut] % length == 0) &&
                                reinterpret_cast<std::uintptr_t>(r_.kept.data[kOut]) % output_bytes == 0;
    const bool aligned = reads_packets && writes_packets;
    const std::int64_t each = aligned ? length : kColumnsPerThread;
    if (reduced_.count > 16 && outputs_ / each < kThreadsToFill) return false;
    r_.walk = ReduceWalk::few_rows;
    r_.is_aligned = aligned;
    share_across(kReduceThreads, 1, static_cast<int>(each));
    return true;
  }

  bool try_columns() {
    if (!traits_.is_tuned || plan_.is_inner() || extent(0) < kWarp || outputs_ < 128) return false;
    if (reduced_.count >= kMostSlots || (reduced_.rank > 1 && (plan_.is_ordered || !r_.has_divisors))) return false;
    r_.walk = ReduceWalk::columns;
    // With few rows, writing the outputs side by side matters more than reading packets.
    r_.is_aligned = reduced_.count > 8 && stride(0) == 1 && extent(0) % kColumnsPerThread == 0 &&
                    is_aligned(kColumnsPerThread, 1, 0);
    batch_ = 4;
    const int lanes = power_of_two(wanted_lanes(outputs_ / kColumnsPerThread, 1), 1, kReduceThreads / kWarp);
    share_across(kReduceThreads / lanes, lanes, kColumnsPerThread);
    return true;
  }

  void use_elements() {
    r_.walk = ReduceWalk::elements;
    batch_ = 16;
    const std::int64_t wanted = wanted_lanes(outputs_, 1);
    if (plan_.is_inner()) {
      return share_among_neighbours(power_of_two(wanted, power_of_two(r_.slots / 4, 1, 8), kReduceThreads));
    }
    // Whole short rows go side by side, so that a warp reads one stretch of memory.
    const auto row = static_cast<int>(extent(0) <= kReduceThreads / 2 ? extent(0) : 2 * kWarp);
    const auto lanes = static_cast<int>(std::clamp<std::int64_t>(wanted, 1, kReduceThreads / row));
    share_across(kReduceThreads / lanes / row * row, lanes, 1);
  }

  const ReductionPlan& plan_;
  const ReducedAxes& reduced_;
  ReducerTraits traits_;
  std::int64_t outputs_;
  int batch_ = 1;  ///< The slots that a thread loads at once.
  GpuReduction r_{};
};

}  // namespace

void plan_gpu_reduction(const ReductionPlan& plan, ReducerTraits traits, std::span<std::byte> workspace,
                        ReduceLauncher launcher, const void* closure) {
  for_each_gpu_piece(
      plan.kept, [&](const GpuPlan& kept) { Planner(plan, kept, traits).launch(workspace, launcher, closure); });
}

}  // namespace ndrt::detail
