#include "ops/core/families.h"
#include "ops/detection/boxes.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {

DType convert_to_real(Inference& call, std::size_t count) {
  DType dtype = call.input(0).dtype();
  require_floating(dtype);
  for (std::size_t i = 1; i < count; ++i) dtype = promote(dtype, call.input(i).dtype());
  for (std::size_t i = 0; i < count; ++i) {
    if (call.input(i).dtype() != widened(dtype)) call.convert(i, widened(dtype));
  }
  return dtype;
}

OpList detection_ops() {
  OpList ops = {&box_nms_op(), &multibox_target_op()};
  for (const OpList& more : {multibox_ops(), region_ops()}) ops.insert(ops.end(), more.begin(), more.end());
  return ops;
}

}  // namespace ndrt::detail
