// What cuBLAS asks of its caller, in a host program that does not know of it.

#include <cuda_runtime.h>
#include <ndrt/ndrt.h>

#include "tests/support/devices.h"
#include "tests/support/gpu_tools.h"

namespace ndrt::test {
namespace {

using testing::Each;
using testing::ElementsAre;

class Libraries : public OnGpu {
 protected:
  void expect_both_to_work() const {
    EXPECT_THAT(sort(array({3, 1, 2}, context)).to_vector<int>(), ElementsAre(1, 2, 3));
    EXPECT_THAT(matmul(ones({64, 96}, context), ones({96, 32}, context)).to_vector<float>(), Each(96));
  }
};

TEST_F(Libraries, WorkAfterTheHostsUncheckedFailureAndAfterOurOutOfMemory) {
  leave_a_failed_call_unchecked();
  expect_both_to_work();
  EXPECT_ERROR(empty({1LL << 50}, context), out_of_memory, "no room");
  expect_both_to_work();
}

TEST_F(Libraries, WorkInAPoolThatIsAlignedTo16BytesAndNoMore) {
  static constexpr std::size_t kShift = 16;
  const auto allocate = [](std::size_t bytes, StreamHandle) -> void* {
    char* memory = nullptr;
    return cudaMalloc(&memory, bytes + kShift) == cudaSuccess ? memory + kShift : nullptr;
  };
  const auto free = [](void* memory, std::size_t, StreamHandle) {
    cudaDeviceSynchronize();
    cudaFree(static_cast<char*>(memory) - kShift);
  };
  set_allocator(context, {allocate, free});
  EXPECT_NO_THROW(expect_both_to_work());
  set_allocator(context, {});
}

}  // namespace
}  // namespace ndrt::test
