#include "ops/core/families.h"

namespace ndrt::detail {

OpList lookup_ops() { return {}; }

}  // namespace ndrt::detail
