#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <ndrt/runtime/context.h>
#include <ndrt/runtime/error.h>
#include <ndrt/runtime/execution.h>

#include <cstdlib>
#include <string>

namespace ndrt::test {

/// A test on one context. Without a GPU it is skipped, unless NDRT_REQUIRE_GPU is set, when it fails.
class OnContext : public testing::Test {
 protected:
  void use_gpu() {
    if (num_gpus() > 0) {
      context = gpu();
      return;
    }
    const char* required = std::getenv("NDRT_REQUIRE_GPU");
    if (required != nullptr && std::string(required) == "1")
      FAIL() << "NDRT_REQUIRE_GPU is set, but there is no GPU";
    GTEST_SKIP() << "no GPU";
  }

  void TearDown() override { EXPECT_NO_THROW(waitall()) << "the test left an error pending"; }

  Context context;
};

class OnGpu : public OnContext {
 protected:
  void SetUp() override { use_gpu(); }
};

class OnEachDevice : public OnContext, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    if (std::string(GetParam()) == "gpu") use_gpu();
  }
};

/// Declares a suite whose TEST_Ps run once on the CPU and once on the GPU.
#define NDRT_SUITE_ON_EACH_DEVICE(Suite)                           \
  class Suite : public ndrt::test::OnEachDevice {};                \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("cpu", "gpu"), \
                           [](const auto& device) { return std::string(device.param); })

template <class Action>
testing::AssertionResult fails_with(const Action& action, ErrorKind kind,
                                    std::initializer_list<std::string> parts) {
  try {
    action();
  } catch (const Error& error) {
    const std::string message = error.what();
    if (error.kind() != kind)
      return testing::AssertionFailure() << "kind " << static_cast<int>(error.kind()) << ": " << message;
    for (const std::string& part : parts) {
      if (message.find(part) == std::string::npos)
        return testing::AssertionFailure() << "no '" << part << "' in: " << message;
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

/// Expects an Error of a kind, whose message holds each of the remaining arguments.
#define EXPECT_ERROR(statement, kind, ...) \
  EXPECT_TRUE(ndrt::test::fails_with([&] { static_cast<void>(statement); }, ndrt::ErrorKind::kind, {__VA_ARGS__}))

}  // namespace ndrt::test
