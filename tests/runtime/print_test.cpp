// test_print.py compares the values with NumPy's text. These are the cases that a file cannot hold.

#include <ndrt/fmt.h>
#include <ndrt/runtime/from_host.h>
#include <ndrt/runtime/memory.h>
#include <ndrt/runtime/print.h>

#include <algorithm>
#include <iomanip>
#include <sstream>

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

std::string streamed(const auto&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

TEST(PrintOptions, FollowTheStream) {
  const NDArray x = array({1.F, 22.12345F});
  EXPECT_THAT(streamed(x), testing::HasSubstr("[ 1.      22.12345]"));
  EXPECT_THAT(streamed(std::setprecision(2), x), testing::HasSubstr("[ 1.   22.12]"));
  EXPECT_THAT(streamed(std::fixed, std::setprecision(2), x), testing::HasSubstr("[ 1.00 22.12]"));
  EXPECT_THAT(streamed(std::scientific, std::setprecision(1), x), testing::HasSubstr("[1.0e+00 2.2e+01]"));
  EXPECT_THAT(streamed(std::fixed, array({1, 2})), testing::HasSubstr("[1 2]"));
  EXPECT_EQ(streamed(std::setprecision(1), array(std::vector{0.25001}, Shape{})), "0.3 <NDArray @cpu(0)>");
}

TEST(PrintOptions, FollowAFormat) {
  const NDArray loss = array(std::vector{198.333F}, Shape{});
  EXPECT_EQ(fmt::format("{} {:.2f} {:>9.1e}", loss, loss, loss), "198.333 <NDArray @cpu(0)> 198.33   2.0e+02");
  EXPECT_EQ(fmt::format("{:.1f}", array({1., 22.16})), "\n[ 1.0 22.2]\n<NDArray 2 @cpu(0)>");
  EXPECT_EQ(fmt::format("{:.<1}", loss), to_string(loss));
  for (const char* format : {"{:.{}}", "{:.2d}"})
    EXPECT_THROW(static_cast<void>(fmt::format(fmt::runtime(format), loss, 3)), fmt::format_error) << format;
}

TEST(PrintOptions, HoldUntilTheyAreSetAgain) {
  const NDArray x = array({0.123F, 1.F, 2.F, 3.F, 4.F});
  set_print_options({.precision = 1, .threshold = 4, .edgeitems = 1});
  EXPECT_THAT(to_string(x), testing::HasSubstr("[0.1 ... 4. ]"));
  EXPECT_THAT(to_string(x, {.linewidth = 14}), testing::HasSubstr("[0.123 1.\n 2.    3.\n 4.   ]"));
  EXPECT_ERROR(set_print_options({.precision = -1}), value, "at least 0");
  EXPECT_EQ(print_options().precision, 1);
  set_print_options({});
}

TEST(PrintUndefined, DoesNotThrow) { EXPECT_EQ(to_string(NDArray()), "<NDArray undefined>"); }

}  // namespace
}  // namespace ndrt::test
