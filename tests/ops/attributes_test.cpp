#include <ndrt/ndrt.h>

#include "tests/support/devices.h"

namespace ndrt::test {
namespace {

using testing::ElementsAre;

TEST(AttributeText, ReadsWhatMxnetWrites) {
  for (const char* shape : {"(3, 2)", "(3,2)", "[3, 2]", "(3L, 2L)", " (3, 2,) "}) {
    EXPECT_EQ(invoke("zeros", {}, {{"shape", shape}, {"ctx", "cpu(0)"}, {"dtype", "None"}}).shape(), (Shape{3, 2}));
  }
  const NDArray x = array({{1.0, 2.0}, {3.0, 4.0}});
  EXPECT_EQ(invoke("sum", {x}, {{"axis", "()"}, {"keepdims", "True"}}).shape(), (Shape{1, 1}));
  EXPECT_THAT(invoke("sum", {x}, {{"axis", "-1"}, {"keepdims", "0"}}).to_vector<int>(), ElementsAre(3, 7));
  EXPECT_THAT(invoke("cumsum", {x}, {{"axis", "None"}}).to_vector<int>(), ElementsAre(1, 3, 6, 10));
  EXPECT_EQ(invoke("clip", {x[{0, 0}]}, {{"a_min", "-inf"}, {"a_max", "1e-05"}}).item<double>(), 1e-5);
}

TEST(AttributeText, RefusesAnythingElse) {
  for (const char* shape : {"", "(", "(3, 2]", "(3 2)", "(,)", "(1.5,)", "3x2", "(99999999999999999999,)"}) {
    EXPECT_ERROR(invoke("zeros", {}, {{"shape", shape}}), type, "zeros: attribute 'shape'", shape);
  }
  EXPECT_ERROR(invoke("zeros", {}, {{"ctx", "gpu(99)"}}), device, "gpu(99)");
  EXPECT_ERROR(invoke("reshape", {zeros({1})}), value, "reshape: attribute 'shape' is missing");
}

}  // namespace
}  // namespace ndrt::test
