#include "runtime/internal/copy.h"

#include <ndrt/runtime/detail/gpu_plan.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <random>

#include "runtime/internal/layout.h"
#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

NDRT_SUITE_ON_EACH_DEVICE(Copy);

struct Layout {
  Shape shape;
  Shape strides;
  std::int64_t offset = 0;
  std::int64_t storage_size = 1;

  std::int64_t locate(const Shape& position) const {
    return std::inner_product(position.begin(), position.end(), strides.begin(), offset);
  }
};

/// Axes in any order, some reversed, stepped or padded and, if allowed, broadcast.
Layout random_layout(const Shape& shape, bool may_broadcast, std::mt19937& random) {
  std::vector<int> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (random() % 3 != 0) std::shuffle(order.begin(), order.end(), random);
  Layout layout{shape, shape};
  for (const int axis : order) {
    if (random() % 8 == 0) layout.storage_size *= 2;
    const int sign = random() % 6 == 0 ? -1 : 1;
    layout.strides[axis] = may_broadcast && random() % 8 == 0 ? 0 : sign * layout.storage_size;
    if (layout.strides[axis] < 0) layout.offset += (shape[axis] - 1) * layout.storage_size;
    layout.storage_size *= shape[axis] + (random() % 8 == 0 ? 1 : 0);
  }
  const std::int64_t misalignment = random() % 3 == 0 ? static_cast<std::int64_t>(random() % 8) : 0;
  layout.offset += misalignment;
  layout.storage_size += misalignment;
  return layout;
}

Shape random_shape(std::mt19937& random) {
  constexpr std::int64_t kExtents[] = {1, 2, 3, 4, 5, 16, 17, 31, 32, 64, 65, 128, 200, 4099};
  Shape shape;
  std::int64_t room = 70000;
  for (auto rank = random() % 9; rank > 0; --rank) {
    const std::int64_t extent = kExtents[random() % std::size(kExtents)];
    shape.push_back(extent <= room ? extent : std::min<std::int64_t>(room, 2));
    room /= shape.back();
  }
  return shape;
}

template <class Word>
void check_random_copies(Context from_context, Context to_context, int count) {
  std::mt19937 random(sizeof(Word));
  for (int trial = 0; trial < count; ++trial) {
    const Shape shape = random_shape(random);
    const Layout from = random_layout(shape, true, random);
    const Layout to = random_layout(shape, false, random);
    std::vector<Word> source(from.storage_size);
    std::ranges::generate(source, [&] { return static_cast<Word>(random() * 0x9e3779b97f4a7c15U); });
    std::vector<Word> expected(to.storage_size, 7);
    const NDArray destination = array(expected, to_context);
    for_each_position(
        shape, [&](const Shape& position) { expected[to.locate(position)] = source[from.locate(position)]; });

    detail::transfer(detail::make_view(destination, shape, to.strides, to.offset),
                     detail::make_view(array(source, from_context), shape, from.strides, from.offset));
    ASSERT_TRUE(destination.to_vector<Word>() == expected)
        << shape << " from " << from.strides << " to " << to.strides;
  }
}

TEST_P(Copy, MovesAnyLayoutToAnyOtherAndTouchesNothingElse) {
  check_random_copies<std::uint8_t>(context, context, 250);
  check_random_copies<std::uint16_t>(context, context, 250);
  check_random_copies<std::uint32_t>(context, context, 250);
  check_random_copies<std::uint64_t>(context, context, 250);
}

template <class Word>
void check_permutation(Context context, const Shape& stored, const Shape& order) {
  const Shape dense = detail::dense_strides(stored);
  Layout from;
  for (const std::int64_t axis : order) {
    from.shape.push_back(stored[axis]);
    from.strides.push_back(dense[axis]);
  }
  std::vector<Word> source(detail::checked_size(stored));
  std::mt19937_64 random(1);
  std::ranges::generate(source, [&] { return static_cast<Word>(random()); });
  std::vector<Word> expected;
  for_each_position(from.shape, [&](const Shape& position) { expected.push_back(source[from.locate(position)]); });
  const NDArray copy = detail::dense_copy(detail::make_view(array(source, context), from.shape, from.strides));
  EXPECT_TRUE(copy.to_vector<Word>() == expected) << stored << " by " << order << ", width " << sizeof(Word);
}

