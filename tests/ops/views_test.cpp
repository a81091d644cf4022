#include <ndrt/ndrt.h>

#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

using testing::ElementsAre;

NDRT_SUITE_ON_EACH_DEVICE(Views);

TEST_P(Views, SubscriptsReadAsInNumPy) {
  const NDArray x = array({{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}}, context);
  EXPECT_EQ((x[{-1, 2}].shape()), Shape{});
  EXPECT_EQ((x[{-1, 2}].item<int>()), 10);
  EXPECT_THAT(values_of(x[{ellipsis, 1}]), ElementsAre(1, 5, 9));
  EXPECT_THAT(values_of(x[{Slice{.step = -2}, Slice{1, 99, 2}}]), ElementsAre(9, 11, 1, 3));
  EXPECT_THAT(values_of(x[0][Slice{-2, -99, -1}]), ElementsAre(2, 1, 0));
  EXPECT_EQ((x[{newaxis, Slice{2, 1}, newaxis}].shape()), Shape({1, 0, 1, 4}));
  EXPECT_ERROR(x[3], index, "index 3", "axis 0", "(3, 4)");
  EXPECT_ERROR((x[{0, 0, 0}]), index, "too many");
  EXPECT_ERROR(x[Slice{.step = 0}], value, "step");
}

TEST_P(Views, AssigningToASubscriptWritesThroughAndToAVariableRebinds) {
  const NDArray x = zeros({2, 3}, context);
  x[1] = array({1, 2, 3}, context);
  transpose(x)[0] = 7;
  NDArray row = x[0];
  row = ones({3}, context);
  EXPECT_THAT(values_of(x), ElementsAre(7, 0, 0, 7, 2, 3));
}

TEST_P(Views, MasksAndIndexArraysReadAndAssign) {
  const NDArray x = reshape(arange(6, context), {2, 3});
  EXPECT_THAT(values_of(x[x > 1 && x != 4]), ElementsAre(2, 3, 5));
  EXPECT_THAT(values_of(x[array({1, 1})]), ElementsAre(3, 4, 5, 3, 4, 5));
  x[x % 2 == 1] = -1;
  EXPECT_THAT(values_of(x), ElementsAre(0, -1, 2, -1, 4, -1));
  x[x < 0] = x[x >= 0];
  transpose(x)[array({0, -1, 0})] = array({{6, 6}, {7, 8}, {9, 9}}, context);
  EXPECT_THAT(values_of(x), ElementsAre(9, 0, 7, 9, 4, 8));
  EXPECT_ERROR(x[array({true, false, true})], index, "mask of shape (3,)", "(2, 3)");
}

TEST_P(Views, BorrowedMemoryIsSharedAndItsOwnerKept) {
  const auto owner = std::make_shared<NDArray>(arange(6, context));
  NDArray x =
      borrow(owner->mutable_data<float>() + 5, {3, 2}, {.strides = {-1, -3}, .context = context, .owner = owner});
  x[0] = 9;
  EXPECT_THAT(values_of(*owner), ElementsAre(0, 1, 9, 3, 4, 9));
  EXPECT_EQ(owner.use_count(), 2);
  x = borrow(owner->data<float>(), {6}, {.context = context});
  EXPECT_EQ(owner.use_count(), 1);
  EXPECT_ERROR(x += 1, value, "read-only");
  EXPECT_ERROR(borrow<float>(nullptr, {2}), value, "not the address");
  float on_host = 0;
  if (context.is_gpu()) {
    EXPECT_ERROR(borrow(&on_host, {1}, {.context = context}), value, "not memory of gpu(0)");
  }
}

TEST(Reshape, ReadsMxnetsCodes) {
  const NDArray x = zeros({2, 3, 4});
  const std::vector<std::pair<Shape, Shape>> cases = {{{4, 0, 2}, {4, 3, 2}},      {{0, -1}, {2, 12}},
                                                      {{-1, 0}, {8, 3}},           {{2, -2, 1}, {2, 3, 4, 1}},
                                                      {{-3, 0}, {6, 4}},           {{-4, 1, -1, -2}, {1, 2, 3, 4}},
                                                      {{-4, 2, 1, -1}, {2, 1, 12}}};
  for (const auto& [codes, shape] : cases) EXPECT_EQ(reshape(x, codes).shape(), shape);
  EXPECT_EQ(reshape(x, {-1, 0}, {.reverse = true}).shape(), Shape({6, 4}));
  for (const Shape& codes :
       {Shape{5, -1}, Shape{-1, -1}, Shape{0, 0, 0, 0}, Shape{-4, 2}, Shape{-5}, Shape{-4, -1, -1, -2}}) {
    EXPECT_ERROR(reshape(x, codes), value, "reshape: " + to_string(codes), "(2, 3, 4)");
  }
}

TEST(Reshape, IsAViewWheneverStridesCanGiveTheShape) {
  const NDArray x = zeros({4, 6, 5});
  EXPECT_EQ(reshape(transpose(x, {2, 0, 1}), {5, 3, 8}).strides(), Shape({1, 40, 5}));
  reshape(x[{ellipsis, Slice{0, 2}}], {24, 2})[23] = 1;
  EXPECT_EQ((x[{3, 5, 1}].item<int>()), 1);
}

}  // namespace
}  // namespace ndrt::test
