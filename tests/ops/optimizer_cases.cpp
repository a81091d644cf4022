#include "tests/ops/op_cases.h"

namespace ndrt::test {

OpCases optimizer_cases() { return {}; }

}  // namespace ndrt::test
