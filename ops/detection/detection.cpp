#include "ops/core/families.h"

namespace ndrt::detail {

OpList detection_ops() { return {}; }

}  // namespace ndrt::detail
