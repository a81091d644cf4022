// Sizes at which the engines tile, vectorise, split and use threads. The op table's are too small for that.

#include <algorithm>
#include <random>
#include <thread>

#include "tests/ops/op_cases.h"
#include "tests/support/devices.h"

namespace ndrt::test {
namespace {

NDRT_SUITE_ON_EACH_DEVICE(Engine);

/// Whole numbers from -4 to 4, whose sums and products are exact.
NDArray small_numbers(const Shape& shape, Context context, DType dtype = DType::float32) {
  return random::uniform(shape, context, {-4.9, 4.9}).astype(DType::int8).astype(dtype);
}

NDArray shuffled_view(const Shape& shape, Context context, DType dtype, std::mt19937& random) {
  Axes order;
  order.resize(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  Shape stored = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) stored[order[axis]] = shape[axis];
  const NDArray view = transpose(small_numbers(stored, context, dtype), order);
  return random() % 4 == 0 ? view[{ellipsis, Slice{.step = -1}}] : view;
}

const std::vector<Shape> kShapes = {{100003},        {130, 260},   {257, 129},
                                    {3, 20000},      {20000, 3},   {5, 70, 192},
                                    {17, 33, 2, 65}, {64, 64, 16}, {2, 3, 2, 3, 2, 3, 2, 40}};

TEST_P(Engine, ElementwiseOpsFollowEveryOperandsStrides) {
  std::mt19937 random(1);
  for (const Shape& shape : kShapes) {
    for (const DType dtype : {DType::float32, DType::float16, DType::float64, DType::int8}) {
      const NDArray a = shuffled_view(shape, context, dtype, random);
      const NDArray b =
          shuffled_view(random() % 2 == 0 ? shape : with(shape, static_cast<int>(random() % shape.size()), 1),
                        context, dtype, random);
      const Tensor x = Tensor::of(a);
      const Tensor y = Tensor::of(b);
      const Tensor expected = Tensor::generate(shape, [&](const Shape& at) { return 3 * x[at] - y[at]; });
      EXPECT_TRUE(is_near(subtract(3 * a, b, shuffled_view(shape, context, dtype, random)), expected)) << dtype;
      EXPECT_TRUE(is_near(a * 3 - b.astype(DType::float32), expected)) << dtype;
    }
  }
}

TEST_P(Engine, ADenseViewMayStartAnywhereInAVector) {
  for (const DType dtype : {DType::float32, DType::float16, DType::float64, DType::int8}) {
    for (std::int64_t start = 1; start <= 7; ++start) {
      const auto shifted = [&] {
        return reshape(small_numbers({start + 4096}, context, dtype)[Slice{start}], {4, 1024});
      };
      const NDArray x = shifted();
      const Tensor values = Tensor::of(x);
      const Tensor doubled = Tensor::generate(x.shape(), [&](const Shape& at) { return 2 * values[at]; });
      EXPECT_TRUE(is_near(add(x, x.copy(), shifted()), doubled)) << dtype << " from " << start;
      if (dtype == DType::int8) continue;
      EXPECT_EQ(sum(x).item<double>(), std::accumulate(values.values.begin(), values.values.end(), 0.0));
      EXPECT_TRUE(is_near(softmax(x), Tensor::of(softmax(x.astype(DType::float64))), 1e-7, 1e-3));
    }
  }
}

TEST_P(Engine, EmptyArraysAddAndSumAndLeaveNoError) {
  for (const Shape& shape : {Shape{0, 3}, Shape{3, 0}}) {
    const NDArray x = zeros(shape, context);
    EXPECT_EQ((x + x).shape(), shape);
    EXPECT_TRUE(is_near(sum(x), Tensor{{}, {0}}));
    for (const int axis : {0, 1}) {
      EXPECT_TRUE(is_near(sum(x, axis), Tensor::generate({shape[1 - axis]}, [](const Shape&) { return 0; })));
    }
    EXPECT_THAT(values_of(ones({2}, context) + 1), testing::ElementsAre(2, 2));
  }
}

NDRT_SUITE_ON_EACH_DEVICE(LargeEngine);

TEST_P(LargeEngine, OpsReachTheLastOf2To31And512Bytes) {
  {
    const NDArray x = zeros({(1LL << 31) + 512}, context, DType::uint8);
    const NDArray three = x[Slice{.start = 511, .step = 1 << 30}];
    three += array<std::uint8_t>({1, 2, 3}, context);
    x += 1;
    EXPECT_THAT(values_of(three * 2), testing::ElementsAre(4, 6, 8));
    EXPECT_EQ(sum(three).item<int>(), 9);
    EXPECT_THAT(values_of(x[Slice{-2}]), testing::ElementsAre(1, 4));
    EXPECT_EQ(argmax(x).item<std::int64_t>(), x.size() - 1);
  }
  empty_cache(context);
}

/// Copies the transpose of 33 MB into rows that start anywhere in a cache line, between columns of zeros.
template <class T>
void check_large_transpose() {
  constexpr std::int64_t kColumns = 2051;
  constexpr std::int64_t kRows = (33 << 20) / sizeof(T) / kColumns;
  const NDArray x = random::uniform({kColumns, kRows}, cpu(), {1, 256}).astype(dtype_of<T>);
  const NDArray padded = zeros({kRows, kColumns + 2}, cpu(), dtype_of<T>);
  padded[{ellipsis, Slice{1, -1}}] = transpose(x);
  const T* in = x.data<T>();
  const T* out = padded.data<T>();
  std::int64_t wrong = 0;
  for (std::int64_t row = 0; row < kRows; ++row) {
    for (std::int64_t column = -1; column <= kColumns; ++column) {
      wrong += *out++ != (column == -1 || column == kColumns ? T{0} : in[column * kRows + row]);
    }
  }
  EXPECT_EQ(wrong, 0) << dtype_of<T>;
}

TEST(CpuEngine, ATransposeLargerThanTheCacheWritesItsOutputAndNothingElse) {
  check_large_transpose<std::uint8_t>();
  check_large_transpose<std::int16_t>();
  check_large_transpose<float>();
  check_large_transpose<double>();
}

TEST_P(Engine, SumsFollowTheStridesOverAnyAxes) {
  std::mt19937 random(2);
  for (const Shape& shape : kShapes) {
    for (int trial = 0; trial < 6; ++trial) {
      const NDArray x = shuffled_view(shape, context, trial % 2 == 0 ? DType::float32 : DType::int32, random);
      Axes axes;
      Shape kept = shape;
      for (auto chosen = 1 + random() % ((1U << shape.size()) - 1); chosen != 0; chosen &= chosen - 1) {
        axes.push_back(std::countr_zero(chosen));
        kept[axes.back()] = 1;
      }
      const Tensor values = Tensor::of(x);
      Tensor expected = Tensor::generate(kept, [](const Shape&) { return 0; });
      for_each_position(shape, [&](const Shape& at) { expected[at] += values[at]; });
      EXPECT_TRUE(is_near(sum(x, axes, {.keepdims = true}), expected)) << shape << x.strides() << " over " << axes;
    }
  }
}

TEST_P(Engine, LongSumsKeepTheirAccuracy) {
  const NDArray tenths = broadcast_to(full({1, 8}, 0.1, context), {1 << 22, 8});
  EXPECT_EQ(sum(tenths).item<float>(), 0.1F * (1 << 25));
  EXPECT_THAT(sum(tenths, 0).to_vector<float>(), testing::Each(0.1F * (1 << 22)));
  EXPECT_EQ(sum(ones({50000}, context, DType::float16)).item<float>(), float16(50000.F));
}

TEST_P(Engine, SoftmaxHandlesLongLinesInEitherDirection) {
  for (const Shape& shape : {Shape{3, 129}, Shape{70, 1000}, Shape{2, 40000}, Shape{300, 37}}) {
    const NDArray x = random::normal(shape, context, {.scale = 10});
    Tensor expected = Tensor::of(x);
    for (auto row = expected.values.begin(); row != expected.values.end(); row += shape[1]) {
      std::for_each(row, row + shape[1], [](double& value) { value = std::exp(value); });
      const double total = std::accumulate(row, row + shape[1], 0.0);
      std::for_each(row, row + shape[1], [&](double& value) { value /= total; });
    }
    EXPECT_TRUE(is_near(softmax(x), expected, 1e-37, 1e-5));
    EXPECT_TRUE(is_near(transpose(softmax(transpose(x).copy(), {.axis = 0})), expected, 1e-37, 1e-5));
    EXPECT_TRUE(is_near(softmax(transpose(transpose(x).copy())), expected, 1e-37, 1e-5));
  }
}

TEST_P(Engine, SoftmaxTreatsExtremesAsNumPyDoes) {
  const NDArray x =
      array<float>({{0, -INFINITY}, {3e38F, -3e38F}, {NAN, 0}, {INFINITY, 0}, {-INFINITY, -INFINITY}}, context);
  const Tensor expected{{5, 2}, {1, 0, 1, 0, NAN, NAN, NAN, NAN, NAN, NAN}};
  EXPECT_TRUE(is_near(softmax(x), expected));
  EXPECT_TRUE(is_near(softmax(transpose(transpose(x).copy())), expected));
}

TEST_P(Engine, MatmulIsExactInFloat32AcrossTiles) {
  // 4097 needs more digits than TF32 has.
  const NDArray a = small_numbers({2, 70, 131}, context) * 4097;
  const NDArray b = transpose(small_numbers({67, 131}, context));
  const Tensor x = Tensor::of(a);
  const Tensor y = Tensor::of(b);
  const Tensor expected = Tensor::generate({2, 70, 67}, [&](const Shape& at) {
    double total = 0;
    for (int k = 0; k < 131; ++k) total += x[{at[0], at[1], k}] * y[{k, at[2]}];
    return total;
  });
  EXPECT_TRUE(is_near(matmul(a, b), expected));
  EXPECT_TRUE(is_near(matmul(a.astype(DType::int32), b.astype(DType::int32)), expected));
}

TEST(CpuEngine, AProductIsRightHoweverItIsSplitAmongThreads) {
  const int threads = num_threads();
  for (const Shape& size : {Shape{1, 203, 150, 167}, {3, 1, 900, 1001}, {2, 515, 700, 1}, {50, 33, 40, 35}}) {
    const NDArray a = small_numbers({size[0], size[1], size[2]}, cpu());
    const NDArray b = swapaxes(small_numbers({size[0], size[3], size[2]}, cpu()), 1, 2);
    // Integers take our own GEMM.
    const NDArray expected = matmul(a.astype(DType::int32), b.astype(DType::int32));
    for (const int count : {1, 2, 3, 4, 6, 7, 12}) {
      set_num_threads(count);
      const NDArray found = full(expected.shape(), NAN);
      matmul(a, b, found);
      EXPECT_EQ(values_of(found), values_of(expected)) << size << " on " << count << " threads";
    }
  }
  set_num_threads(threads);
}

TEST_P(Engine, TakeAndItsGradientHandleManyRepeatedIndices) {
  const NDArray table = small_numbers({300, 5}, context);
  const NDArray indices = random::uniform({20000}, context, {0, 290}).astype(DType::int64);
  table.attach_grad();
  const autograd::Record record;
  const NDArray rows = take(table, indices);
  autograd::backward(rows);
  const Tensor values = Tensor::of(table);
  const std::vector<std::int64_t> chosen = indices.to_vector<std::int64_t>();
  EXPECT_TRUE(
      is_near(rows, Tensor::generate({20000, 5}, [&](const Shape& at) { return values[{chosen[at[0]], at[1]}]; })));
  EXPECT_TRUE(is_near(table.grad(), Tensor::generate({300, 5}, [&](const Shape& at) {
                        return std::ranges::count(chosen, at[0]);
                      })));
}

TEST_P(Engine, ResultsDoNotDependOnTheNumberOfThreads) {
  const int threads = num_threads();
  std::vector<std::vector<double>> results;
  for (const int count : {1, 2, 5}) {
    set_num_threads(count);
    random::seed(3);
    const NDArray x = random::normal({700, 900}, context, {.dtype = DType::float64});
    results.push_back(values_of(sum(x, 0) + sum(x) + softmax(x)));
  }
  set_num_threads(threads);
  EXPECT_TRUE(results[1] == results[0] && results[2] == results[0]);
}

TEST_P(Engine, ThreadsShareWeightsAndFreeEachOthersArrays) {
  const NDArray weights = full({100, 100}, 2, context);
  std::vector<NDArray> results(8);
  for (int round = 0; round < 3; ++round) {
    std::vector<std::jthread> threads;
    for (int i = 0; i < 8; ++i) {
      threads.emplace_back([&, i] {
        for (int step = 0; step < 20; ++step) results[i] = matmul(weights, weights * i);
      });
    }
  }
  for (int i = 0; i < 8; ++i) EXPECT_THAT(values_of(results[i]), testing::Each(400 * i));
}

TEST_P(Engine, LongScansSortsAndSearchesAgreeWithTheStandardLibrary) {
  for (const DType dtype : {DType::int32, DType::float32, DType::float64}) {
    const NDArray x = random::randint(-300, 300, {40000, 3}, context).astype(dtype);
    const NDArray sums = cumsum(x, 0);
    const NDArray order = argsort(x, {.axis = 0});
    for (int column = 0; column < 3; ++column) {
      const Index all = Slice{};
      std::vector<double> values = values_of(x[{all, column}]);
      std::vector<double> places(values.size());
      std::iota(places.begin(), places.end(), 0);
      std::ranges::stable_sort(places, {}, [&](double i) { return values[static_cast<std::size_t>(i)]; });
      EXPECT_TRUE(values_of(order[{all, column}]) == places);
      EXPECT_EQ(argmin(x, 0)[column].item<double>(), places[0]);
      EXPECT_EQ(argmax(x[{all, column}]).item<int>(), std::ranges::max_element(values) - values.begin());
      std::partial_sum(values.begin(), values.end(), values.begin());
      EXPECT_TRUE(values_of(sums[{all, column}]) == values);
    }
  }
  const NDArray long_line = random::normal({100000}, context);
  EXPECT_TRUE(is_near(exp(log_softmax(long_line)), Tensor::of(softmax(long_line.astype(DType::float64))), 0, 1e-5));
}

TEST_P(Engine, NanWinsInReductionsAndSortsLast) {
  const NDArray x = array<float>({1, -INFINITY, NAN, 0, -0.F, NAN, INFINITY}, context);
  for (const NDArray& result :
       {max(x), min(x), logsumexp(x), maximum(x, 0)[2], minimum(0, x)[2], relu(x)[2], clip(x, 0, 1)[2]}) {
    EXPECT_TRUE(std::isnan(result.item<float>()));
  }
  EXPECT_EQ(argmax(x).item<int>() + argmin(x).item<int>(), 4);
  EXPECT_THAT(values_of(argsort(x)), testing::ElementsAre(1, 3, 4, 0, 6, 2, 5));
  EXPECT_THAT(values_of(topk(x, 3).indices), testing::ElementsAre(2, 5, 6));
  EXPECT_THAT(values_of(isnan(x) + 2 * isfinite(x)), testing::ElementsAre(2, 0, 1, 2, 2, 1, 0));
  EXPECT_THAT(values_of(logsumexp(
                  array<float>({{-INFINITY, -INFINITY}, {INFINITY, INFINITY}, {1e30F, 1e30F}}, context), 1)),
              testing::ElementsAre(-INFINITY, INFINITY, 1e30F));
}

}  // namespace
}  // namespace ndrt::test
