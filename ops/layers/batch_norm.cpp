#include "ops/core/families.h"

namespace ndrt::detail {

OpList batch_norm_ops() { return {}; }

}  // namespace ndrt::detail
