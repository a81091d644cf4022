// test_print.py compares the values with NumPy's text. These are the cases that a file cannot hold.

#include <ndrt/runtime/from_host.h>
#include <ndrt/runtime/memory.h>

#include <algorithm>

#include "runtime/internal/array_impl.h"
#include "tests/support/devices.h"

namespace ndrt::test {
namespace {

NDRT_SUITE_ON_EACH_DEVICE(Print);

TEST_P(Print, ShowsAViewByItsLogicalValues) {
  const NDArray x = array({{0.F, 1.F, 2.5F}, {3.F, 4.F, 5.F}}, context);
  EXPECT_EQ(to_string(detail::make_view(x, {3, 2}, {1, 3})),
            "\n[[0.  3. ]\n [1.  4. ]\n [2.5 5. ]]\n<NDArray 3x2 @" + to_string(context) + ">");
}

TEST_P(Print, FetchesOnlyTheCornersOfALargeArray) {
  const NDArray terabytes = detail::make_view(array({7}, context), {1 << 20, 1 << 20}, {0, 0});
  reset_peak_memory(context);
  EXPECT_THAT(to_string(terabytes),
              testing::StartsWith("\n[[7 7 7 ... 7 7 7]\n [7 7 7 ... 7 7 7]\n [7 7 7 ... 7 7 7]\n ...\n"));
  EXPECT_LE(memory_stats(context).peak_in_use - memory_stats(context).in_use, 1024);
}

TEST_P(Print, ShowsOneEntryAtEachEndIfThreeWouldBeTooMany) {
  Shape shape;
  Shape strides;
  shape.resize(kMaxRank, 9);
  strides.resize(kMaxRank, 0);
  strides.back() = 1;
  const std::string text =
      to_string(detail::make_view(array({1, 2, 3, 4, 5, 6, 7, 8, 9}, context), shape, strides));
  EXPECT_THAT(text, testing::StartsWith("\n[[[[[[[[[[[[[[[[1 ... 9]\n"));
  EXPECT_EQ(std::ranges::count(text, '1'), 1 << 15);
}

TEST_P(Print, GivesBfloat16ItsShortestDigits) {
  EXPECT_THAT(to_string(array({bfloat16(0.1F), bfloat16(3.14159F)}, context)), testing::HasSubstr("[0.1  3.14]"));
}

TEST(PrintUndefined, DoesNotThrow) { EXPECT_EQ(to_string(NDArray()), "<NDArray undefined>"); }

}  // namespace
}  // namespace ndrt::test
