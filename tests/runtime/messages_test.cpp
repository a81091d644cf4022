#include <ndrt/runtime/warnings.h>

#include "runtime/internal/fail.h"
#include "tests/support/devices.h"

namespace ndrt::test {
namespace {

TEST(Suggestions, AreOnlyOfSlips) {
  const std::vector<std::string_view> names = {"add",         "cumsum", "greater", "isnan",
                                               "log_softmax", "sin",    "softmax"};
  const std::pair<const char*, const char*> slips[] = {
      {"sofmax", "softmax"}, {"sotfmax", "softmax"}, {"LogSoftmax", "log_softmax"}, {"sni", "sin"}, {"ADD", "add"}};
  for (const auto& [given, meant] : slips)
    EXPECT_EQ(detail::suggest(given, names), fmt::format("; did you mean '{}'?", meant));
  for (const char* other : {"std", "and", "silu", "einsum", "gather", "isinf", "softmin", "in", ""})
    EXPECT_EQ(detail::suggest(other, names), "") << other;
}

TEST(Warnings, GoToTheHandlerAloneWhichMayThrow) {
  std::vector<std::string> heard;
  testing::internal::CaptureStderr();
  EXPECT_FALSE(set_warning_handler([&](std::string_view message) {
    heard.emplace_back(message);
    throw std::runtime_error("dropped");
  }));
  detail::warn("first");
  EXPECT_TRUE(set_warning_handler(nullptr));
  detail::warn("second");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "ndrt: warning: second\n");
  EXPECT_THAT(heard, testing::ElementsAre("first"));
}

}  // namespace
}  // namespace ndrt::test
