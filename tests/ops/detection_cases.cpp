#include "tests/ops/op_cases.h"

namespace ndrt::test {

OpCases detection_cases() { return {}; }

}  // namespace ndrt::test
