// What needs a second GPU, or one that fails, against the stand-in for CUDA.

#include <ndrt/runtime/from_host.h>
#include <ndrt/runtime/memory.h>

#include <thread>

#include "runtime/internal/copy.h"
#include "tests/stand_ins/cuda_library.h"
#include "tests/support/devices.h"
#include "tests/support/gpu_tools.h"

namespace ndrt::test {
namespace {

/// Each check runs in a process that has not started CUDA.
class TwoGpusDeathTest : public testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

void use_only_the_second_gpu() {
  // Before the library's own handler is registered, so that it runs after that.
  std::atexit([] { std::_Exit(stand_in::has_context(0) || stand_in::current_device() != -1 ? 1 : 0); });
  static NDArray x = array({1, 2, 3}, gpu(1));
  std::thread([] {
    const NDArray copy = detail::dense_copy(x);
    to_string(copy);
    memory_stats(gpu(1));
    waitall();
    check_errors();
    empty_cache(gpu(1));
  }).join();
  std::exit(2);
}

TEST_F(TwoGpusDeathTest, UsingOnlyTheSecondNeverStartsTheFirst) {
  EXPECT_EXIT(use_only_the_second_gpu(), testing::ExitedWithCode(0), "");
}

void meet_failure(int code) {
  const NDArray x = array({1}, gpu(0));
  stand_in::fail_waits_with(static_cast<cudaError_t>(code));
  const bool is_fatal = fails_with([&] { x.wait_to_read(); }, ErrorKind::device_fault, {"is lost"});
  stand_in::fail_waits_with(cudaSuccess);
  std::exit(is_fatal && fails_with([] { empty({1}, gpu(0)); }, ErrorKind::device_fault, {"is lost"}) ? 0 : 1);
}

TEST_F(TwoGpusDeathTest, EveryErrorThatEndsAContextLosesTheGpu) {
  for (const int code : {214, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911})
    EXPECT_EXIT(meet_failure(code), testing::ExitedWithCode(0), "") << code;
}

TEST(TwoGpus, TheCallersDeviceStaysCurrent) {
  cudaSetDevice(0);
  EXPECT_EQ(array({4}, gpu(1)).item<int>(), 4);
  EXPECT_EQ(stand_in::current_device(), 0);
}

TEST(TwoGpus, FreeingWaitsForTheOtherGpusCopy) {
  const NDArray there = empty({1000}, gpu(1));
  detail::transfer(there, array(std::vector<float>(1000, 7), gpu(0)));
  empty_cache(gpu(0));
  EXPECT_EQ(stand_in::early_frees(), 0);
  EXPECT_THAT(there.to_vector<float>(), testing::Each(7));
}

TEST(TwoGpus, AnotherGpusStreamIsRefused) {
  cudaSetDevice(1);
  const auto stream = make_stream();
  cudaSetDevice(0);
  EXPECT_ERROR(StreamScope(gpu(0), stream.get()), value, "belongs to gpu(1)");
  EXPECT_NO_THROW(StreamScope(gpu(1), stream.get()));
}

}  // namespace
}  // namespace ndrt::test
