#include <ndrt/runtime/from_host.h>
#include <ndrt/runtime/memory.h>

#include "runtime/internal/array_impl.h"
#include "runtime/internal/settings.h"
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

TEST_P(Memory, BlocksOfSizesThatNeverRecurDoNotPileUp) {
  empty_cache(context);
  reset_peak_memory(context);
  for (std::int64_t size = 1; size <= 40; ++size) {
    const NDArray arrays[] = {empty({size << 19}, context), empty({size << 18}, context)};
  }
  waitall();
  const MemoryStats stats = memory_stats(context);
  EXPECT_LE(stats.in_use + stats.cached, stats.peak_in_use + 64'000'000);
}

TEST_P(Memory, ARepeatedStepStopsAskingTheSystem) {
  if (detail::settings().exact_allocations) GTEST_SKIP() << "NDRT_EXACT_ALLOCATIONS turns this off";
  const auto step = [&] {
    std::vector<NDArray> saved;
    for (std::int64_t layer = 1; layer <= 20; ++layer) {
      const NDArray temporary = empty({layer * 30'000}, context);
      saved.push_back(empty({(layer % 3 + 1) * 100'000}, context));
    }
    return memory_stats(context).system_allocations;
  };
  empty_cache(context);
  for (int warm_up = 0; warm_up < 3; ++warm_up) step();
  EXPECT_EQ(step(), step());
}

TEST_P(Memory, PrintingAndReadingAskNothingOfAHostsPool) {
  const NDArray x = detail::make_view(array(std::vector<float>(4000, 3), context), {2000}, {2});
  const Allocator gone{[](std::size_t, StreamHandle) -> void* { return nullptr; },
                       [](void*, std::size_t, StreamHandle) {}};
  for (const Context each : {cpu(), context}) set_allocator(each, gone);
  EXPECT_THAT(to_string(x), testing::HasSubstr("[3. 3. 3. ... 3. 3. 3.]"));
  EXPECT_NO_THROW(EXPECT_THAT(x.to_vector<double>(), testing::Each(3)));
  for (const Context each : {cpu(), context}) set_allocator(each, {});
}

TEST_P(Memory, EmptiesTheCacheBeforeItGivesUpAndThenCarriesOn) {
  empty({1 << 20}, context);
  EXPECT_ERROR(empty({1LL << 50}, context), out_of_memory, to_string(context), "4.0 PiB");
  EXPECT_EQ(memory_stats(context).cached, 0);
  EXPECT_EQ(array({3}, context).item<int>(), 3);
}

}  // namespace
}  // namespace ndrt::test
