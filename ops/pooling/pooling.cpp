#include "ops/core/families.h"

namespace ndrt::detail {

OpList pooling_ops() { return {}; }

}  // namespace ndrt::detail
