// Built with --default-stream per-thread, as a user's kernels may be.

#include <ndrt/runtime/from_host.h>
#include <ndrt/runtime/launch.cuh>

#include <thread>

#include "tests/support/devices.h"

namespace ndrt::test {
namespace {

__global__ void store_later(int* place, int value, int milliseconds) {
  for (int i = 0; i < 10 * milliseconds; ++i) __nanosleep(100000);
  *place = value;
}

class PerThreadStreams : public OnGpu {};

TEST_F(PerThreadStreams, ALaunchOnTheCurrentStreamFollowsAnotherThreads) {
  const NDArray x = array({0}, context);
  int* place = x.mutable_data<int>();
  launch(store_later, {1, 1}, current_stream(context), place, 1, 100);
  std::thread([&] { launch(store_later, {1, 1}, current_stream(context), place, 2, 0); }).join();
  EXPECT_EQ(x.item<int>(), 2);
}

}  // namespace
}  // namespace ndrt::test
