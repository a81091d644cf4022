#include <ndrt/runtime/from_host.h>

#include <functional>
#include <thread>

#include "runtime/internal/copy.h"
#include "runtime/internal/cuda/event.h"
#include "tests/support/devices.h"
#include "tests/support/gpu_tools.h"

namespace ndrt::test {
namespace {

using testing::Each;

class Streams : public OnGpu {
 protected:
  NDArray zeros() const { return array(std::vector<float>(1000), context); }

  void fill_slowly(const NDArray& x, float value) const {
    slow_fill(current_stream(context), x.mutable_data<float>(), x.size(), value, 20);
  }
};

TEST_F(Streams, WorkOnAnotherStreamWaitsForTheWriterEvenOnceItIsDestroyed) {
  const NDArray x = zeros();
  {
    const auto stream = make_stream();
    const StreamScope scope(context, stream.get());
    EXPECT_EQ(current_stream(context), stream.get());
    fill_slowly(x, 5);
  }
  EXPECT_EQ(current_stream(context), nullptr);
  EXPECT_THAT(detail::dense_copy(x).to_vector<float>(), Each(5));
}

TEST_F(Streams, AScopeSeesWhatTheCallerQueuedOnItsStream) {
  const NDArray x = zeros();
  float* data = x.mutable_data<float>();
  waitall();
  const auto stream = make_stream();
  slow_fill(stream.get(), data, x.size(), 3, 20);
  const int callers_device = num_gpus() - 1;
  ASSERT_EQ(cudaSetDevice(callers_device), cudaSuccess);
  {
    const StreamScope scope(context, stream.get());
    EXPECT_THAT(detail::dense_copy(x).to_vector<float>(), Each(3));
  }
  int device = -1;
  cudaGetDevice(&device);
  EXPECT_EQ(device, callers_device);
  cudaSetDevice(0);
}

TEST_F(Streams, AKernelThatIsLaunchedEarlyWaitsForTheHostsKernelCopyOrEvent) {
  const auto stream = make_stream();
  const auto other = make_stream();
  const StreamScope scope(context, stream.get());
  const NDArray x = zeros();
  const NDArray spare = zeros();
  const NDArray seen = zeros();
  float* data = x.mutable_data<float>();
  float* spare_data = spare.mutable_data<float>();
  const detail::cuda::Event filled(context.device_id());
  const std::function<void(float)> fills[] = {
      [&](float value) { slow_fill(stream.get(), data, x.size(), value, 20); },
      [&](float value) {
        slow_fill(stream.get(), spare_data, x.size(), value, 20);
        cudaMemcpyAsync(data, spare_data, x.nbytes(), cudaMemcpyDeviceToDevice, stream.get());
      },
      [&](float value) {
        slow_fill(other.get(), data, x.size(), value, 20);
        filled.record(other.get());
        slow_fill(stream.get(), nullptr, 0, 0, 1);
        filled.hold_back(stream.get());
      }};
  float value = 0;
  // The first round loads the kernels, which waits.
  for (int round = 0; round < 2; ++round) {
    for (const auto& fill : fills) {
      fill(++value);
      detail::transfer(seen, x);
      EXPECT_THAT(seen.to_vector<float>(), Each(value));
    }
  }
}

TEST_F(Streams, AWriteOrAReuseWaitsForReadersOnOtherStreams) {
  for (const bool reuse : {false, true}) {
    NDArray source = zeros();
    const NDArray nines = array(std::vector<float>(1000, 9), context);
    const NDArray copy = zeros();
    const auto stream = make_stream();
    {
      const StreamScope scope(context, stream.get());
      fill_slowly(copy, 1);
      detail::transfer(copy, source);
    }
    if (reuse) {
      source = NDArray();
      source = empty({1000}, context);
    }
    detail::transfer(source, nines);
    EXPECT_THAT(copy.to_vector<float>(), Each(0));
  }
}

TEST_F(Streams, AWriteWaitsForWhatTheLastWriterHasReadSince) {
  const NDArray x = zeros();
  const NDArray nines = array(std::vector<float>(1000, 9), context);
  const NDArray copy = zeros();
  const auto stream = make_stream();
  const auto on_other_stream = [&](const NDArray& destination, const NDArray& source) {
    const StreamScope scope(context, stream.get());
    detail::transfer(destination, source);
  };
  on_other_stream(zeros(), nines);
  on_other_stream(zeros(), x);
  fill_slowly(copy, 1);
  detail::transfer(copy, x);
  on_other_stream(x, nines);
  EXPECT_THAT(copy.to_vector<float>(), Each(0));
}

TEST_F(Streams, TheHostsUncheckedFailureIsNotOurs) {
  leave_a_failed_call_unchecked();
  EXPECT_THAT(detail::dense_copy(zeros()).to_vector<float>(), Each(0));
}

}  // namespace
}  // namespace ndrt::test
