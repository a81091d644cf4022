#include <ndrt/fmt.h>
#include <ndrt/runtime/from_host.h>

#include "runtime/internal/array_impl.h"
#include "runtime/process/visible_devices.h"
#include "tests/support/devices.h"

namespace ndrt::test {
namespace {

using testing::ElementsAre;

NDRT_SUITE_ON_EACH_DEVICE(Array);

TEST_P(Array, TakesItsShapeAndTypeFromNestedLists) {
  const NDArray x = array({{1, 2, 3}, {4, 5, 6}}, context);
  EXPECT_EQ(x.shape(), Shape({2, 3}));
  EXPECT_EQ(x.strides(), Shape({3, 1}));
  EXPECT_EQ(x.dtype(), DType::int32);
  EXPECT_EQ(x.context(), context);
  EXPECT_EQ(x.nbytes(), 24);
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_EQ(array({{{1.5}}, {{2.5}}}, context).shape(), Shape({2, 1, 1}));
  EXPECT_THAT(array({true, false}, context).to_vector<bool>(), ElementsAre(true, false));
  EXPECT_EQ(array(std::vector<std::vector<float>>{{1, 2}, {3, 4}}, context).shape(), Shape({2, 2}));
  EXPECT_EQ(array(std::vector<std::int64_t>{INT64_MAX}, {}, context).item<std::int64_t>(), INT64_MAX);
}

TEST_P(Array, RefusesShapesThatMakeNoSense) {
  EXPECT_ERROR(array({{1, 2}, {3}}, context), value, "axis 1", "2 and 1");
  EXPECT_ERROR(array(std::vector<int>(5), {2, 3}, context), value, "(2, 3)", "got 5");
  EXPECT_ERROR(empty({2, -1}, context), value, "(2, -1)");
  EXPECT_ERROR(empty({1LL << 40, 1LL << 40, 0}, context), value, "too many elements");
  EXPECT_ERROR(array({1, 2}, context).item<int>(), value, "one element", "(2,)");
  EXPECT_ERROR(NDArray().shape(), state, "undefined");
}

TEST_P(Array, AReadMayRoundButNotLeaveTheRange) {
  const auto of = [&]<class T>(std::initializer_list<T> values) { return array(std::vector<T>(values), context); };
  EXPECT_ERROR(of({std::int64_t{1} << 40}).item<int>(), value, "1099511627776 does not fit int32");
  EXPECT_ERROR(of({1, -1}).to_vector<std::uint64_t>(), value, "-1 does not fit uint64");
  EXPECT_ERROR(of({1.0, 1e300}).to_vector<float>(), value, "1e+300 does not fit float32");
  EXPECT_ERROR(of({NAN}).item<int>(), value, "nan does not fit int32");
  EXPECT_ERROR(of({0x1p63}).item<std::int64_t>(), value, "does not fit int64");
  EXPECT_ERROR(of({65520}).item<float16>(), value, "65520 does not fit float16");
  EXPECT_EQ(static_cast<float>(of({65519}).item<float16>()), 65504);
  EXPECT_THAT(of({INT64_MAX}).to_vector<double>(), ElementsAre(0x1p63));
  EXPECT_THAT(of({-128.9, 127.9}).to_vector<std::int8_t>(), ElementsAre(-128, 127));
  EXPECT_THAT(of({0.1, 1e-300, HUGE_VAL}).to_vector<float>(), ElementsAre(0.1F, 0, INFINITY));
  EXPECT_THAT(of({0, 256}).to_vector<bool>(), ElementsAre(false, true));
}

TEST_P(Array, GivesAPointerOnlyToDenseElementsOfTheRightType) {
  const NDArray x = array({{0.F, 1.F, 2.F}, {3.F, 4.F, 5.F}}, context);
  const NDArray transposed = detail::make_view(x, {3, 2}, {1, 3});
  EXPECT_NE(x.data<float>(), nullptr);
  EXPECT_ERROR(x.data<double>(), type, "float64", "float32");
  EXPECT_ERROR(transposed.data<float>(), value, "dense", "contiguous()");
  EXPECT_THAT(transposed.to_vector<int>(), ElementsAre(0, 3, 1, 4, 2, 5));
}

TEST(Contexts, ScopesNest) {
  EXPECT_EQ(Context::current(), cpu());
  const Context best = Context::best();
  EXPECT_EQ(best.is_gpu(), num_gpus() > 0);
  {
    const ContextScope scope(best);
    EXPECT_EQ(empty({1}).context(), best);
  }
  EXPECT_EQ(empty({1}).context(), cpu());
}

TEST(Contexts, AMissingGpuIsAnErrorWithItsReason) {
  EXPECT_ERROR(gpu(num_gpus()), device, "is not available: ");
  EXPECT_ERROR(gpu(-1), device, "gpu(-1)");
}

TEST(Contexts, VisibleDevicesAreCountedAsCudaCountsThem) {
  const std::vector<std::string> uuids = {"GPU-aa11", "GPU-ab22", "GPU-cc33"};
  const std::vector<std::pair<const char*, int>> cases = {{"", 0},         {"-1", 0},       {"0", 1},   {"2,0", 2},
                                                          {"0,2,-1,1", 2}, {"0,3,1", 1},    {"1,1", 0}, {"0, 1", 2},
                                                          {"GPU-a", 0},    {"GPU-ab,0", 2}, {"none", 0}};
  for (const auto& [setting, count] : cases)
    EXPECT_EQ(std::ssize(detail::list_visible_devices(setting, uuids).value_or(std::vector<int>(9))), count)
        << setting;
  EXPECT_FALSE(detail::list_visible_devices("MIG-1234", uuids));
}

TEST(Names, RoundTripAndFormat) {
  for (int flag = 0; flag < detail::kDTypeCount; ++flag) {
    EXPECT_EQ(parse_dtype(to_string(static_cast<DType>(flag))), static_cast<DType>(flag));
  }
  EXPECT_ERROR(parse_dtype("flaot32"), type, "did you mean 'float32'");
  EXPECT_EQ(fmt::format("{} {:>8} {}", Shape{2}, DType::bool_, cpu()), "(2,)     bool cpu(0)");
}

TEST(Formatters, RefuseAPrecisionThatWouldCutTheirText) {
  const auto check = [](const auto& value) {
    for (const char* format : {"{:.3}", "{:20.3}", "{:.<20.3}", "{:.{}}"})
      EXPECT_THROW(static_cast<void>(fmt::format(fmt::runtime(format), value, 3)), fmt::format_error) << format;
    EXPECT_EQ(fmt::format("{:.<1}", value), to_string(value));
  };
  check(Shape{1000, 2});
  check(Axes{1000, 2});
  check(DType::float16);
  check(cpu());
}

}  // namespace
}  // namespace ndrt::test
