// How a GPU kernel's report of a bad value follows the arrays that it spoiled.

#if NDRT_WITH_CUDA

#include "runtime/internal/checks.h"

#include <ndrt/runtime/dlpack.h>
#include <ndrt/runtime/from_host.h>

#include <thread>

#include "runtime/internal/copy.h"
#include "tests/support/devices.h"
#include "tests/support/gpu_tools.h"

namespace ndrt::test {
namespace {

using detail::CombinedCheck;
using detail::dense_copy;
using detail::transfer;
using testing::Each;
using testing::HasSubstr;

class Checks : public OnGpu {
 protected:
  template <class T = float>
  NDArray zeros(std::size_t count = 100) const {
    return array(std::vector<T>(count), context);
  }

  static NDArray part(const NDArray& x, std::int64_t first, std::int64_t count) {
    return detail::make_view(x, {count}, {1}, first);
  }

  /// As an op does whose kernel writes `written`, and reports `bad_value` unless that is 0.
  NDArray check(const NDArray& written, int bad_value, OnBadValue effect = OnBadValue::writes_nan,
                const NDArray& input = {}) const {
    const detail::DeviceCall call(context);
    detail::Lineage lineage(call, effect);
    if (input.defined()) lineage.read(detail::storage_of(input), detail::view_of(input));
    call.writes(detail::storage_of(written));
    const Reporter reporter(lineage.status(), "probe", ErrorKind::index, "met {} and {}");
    if (bad_value != 0) report_from_kernel(call.stream_handle(), reporter, bad_value, 0.5);
    lineage.write(detail::storage_of(written), detail::view_of(written), effect != OnBadValue::changes_nothing);
    return written;
  }
};

TEST_F(Checks, ASpoiledArrayPrintsAndThrowsAtEveryRead) {
  const NDArray x = check(zeros(), 7);
  EXPECT_THAT(to_string(x), HasSubstr("[pending error: probe: met 7 and 0.5]"));
  EXPECT_ERROR(x.to_vector<float>(), index, "probe: met 7 and 0.5");
  EXPECT_ERROR(x.to_vector<double>(), index, "met 7");
  EXPECT_ERROR(x.wait_to_read(), index, "met 7");
  EXPECT_ERROR(x.data<float>(), index, "met 7");
  EXPECT_ERROR(to_dlpack(x), index, "met 7");
  const NDArray on_host = array(std::vector<float>(100, 3));
  EXPECT_ERROR(transfer(on_host, x), index, "met 7");
  EXPECT_THAT(on_host.to_vector<float>(), Each(3));
}

TEST_F(Checks, AReportFollowsCopiesToOtherStreamsAndThreadsAndReachesNothingElse) {
  const NDArray before = check(zeros(), 0);
  const NDArray guilty = check(zeros(), 7);
  const NDArray after = check(zeros(), 0);
  std::thread([&] {
    EXPECT_NO_THROW(before.wait_to_read());
    EXPECT_NO_THROW(dense_copy(after).wait_to_read());
    const auto stream = make_stream();
    const StreamScope scope(context, stream.get());
    EXPECT_ERROR(dense_copy(dense_copy(guilty)).wait_to_read(), index, "met 7");
    const NDArray elsewhere = empty({100}, gpu(num_gpus() - 1));
    transfer(elsewhere, guilty);
    EXPECT_ERROR(elsewhere.wait_to_read(), index, "met 7");
  }).join();
  EXPECT_ERROR(guilty.wait_to_read(), index, "met 7");
}

TEST_F(Checks, EachOfManyArraysKeepsItsOwnOutcome) {
  constexpr int kCount = 1000;
  const auto bad_value = [](int i) { return i % 97 == 1 ? i : 0; };
  std::vector<NDArray> all;
  all.reserve(kCount);
  for (int i = 0; i < kCount; ++i) all.push_back(check(zeros(), bad_value(i)));
  for (int i = 0; i < kCount; ++i) {
    if (bad_value(i) == 0) {
      EXPECT_NO_THROW(all[i].wait_to_read());
    } else {
      EXPECT_ERROR(all[i].wait_to_read(), index, "met " + std::to_string(i) + " ");
    }
  }
}

TEST_F(Checks, ChecksThatHavePassedAreForgotten) {
  const NDArray total = zeros();
  for (int i = 0; i < 2000; ++i) {
    check(total, 0, OnBadValue::writes_nan, total);
    if (i % 100 == 0) total.wait_to_read();
  }
  EXPECT_LE(detail::storage_of(total).checks.size(), 4);
}

TEST_F(Checks, OnlyTheSpoiledPartOfAnArrayThrowsAndOverwritingMendsIt) {
  const NDArray x = zeros();
  transfer(part(x, 20, 30), check(zeros(30), 7));
  EXPECT_NO_THROW(part(x, 0, 20).wait_to_read());
  EXPECT_NO_THROW(dense_copy(part(x, 50, 50)).wait_to_read());
  transfer(part(x, 30, 10), zeros(10));
  EXPECT_NO_THROW(part(x, 30, 10).wait_to_read());
  transfer(detail::make_view(x, {50}, {2}), zeros(50));
  EXPECT_ERROR(part(x, 29, 1).wait_to_read(), index, "met 7");
  EXPECT_ERROR(part(x, 41, 1).wait_to_read(), index, "met 7");
  transfer(x, array(std::vector<float>(100, 3)));
  EXPECT_THAT(x.to_vector<float>(), Each(3));
}

TEST_F(Checks, AWriteThatWasRefusedThrowsOnce) {
  const NDArray x = check(zeros(), 7, OnBadValue::changes_nothing);
  EXPECT_ERROR(x.wait_to_read(), index, "met 7");
  EXPECT_THAT(x.to_vector<float>(), Each(0));
}

TEST_F(Checks, WaitallAndCheckErrorsThrowOnlyWhatNobodyHasRead) {
  const NDArray read = check(zeros(), 1);
  check(zeros(), 2);
  check(zeros(), 3, OnBadValue::writes_nan, read);  // An effect of the first, and no error of its own.
  EXPECT_ERROR(read.wait_to_read(), index, "met 1");
  EXPECT_ERROR(waitall(), index, "met 2");
  EXPECT_NO_THROW(waitall());

  const auto stream = make_stream();
  const StreamScope scope(context, stream.get());
  const NDArray x = check(zeros(), 4);
  to_string(x);
  std::thread([] { EXPECT_NO_THROW(check_errors()); }).join();
  EXPECT_ERROR(check_errors(), index, "met 4");
  EXPECT_NO_THROW(check_errors());
  EXPECT_ERROR(x.wait_to_read(), index, "met 4");
}

TEST_F(Checks, ACombinedCheckTellsTheGpuAndTheHostWhetherArraysAreSpoiled) {
  const NDArray history = zeros<std::uint64_t>(1);
  std::vector<NDArray> good;
  std::vector<std::shared_ptr<CUstream_st>> streams;
  for (int i = 0; i < 40; ++i) {
    const StreamScope scope(context, streams.emplace_back(make_stream()).get());
    good.push_back(check(zeros(), 0));
  }
  std::vector<NDArray> bad = good;
  bad.insert(bad.begin(), check(zeros(), 7));
  const CombinedCheck combined[] = {CombinedCheck::on(bad, history), CombinedCheck::on(good, history),
                                    CombinedCheck::on(bad, history)};
  EXPECT_EQ(history.item<int>(), 0b101);
  EXPECT_EQ(combined[0].outcome(), CombinedCheck::Outcome::failed);
  EXPECT_EQ(combined[1].outcome(), CombinedCheck::Outcome::passed);
  EXPECT_TRUE(combined[2].unread_error());
  EXPECT_ERROR(bad[0].wait_to_read(), index, "met 7");
  EXPECT_FALSE(combined[2].unread_error());
}

}  // namespace
}  // namespace ndrt::test

#endif
