#include "tests/ops/op_cases.h"

namespace ndrt::test {

OpCases rnn_cases() { return {}; }

}  // namespace ndrt::test
