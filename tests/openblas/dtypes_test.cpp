// matmul widens half types before it gets here, so this calls the private function.

#include <array>

#include "ops/engine/gemm/gemm.h"
#include "tests/support/devices.h"

namespace ndrt::test {
namespace {

TEST(OpenBlas, LeavesHalfTypesToOurOwnGemm) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    std::array<double, 4> input = {1, 2, 3, 4};
    std::array<double, 4> output = {};
    const detail::Matrices a{input.data(), 2, 2, 2, 1, 0};
    EXPECT_FALSE(detail::gemm_with_openblas({dtype, 1, {output.data(), 2, 2, 2, 1, 0}, a, a}));
    EXPECT_THAT(output, testing::Each(0));
  }
}

}  // namespace
}  // namespace ndrt::test