TEST_P(Copy, PermutesArraysLargeEnoughForTheTunedKernels) {
  std::vector<std::pair<Shape, Shape>> cases = {{{380, 500}, {1, 0}},       {{381, 499}, {1, 0}},
                                                {{3, 124, 252}, {0, 2, 1}}, {{120, 5, 128}, {2, 1, 0}},
                                                {{4, 9001, 3}, {0, 2, 1}},  {{30, 41, 67}, {1, 0, 2}}};
  std::mt19937 random(2);
  for (int trial = 0; trial < 30; ++trial) {
    Shape order;
    order.resize(3 + trial % 4);
    std::iota(order.begin(), order.end(), 0);
    Shape stored = order;
    std::ranges::fill(stored, 2);
    while (detail::checked_size(stored) < 70000)
      stored[random() % stored.size()] += 1 + static_cast<int>(random() % 9);
    std::shuffle(order.begin(), order.end(), random);
    cases.emplace_back(stored, order);
  }
  for (const auto& [stored, order] : cases) {
    check_permutation<std::uint8_t>(context, stored, order);
    check_permutation<std::uint16_t>(context, stored, order);
    check_permutation<std::uint32_t>(context, stored, order);
    check_permutation<std::uint64_t>(context, stored, order);
  }
}

TEST_P(Copy, CrossesContextsInAnyLayout) {
  check_random_copies<std::uint32_t>(cpu(), context, 40);
  check_random_copies<std::uint16_t>(context, cpu(), 40);
}

TEST_P(Copy, HandlesDenseViewsAtOddOffsetsAndLengths) {
  std::vector<std::uint8_t> bytes((1 << 20) + 40);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = i % 251;
  const NDArray whole = array(bytes, context);
  for (std::int64_t offset = 0; offset < 8; ++offset) {
    const std::int64_t count = (1 << 20) + 21;
    const NDArray copy = detail::dense_copy(detail::make_view(whole, {count}, {1}, offset));
    EXPECT_TRUE(copy.to_vector<std::uint8_t>() ==
                std::vector(bytes.begin() + offset, bytes.begin() + offset + count));
  }
}

TEST_P(Copy, ReachesOffsetsPast2To31) {
  const std::int64_t size = (1LL << 31) + 512;
  const NDArray whole = empty({size}, context, DType::uint8);
  detail::copy_elements(context, nullptr, detail::view_of(whole), detail::view_of(Operand(9)));
  const NDArray sparse = detail::make_view(whole, {3}, {1 << 30}, 511);
  EXPECT_THAT(sparse.to_vector<int>(), testing::ElementsAre(9, 9, 9));
  detail::transfer(sparse, array<std::uint8_t>({1, 2, 3}, context));
  EXPECT_THAT(detail::make_view(whole, {3}, {-1}, size - 1).to_vector<int>(), testing::ElementsAre(3, 9, 9));
  EXPECT_THAT(detail::make_view(whole, {3}, {-(1 << 30)}, size - 1).to_vector<int>(),
              testing::ElementsAre(3, 2, 1));
}

TEST(Plan, MergesAxesAndWalksForwards) {
  float elements[24];
  const ArrayView reversed(elements + 23, DType::float32, {2, 3, 4}, {-12, -4, -1});
  const ArrayView row(elements, DType::float32, {4});
  const detail::Plan plan({&reversed, &row});
  EXPECT_EQ(plan.rank, 2);
  EXPECT_EQ(plan.axes[1].extent, 6);
  EXPECT_EQ(static_cast<void*>(plan.data[0]), elements);
  EXPECT_EQ(plan.axes[0].strides[1], -1);
}

TEST(Plan, DivisorAgreesWithDivision) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100000; ++trial) {
    const auto divisor = static_cast<std::uint32_t>(1 + (random() >> (2 + random() % 30)));
    const auto number = static_cast<std::uint32_t>(random() >> 1);
    std::uint32_t quotient = number;
    ASSERT_EQ(detail::Divisor(divisor).peel(quotient), number % divisor);
    ASSERT_EQ(quotient, number / divisor);
  }
}

TEST(Layout, FindsViewsThatOverlapThemselves) {
  const auto overlaps = [](const Shape& shape, const Shape& strides) {
    return detail::overlaps_itself(ArrayView(nullptr, DType::uint8, shape, strides));
  };
  EXPECT_FALSE(overlaps({3, 4}, {1, -3}));
  EXPECT_FALSE(overlaps({1, 4}, {0, 2}));
  EXPECT_TRUE(overlaps({3, 4}, {0, 1}));
  EXPECT_TRUE(overlaps({3, 4}, {2, 1}));
}

}  // namespace
}  // namespace ndrt::test
