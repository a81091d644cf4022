// Which GPUs count, on machines that the stand-ins for CUDA and NVML make up.

#include <gmock/gmock.h>
#include <ndrt/runtime/devices.h>
#include <ndrt/runtime/from_host.h>

#include <cstdlib>

#include "runtime/process/gpu_support.h"
#include "tests/stand_ins/cuda_library.h"
#include "tests/support/devices.h"

namespace ndrt::test {
namespace {

using detail::CudaBuild;
using stand_in::machine;
using testing::HasSubstr;

constexpr int kUsable = NDRT_BUILT_ARCHITECTURE;
constexpr int kTooOld = 61;

/// Runs the expectations in a process that has not counted yet. `warnings` is a pattern for its stderr.
void in_new_process(void (*body)(), const char* warnings = "^$") {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((body(), std::exit(testing::Test::HasFailure() ? 1 : 0)), testing::ExitedWithCode(0), warnings);
}

int count_with(const char* visible) {
  setenv("CUDA_VISIBLE_DEVICES", visible, 1);
  return num_gpus();
}

TEST(GpuCountDeathTest, FollowsTheVariableUntilWeStartCuda) {
  in_new_process([] {
    EXPECT_EQ(num_gpus(), 2);
    EXPECT_EQ(count_with(""), 0);
    EXPECT_ERROR(gpu(), device, "CUDA_VISIBLE_DEVICES='' leaves no GPU visible");
    EXPECT_EQ(Context::best(), cpu());
    EXPECT_EQ(count_with("1"), 1);
    EXPECT_FALSE(stand_in::has_started());
    EXPECT_EQ(Context::best(), gpu(0));
    EXPECT_EQ(count_with("0,1"), 1);
  });
}

TEST(GpuCountDeathTest, IsWhatCudaSawWhenAnotherLibraryStartedIt) {
  in_new_process([] {
    EXPECT_EQ(count_with("0,1"), 2);
    setenv("CUDA_VISIBLE_DEVICES", "0", 1);
    stand_in::start_cuda();
    EXPECT_EQ(count_with("0,1"), 1);
  });
}

void meet_old_driver() {
  machine().driver = 11080;
  EXPECT_EQ(num_gpus(), 0);
  EXPECT_ERROR(gpu(), device, "or later, and the installed one is for CUDA 11.8");
  EXPECT_EQ(Context::best(), cpu());
  EXPECT_EQ(Context::best(), cpu());
  EXPECT_EQ(stand_in::has_started(), !machine().has_nvml);
}

TEST(GpuCountDeathTest, AnOldDriverLeavesNoGpuAndOneWarning) {
  constexpr const char* kOneLine = "^[^\n]*unusable[^\n]*needs NVIDIA driver[^\n]*\n$";
  in_new_process(meet_old_driver, kOneLine);
  in_new_process([] { machine().has_nvml = false, meet_old_driver(); }, kOneLine);
}

TEST(GpuCountDeathTest, AnUnusableGpuKeepsItsNumber) {
  in_new_process([] {
    machine().architectures = {kTooOld, kUsable};
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
    EXPECT_EQ(num_gpus(), 1);
    EXPECT_ERROR(gpu(0), device, "the GPU is an sm_61");
    EXPECT_FALSE(stand_in::has_started());
    EXPECT_EQ(Context::best(), gpu(1));
    EXPECT_FALSE(stand_in::has_context(0));
    EXPECT_EQ(stand_in::current_device(), -1);
    EXPECT_THAT(describe_installation(), testing::ContainsRegex("gpu\\(0\\): unusable.*gpu\\(1\\)"));
  });
}

TEST(GpuCountDeathTest, OnlyCudaKnowsItsOwnOrderOfUnlikeGpus) {
  in_new_process([] {
    machine().architectures = {kTooOld, kUsable};
    EXPECT_EQ(count_with("GPU-0"), 0);
    EXPECT_EQ(count_with("GPU-1"), 1);
    EXPECT_FALSE(stand_in::has_started());
    EXPECT_EQ(count_with("0"), 1);
    EXPECT_TRUE(stand_in::has_started());
  });
}

TEST(GpuCountDeathTest, TheBestIsTheFirstThatStarts) {
  in_new_process([] {
    machine().busy_device = 0;
    EXPECT_EQ(Context::best(), gpu(1));
    EXPECT_EQ(array({4}, Context::best()).item<int>(), 4);
  });
}

TEST(CudaBuilds, NameTheDriverThatTheyNeed) {
  EXPECT_THAT((CudaBuild{13000, "90"}.problem_with_driver(12090)),
              HasSubstr("CUDA 13.0, which needs NVIDIA driver 580"));
  EXPECT_THAT((CudaBuild{12040, "90"}.problem_with_driver(11080)), HasSubstr("driver 525 or later"));
  EXPECT_THAT((CudaBuild{12090, "90"}.problem_with_driver(12020)), HasSubstr("driver 550 or later"));
  EXPECT_THAT((CudaBuild{20000, "90"}.problem_with_driver(13000)), HasSubstr("driver for CUDA 20.0 or later"));
  EXPECT_EQ((CudaBuild{12040, "90"}.problem_with_driver(12000)), "");
  EXPECT_EQ((CudaBuild{13010, "90"}.problem_with_driver(13000)), "");
}

TEST(CudaBuilds, RunMachineCodeWithinAFamilyAndPtxUnderANewDriver) {
  const auto problem = [](const char* built, int architecture, int driver = 12090) {
    return CudaBuild{12090, built}.problem_with_gpu(architecture, driver);
  };
  EXPECT_EQ(problem("75-real 80-real", 89, 12040), "");
  EXPECT_THAT(problem("75-real 80-real", 90), HasSubstr("rebuild it with CUDAARCHS=90"));
  EXPECT_THAT(problem("86", 80), HasSubstr("none for the GPU's sm_80"));
  EXPECT_EQ(problem("80", 120), "");
  EXPECT_THAT(problem("75-virtual", 75, 12080),
              HasSubstr("only PTX for the GPU's sm_75, which needs NVIDIA driver 575"));
  EXPECT_EQ(problem("75-virtual 90-real", 90, 12040), "");
  EXPECT_NE(problem("100a", 103), "");
  EXPECT_EQ(problem("100f", 103), "");
  EXPECT_NE(problem("100f", 120), "");
  EXPECT_EQ(problem("all-major", 90), "");
}

}  // namespace
}  // namespace ndrt::test
