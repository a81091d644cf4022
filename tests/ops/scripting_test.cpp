// The first lines that a user of libtorch, MLX or NumPy types.

#include <X11/Xlib.h>
// Xlib's macros come first.
#include <ndrt/fmt.h>
#include <ndrt/ndrt.h>
// These two would break GoogleTest.
#undef Bool
#undef None

#include <array>

#include "tests/support/devices.h"
#include "tests/support/files.h"

namespace ndrt::test {
namespace {

static_assert(std::is_same_v<::Status, int>);

using Floats = std::vector<float>;

Floats values(const NDArray& x) { return x.to_vector<float>(); }

NDRT_SUITE_ON_EACH_DEVICE(Scripting);

TEST_P(Scripting, MembersChain) {
  const NDArray x = arange(6, context).reshape(2, 3);
  EXPECT_EQ(x.shape(-1), 3);
  EXPECT_EQ(x.sum().item<float>(), 15);
  EXPECT_EQ(values(x.transpose().reshape({-1})), (Floats{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(values(x.square().sum(1)), (Floats{5, 50}));
  EXPECT_EQ(x.mean(1, true).shape(), (Shape{2, 1}));
  EXPECT_EQ(x.max({0, 1}, {.keepdims = true}).shape(), (Shape{1, 1}));
  EXPECT_EQ(values(x.std(1, {.ddof = 1})), (Floats{1, 1}));
  EXPECT_EQ(values(x.matmul(x.transpose()).tril()), (Floats{5, 0, 14, 50}));
  EXPECT_EQ(values(x.flip(1).sort().clip(1, 4).cumsum(0)), (Floats{1, 1, 2, 4, 5, 6}));
  EXPECT_EQ(values(x.take(array({2}), 1).squeeze().expand_dims(0).tile({2, 1})), (Floats{2, 5, 2, 5}));
  EXPECT_TRUE(allclose(x.softmax(0).sum(0), 1));
  EXPECT_TRUE(allclose(x.log_softmax().exp(), x.softmax()));
  EXPECT_ERROR(x.shape(2), index, "no axis 2");

  x.attach_grad();
  const autograd::Record record;
  x.power(2).sum().backward();
  EXPECT_EQ(values(x.grad()), (Floats{0, 2, 4, 6, 8, 10}));
}

TEST_P(Scripting, RowsAreViews) {
  static_assert(std::ranges::forward_range<NDArray>);
  const NDArray x = zeros({3, 2}, DType::int32, context);
  int number = 0;
  for (const NDArray& row : x) row += ++number;
  EXPECT_EQ(x.dtype(), DType::int32);
  EXPECT_EQ(values(x), (Floats{1, 1, 2, 2, 3, 3}));
  EXPECT_EQ(std::ranges::distance(x), 3);
  EXPECT_EQ(std::ranges::distance(zeros({0, 2}, context)), 0);
  EXPECT_ERROR(x.sum().end(), type, "0-d");
}

TEST_P(Scripting, ShapesAndValuesComeFromContainers) {
  const std::vector<int> extents = {2, 2};
  const std::array<double, 4> numbers = {1, 2, 3, 4};
  EXPECT_EQ(ones(extents, context).shape(), (Shape{2, 2}));
  EXPECT_EQ(ones({4}, context).reshape(std::vector<std::size_t>{4, 1}).sum(std::vector{1}).shape(), Shape{4});
  EXPECT_EQ(array(std::span(numbers), context).dtype(), DType::float64);
  EXPECT_EQ(values(array(std::span(numbers), extents, context)[1]), (Floats{3, 4}));
  EXPECT_ERROR(array(std::span(numbers), {3}), value, "needs 3 values, got 4");
}

TEST_P(Scripting, SubscriptsMixSlicesWithArrays) {
  const NDArray x = arange(12, context).reshape(3, 4);
  const NDArray columns = array({3, 0});
  EXPECT_EQ(values(x[{Slice{1}, columns}]), (Floats{7, 4, 11, 8}));
  EXPECT_EQ(values(x[{array({0, 2}), columns}]), (Floats{3, 8}));
  EXPECT_EQ(values(x[{x.sum(1) > 6, -1}]), (Floats{7, 11}));
  x[{ellipsis, columns}] = 0;
  x[{0, Slice{1, 3}}] = 7;
  EXPECT_EQ(values(x), (Floats{0, 7, 7, 0, 0, 5, 6, 0, 0, 9, 10, 0}));
}

TEST_P(Scripting, MasksCombine) {
  const NDArray x = arange(5, context);
  EXPECT_EQ(values(x[(x > 0) & ~(x == 3)]), (Floats{1, 2, 4}));
  EXPECT_EQ(values(x[(x < 1) | (x > 3)]), (Floats{0, 4}));
  EXPECT_EQ(values((x > 2) ^ true), (Floats{1, 1, 1, 0, 0}));
  EXPECT_ERROR(x.astype(DType::int32) & 1, type, "take bool arrays, got int32");
  EXPECT_ERROR(~x, type, "got float32");
}

TEST_P(Scripting, AnAccessorFollowsTheStridesOnTheHost) {
  const NDArray x = arange(6, context).reshape(2, 3).transpose().flip(0);
  if (context.is_gpu()) {
    EXPECT_ERROR((x.accessor<float, 2>()), value, "as_in_context");
    return;
  }
  const auto view = x.accessor<float, 2>();
  EXPECT_EQ(view(0, 1), 5);
  view(2, 0) = 9;
  EXPECT_EQ(values(x[2]), (Floats{9, 3}));
  EXPECT_ERROR((x.accessor<double, 2>()), type, "float64", "float32");
  EXPECT_ERROR((x.accessor<float, 1>()), value, "1 axes", "(3, 2)");
  const NDArray repeated = x[0].broadcast_to({4, 2});
  EXPECT_EQ((repeated.accessor<const float, 2>()(3, 1)), 5);
  EXPECT_THROW((repeated.accessor<float, 2>()), Error);
}

TEST_P(Scripting, FilesTakeOneArrayAndGiveThemByName) {
  const TemporaryFolder folder;
  save(folder / "x.npy", ones({2}, context));
  EXPECT_EQ(values(load(folder / "x.npy")[0].array), (Floats{1, 1}));
  save(folder / "w.safetensors", {{"weight", full({1}, 3, context)}});
  const NamedArrays weights = load(folder / "w.safetensors");
  EXPECT_EQ(weights["weight"].item<float>(), 3);
  EXPECT_ERROR(weights["wieght"], not_found, "did you mean 'weight'");
}

TEST(ScriptingText, BlocksFormatAndForeignNamesAreExplained) {
  const gluon::nn::Dense layer(3);
  EXPECT_EQ(fmt::format("{}", layer), "Dense(None -> 3, linear)");
  EXPECT_ERROR(find_op("cat"), not_found, "did you mean 'concat'");
}

}  // namespace
}  // namespace ndrt::test
