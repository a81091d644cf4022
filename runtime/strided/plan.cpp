#include <ndrt/runtime/detail/plan.h>

#include <cstdlib>

#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

/// One axis serves if every operand is a single element, or dense and of the first one's shape.
bool plan_flat(Plan& plan, const Plan::Views& views) {
  const Shape& shape = views[0]->shape();
  plan.rank = 1;
  plan.axes[0] = {plan.size, {}};
  std::int64_t* stride = plan.axes[0].strides;
  for (const ArrayView* view : views) {
    if (view->is_dense() && view->shape() == shape) {
      *stride = 1;
    } else if (view->ndim() != 0) {
      return false;
    }
    ++stride;
  }
  return true;
}

void collect_axes(Plan& plan, const Plan::Views& views) {
  const Shape& shape = views[0]->shape();
  Shape strides[kMaxOperands];
  for (int k = 0; k < plan.operands; ++k) strides[k] = broadcast_strides(*views[k], shape);
  plan.rank = 0;
  for (std::size_t source = shape.size(); plan.size > 1 && source-- > 0;) {
    if (shape[source] == 1) continue;
    Plan::Axis axis{shape[source], {}};
    // Order does not matter, so an axis along which the output descends is walked from its other end.
    const bool reversed = strides[0][source] < 0;
    for (int k = 0; k < plan.operands; ++k) {
      axis.strides[k] = reversed ? -strides[k][source] : strides[k][source];
      if (reversed) plan.data[k] += strides[k][source] * (axis.extent - 1) * itemsize(plan.dtypes[k]);
    }
    int place = plan.rank++;
    for (; place > 0 && plan.axes[place - 1].strides[0] > axis.strides[0]; --place) {
      plan.axes[place] = plan.axes[place - 1];
    }
    plan.axes[place] = axis;
  }
  if (plan.rank == 0) plan.axes[plan.rank++] = {plan.size, {1, 1, 1, 1}};
}

void merge_axes(Plan& plan) {
  int last = 0;
  for (int axis = 1; axis < plan.rank; ++axis) {
    bool continues = true;
    for (int k = 0; k < plan.operands; ++k) {
      continues &= plan.axes[axis].strides[k] == plan.axes[last].strides[k] * plan.axes[last].extent;
    }
    if (continues) {
      plan.axes[last].extent *= plan.axes[axis].extent;
    } else {
      plan.axes[++last] = plan.axes[axis];
    }
  }
  plan.rank = last + 1;
}

}  // namespace

Plan::Plan(const Plan::Views& views) : size(views[0]->size()) {
  for (const ArrayView* view : views) {
    data[operands] = address(*view);
    dtypes[operands++] = view->dtype();
  }
  if (plan_flat(*this, views)) return;
  collect_axes(*this, views);
  merge_axes(*this);
}

int Plan::transposed_axis() const {
  for (int k = 1; k < operands; ++k) {
    int fastest = 0;
    for (int axis = 1; axis < rank; ++axis) {
      const std::int64_t stride = std::abs(axes[axis].strides[k]);
      if (stride != 0 && stride < std::abs(axes[fastest].strides[k])) fastest = axis;
    }
    if (fastest != 0) return fastest;
  }
  return 0;
}

std::array<std::int64_t, kMaxOperands> Plan::locate(std::int64_t index, int first) const {
  std::array<std::int64_t, kMaxOperands> offsets{};
  for (int axis = first; axis < rank; ++axis) {
    std::int64_t position = index;
    if (axis + 1 < rank) {
      index /= axes[axis].extent;
      position -= index * axes[axis].extent;
    }
    for (int k = 0; k < kMaxOperands; ++k) offsets[k] += position * axes[axis].strides[k];
  }
  return offsets;
}

void Plan::narrow(int axis, std::int64_t begin, std::int64_t extent) {
  for (int k = 0; k < operands; ++k) {
    if (data[k] != nullptr) data[k] += begin * axes[axis].strides[k] * itemsize(dtypes[k]);
  }
  size = size / axes[axis].extent * extent;
  axes[axis].extent = extent;
}

}  // namespace ndrt::detail
