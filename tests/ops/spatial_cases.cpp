#include "tests/ops/op_cases.h"

namespace ndrt::test {

OpCases spatial_cases() { return {}; }

}  // namespace ndrt::test
