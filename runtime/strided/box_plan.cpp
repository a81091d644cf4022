#include "runtime/strided/box_plan.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <tuple>

namespace ndrt::detail {
namespace {

constexpr std::int64_t kCapacity = std::int64_t{BoxPlan::kItems} * BoxPlan::kMostThreads;

/// A plan's axes, fastest first on one side.
Shape order_on(const Plan& plan, int side) {
  Shape order;
  order.resize(plan.rank);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::int64_t axis) { return std::abs(plan.axes[axis].strides[side]); });
  return order;
}

/// Grows a box, always on the side where its run of neighbouring elements is shorter.
Shape choose_box(const Plan& plan, const Shape (&orders)[2]) {
  Shape box;
  box.resize(plan.rank, 1);
  while (true) {
    const std::int64_t volume = std::accumulate(box.begin(), box.end(), std::int64_t{1}, std::multiplies<>());
    std::int64_t shortest = INT64_MAX;
    std::int64_t chosen = -1;
    std::int64_t grown = 0;
    for (const Shape& order : orders) {
      std::int64_t run = 1;
      for (const std::int64_t axis : order) {
        const std::int64_t extent = plan.axes[axis].extent;
        run *= box[axis];
        if (box[axis] == extent) continue;
        const std::int64_t most = std::min({2 * box[axis], extent, kCapacity / (volume / box[axis])});
        if (most > box[axis] && run < shortest) std::tie(shortest, chosen, grown) = std::tuple(run, axis, most);
        break;
      }
    }
    if (chosen < 0) break;
    box[chosen] = grown;
  }
  // Even shares leave the least to be copied twice, and multiples of 8 keep aligned rows aligned.
  for (int axis = 0; axis < plan.rank; ++axis) {
    const std::int64_t extent = plan.axes[axis].extent;
    const std::int64_t even = ceil_div(extent, ceil_div(extent, box[axis]));
    box[axis] = extent % 8 == 0 && round_up(even, 8) <= box[axis] ? round_up(even, 8) : even;
  }
  return box;
}

}  // namespace

BoxPlan::BoxPlan(const Plan& plan) : destination(plan.data[kDestination]), source(plan.data[kSource]) {
  const Shape orders[2] = {order_on(plan, kDestination), order_on(plan, kSource)};
  const Shape box = choose_box(plan, orders);
  const auto stride = [&](std::int64_t axis, int side) {
    return static_cast<std::int32_t>(plan.axes[axis].strides[side]);
  };

  // Shared memory has the source's order. Odd strides spread the other order over its banks.
  Shape shared_strides = box;
  for (const std::int64_t axis : orders[kSource]) {
    if (box[axis] == 1) continue;
    if (shared_elements >= 16) shared_elements |= 1;
    shared_strides[axis] = shared_elements;
    shared_elements *= box[axis];
    volume *= box[axis];
  }
  for (const Side side : {kDestination, kSource}) {
    inner_rank = 0;
    for (const std::int64_t axis : orders[side]) {
      if (box[axis] == 1) continue;
      inner[side][inner_rank++] = {Divisor(box[axis]), stride(axis, side),
                                   static_cast<std::uint32_t>(shared_strides[axis])};
    }
  }
  for (const std::int64_t axis : orders[kDestination]) {
    const std::int64_t extent = plan.axes[axis].extent;
    if (box[axis] == extent) continue;
    const auto count = static_cast<std::uint32_t>(ceil_div(extent, box[axis]));
    outer[outer_rank++] = {Divisor(count),
                           static_cast<std::int32_t>(box[axis]),
                           static_cast<std::int32_t>(extent - box[axis]),
                           {stride(axis, kDestination), stride(axis, kSource)}};
    boxes *= count;
    for (const std::int64_t positions : {box[axis], extent}) {
      shares_sectors |= positions * stride(axis, kDestination) * itemsize(plan.dtypes[kDestination]) % 32 != 0;
    }
  }
}

}  // namespace ndrt::detail
