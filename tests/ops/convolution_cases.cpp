#include "tests/ops/op_cases.h"

namespace ndrt::test {

OpCases convolution_cases() { return {}; }

}  // namespace ndrt::test
