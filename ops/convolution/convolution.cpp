#include "ops/core/families.h"

namespace ndrt::detail {

OpList convolution_ops() { return {}; }

}  // namespace ndrt::detail
