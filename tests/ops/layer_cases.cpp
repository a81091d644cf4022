#include "tests/ops/op_cases.h"

namespace ndrt::test {

OpCases layer_cases() { return {}; }

}  // namespace ndrt::test
