#include "ops/core/families.h"

namespace ndrt::inline v1::detail {

OpList rnn_ops() { return {}; }

}  // namespace ndrt::inline v1::detail
