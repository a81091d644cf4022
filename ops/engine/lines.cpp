#include "ops/engine/lines.h"

#include <optional>

namespace ndrt::detail {
namespace {

Plan plan_starts(const Plan::Views& views, int axis) {
  std::optional<ArrayView> starts[kMaxOperands];
  Plan::Views operands;
  for (const ArrayView* view : views) {
    Shape shape = view->shape();
    shape[axis] = 1;
    operands.push_back(&starts[operands.size()].emplace(address(*view), view->dtype(), shape, view->strides()));
  }
  return Plan(operands);
}

}  // namespace

Lines::Lines(const Plan::Views& views, int along) : axis(along), starts(plan_starts(views, axis)) {
  for (std::size_t k = 0; k < views.size(); ++k) {
    lengths[k] = views[k]->shape()[axis];
    strides[k] = views[k]->strides()[axis];
  }
}

}  // namespace ndrt::detail
