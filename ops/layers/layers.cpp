#include "ops/core/families.h"

namespace ndrt::inline v1::detail {

OpList layer_ops() { return {}; }

}  // namespace ndrt::inline v1::detail
