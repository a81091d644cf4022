#include <ndrt/runtime/from_host.h>
#include <ndrt/runtime/memory.h>

#include "runtime/src/settings.h"
#include "tests/support/devices.h"

namespace ndrt::test {
namespace {

NDRT_SUITE_ON_EACH_DEVICE(Memory);

TEST_P(Memory, ReusesFreedBlocksAndCountsThem) {
  if (detail::settings().exact_allocations) GTEST_SKIP() << "NDRT_EXACT_ALLOCATIONS turns this off";
  empty_cache(context);
  reset_peak_memory(context);
  const MemoryStats before = memory_stats(context);
  const void* first = empty({1 << 20}, context).data<float>();
  EXPECT_EQ(memory_stats(context).cached, 4 << 20);
  {
    const NDArray similar = empty({(1 << 20) - 100}, context);
    EXPECT_EQ(similar.data<float>(), first);
    EXPECT_EQ(memory_stats(context).in_use, before.in_use + (4 << 20));
  }
  empty_cache(context);
  const MemoryStats after = memory_stats(context);
  EXPECT_EQ(after.in_use, before.in_use);
  EXPECT_EQ(after.peak_in_use, before.in_use + (4 << 20));
  EXPECT_EQ(after.cached, 0);
  EXPECT_EQ(after.cache_hits, before.cache_hits + 1);
  EXPECT_EQ(after.system_allocations, before.system_allocations + 1);
}

TEST_P(Memory, EmptiesTheCacheBeforeItGivesUpAndThenCarriesOn) {
  empty({1 << 20}, context);
  EXPECT_ERROR(empty({1LL << 50}, context), out_of_memory, to_string(context), "4.0 PiB");
  EXPECT_EQ(memory_stats(context).cached, 0);
  EXPECT_EQ(array({3}, context).item<int>(), 3);
}

}  // namespace
}  // namespace ndrt::test
