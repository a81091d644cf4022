#include <ndrt/ndrt.h>

#include <algorithm>

#include "ops/internal/epilogue.h"
#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

using detail::scale_channels;

NDRT_SUITE_ON_EACH_DEVICE(ScaleChannels);

enum Layout { kDense, kChannelsLast, kSomeChannels, kReversed, kLayouts };

/// Small multiples of a quarter, with which every result is exact in every dtype.
Tensor pattern(const Shape& shape, int period) {
  int count = 0;
  return Tensor::generate(shape, [&](const Shape&) { return (++count * 3 % period - 3) / 4.0; });
}

NDArray laid_out(const Tensor& values, int layout, Context context, DType dtype) {
  const Shape& shape = values.shape;
  const std::int64_t spare = layout == kSomeChannels ? 8 : 0;
  NDArray result =
      transpose(zeros({shape[0], shape[2], shape[1] + spare}, context, dtype), {0, 2, 1})[{Slice{}, Slice{spare}}];
  if (layout == kDense) result = result.copy();
  if (layout == kReversed) result = flip(result);
  array(values.values, shape).copyto(result);
  return result;
}

TEST_P(ScaleChannels, FollowsTheStridesOfEachOperand) {
  for (const Shape& shape : {Shape{2, 3, 1500}, Shape{3, 16, 24}, Shape{1, 264, 17}, Shape{2, 4100, 1}}) {
    const Tensor x = pattern(shape, 7);
    const Tensor residual = pattern(shape, 11);
    const Tensor line = pattern({shape[1]}, 5);
    const NDArray table = array(line.values, line.shape).astype(DType::float32).as_in_context(context);
    const Tensor expected = Tensor::generate(shape, [&](const Shape& at) {
      const double entry = line[{at[1]}];
      const double sum = x[at] * entry + 2 * entry + residual[at];
      return std::clamp(sum < 0 ? -sum * entry : sum, -1.0, 1.25);
    });
    for (const DType dtype : {DType::float32, DType::float16, DType::float64}) {
      for (int layouts = 0; layouts < kLayouts * kLayouts; ++layouts) {
        const NDArray out = laid_out(residual, layouts / kLayouts, context, dtype);
        scale_channels(laid_out(x, layouts % kLayouts, context, dtype), table, table * 2, out,
                       {.slopes = -table, .lowest = -1, .highest = 1.25}, out);
        ASSERT_TRUE(is_near(out, expected)) << dtype << ", layouts " << layouts;
      }
    }
  }
}

TEST_P(ScaleChannels, EachPartMayBeLeftOutAndNaNStays) {
  const NDArray x = array({{-2.0F, NAN}, {INFINITY, 4.0F}}, context);
  const NDArray line = array({1.0F, 3.0F}, context);
  const NDArray out = zeros_like(x);
  scale_channels(x, {}, {}, {}, {.slope = 0.5, .highest = 6}, out);
  EXPECT_TRUE(is_near(out, {{2, 2}, {-1, NAN, 6, 4}}));
  scale_channels(x, {}, line, {}, {.lowest = 0}, out);
  EXPECT_TRUE(is_near(out, {{2, 2}, {0, NAN, INFINITY, 7}}));
  scale_channels(x, line, {}, x, {}, x);
  EXPECT_TRUE(is_near(x, {{2, 2}, {-4, NAN, INFINITY, 16}}));
  EXPECT_ERROR(scale_channels(x, x, {}, {}, {}, out), value, "an entry for each channel");
}

}  // namespace
}  // namespace ndrt::test
