#include "ops/core/families.h"

namespace ndrt::detail {

OpList resize_ops() { return {}; }

}  // namespace ndrt::detail
