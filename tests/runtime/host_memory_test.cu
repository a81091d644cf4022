// GPU memory that belongs to a host program, or that one uses behind our back.

#include <cuda_runtime.h>
#include <ndrt/runtime/from_host.h>
#include <ndrt/runtime/memory.h>

#include "runtime/internal/copy.h"
#include "tests/support/devices.h"
#include "tests/support/gpu_tools.h"

namespace ndrt::test {
namespace {

using testing::Each;

constexpr std::int64_t kCount = 1000;
constexpr std::size_t kBytes = kCount * sizeof(float);

class HostMemory : public OnGpu {
 protected:
  NDArray filled(float value) const { return array(std::vector<float>(kCount, value), context); }

  /// Makes later work on the current stream wait.
  void delay() const { slow_fill(current_stream(context), nullptr, 0, 0, 100); }
};

TEST_F(HostMemory, ABorrowedBlockGoesBackAfterOurWorkAndWithoutAWait) {
  const NDArray lender = filled(7);
  const NDArray copy = filled(0);
  const auto stream = make_stream();
  for (const StreamHandle handle : {StreamHandle{}, stream.get()}) {
    std::weak_ptr<int> watch;
    {
      const StreamScope scope(context, handle);
      auto owner = std::make_shared<int>();
      watch = owner;
      const NDArray borrowed = borrow(lender.data<float>(), {kCount}, {{}, context, std::move(owner)});
      detail::transfer(copy, borrowed);  // Loads the kernel, which would wait.
      delay();
      detail::transfer(copy, borrowed);
    }
    EXPECT_FALSE(watch.expired());
    EXPECT_EQ(cudaStreamQuery(handle), cudaErrorNotReady);
    waitall();
    EXPECT_TRUE(watch.expired());
  }
}

TEST_F(HostMemory, ABorrowedBlockGoesBackAtOnceIfTheGpuIsIdle) {
  const NDArray lender = filled(7);
  auto owner = std::make_shared<int>();
  EXPECT_THAT(borrow(lender.data<float>(), {kCount}, {{}, context, owner}).to_vector<float>(), Each(7));
  EXPECT_EQ(owner.use_count(), 1);
}

TEST_F(HostMemory, ALentBlockIsNotReusedUnderTheHostsWork) {
  constexpr std::int64_t kLarge = 1 << 24;  // A smaller block would stay parked.
  const NDArray twos = filled(2);
  detail::dense_copy(twos).wait_to_read();
  const auto stream = make_stream();
  empty_cache(context);
  NDArray lent = empty({kLarge}, context);
  float* address = nullptr;
  {
    const StreamScope scope(context, stream.get());
    address = static_cast<float*>(detail::lend_address(lent, true));
  }
  slow_fill(stream.get(), address, kCount, 1, 50);
  lent = NDArray();
  const NDArray next = detail::make_view(empty({kLarge}, context), {kCount}, {1});
  ASSERT_EQ(next.data<float>(), address);
  detail::transfer(next, twos);
  cudaStreamSynchronize(stream.get());
  EXPECT_THAT(next.to_vector<float>(), Each(2));
}

TEST_F(HostMemory, PinnedMemoryMayChangeAsSoonAsItIsUploaded) {
  float* pinned = nullptr;
  ASSERT_EQ(cudaMallocHost(&pinned, kBytes), cudaSuccess);
  std::fill_n(pinned, kCount, 1.0F);
  const NDArray x = filled(0);
  delay();
  detail::transfer(x, borrow(pinned, {kCount}));
  std::fill_n(pinned, kCount, 2.0F);
  EXPECT_THAT(x.to_vector<float>(), Each(1));
  cudaFreeHost(pinned);
}

TEST_F(HostMemory, AHostsPoolGetsABlockBackInStreamOrderOrElseWhenOtherStreamsAreDone) {
  const auto own = make_stream();
  const auto other = make_stream();
  const NDArray copy = filled(0);
  int blocks = 0;
  set_allocator(context, {[&](std::size_t bytes, StreamHandle stream) {
                            EXPECT_EQ(stream, own.get());
                            void* memory = nullptr;
                            cudaMallocAsync(&memory, bytes, stream);
                            ++blocks;
                            return memory;
                          },
                          [&](void* memory, std::size_t, StreamHandle stream) {
                            cudaFreeAsync(memory, stream);
                            --blocks;
                          }});
  const StreamScope scope(context, own.get());
  NDArray x = filled(3);
  detail::transfer(copy, x);
  waitall();
  delay();
  detail::dense_copy(x);
  EXPECT_EQ(blocks, 1);
  {
    const StreamScope elsewhere(context, other.get());
    delay();
    detail::transfer(copy, x);
  }
  set_allocator(context, {});
  x = NDArray();
  EXPECT_EQ(blocks, 1);
  waitall();
  EXPECT_EQ(blocks, 0);
  EXPECT_THAT(copy.to_vector<float>(), Each(3));
}

}  // namespace
}  // namespace ndrt::test
