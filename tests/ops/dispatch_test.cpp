// What holds for every op: look-up, attributes, contexts, promotion and writes.

#include <ndrt/ndrt.h>

#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

using testing::ElementsAre;

NDRT_SUITE_ON_EACH_DEVICE(Dispatch);

TEST(Registry, DescribesEveryOp) {
  EXPECT_EQ(&find_op("_contrib_CTCLoss"), &find_op("ctc_loss"));
  for (const OpDef* op : list_ops()) {
    EXPECT_STRNE(op->doc, "") << op->name;
    for (const Field& field : op->options.fields) EXPECT_STRNE(field.doc, "") << op->name;
  }
  std::vector<std::string> defaults;
  for (const char* op : {"softmax", "take"}) {
    for (const auto& [name, value] : default_attrs(find_op(op))) defaults.push_back(name + "=" + to_string(value));
  }
  EXPECT_THAT(defaults, ElementsAre("axis=-1", "temperature=None", "axis=0", "mode='strict'"));
}

TEST(Registry, NamesWhatIsWrongWithACall) {
  const NDArray x = zeros({2, 3});
  EXPECT_ERROR(invoke("sofmax", {x}), not_found, "did you mean 'softmax'");
  EXPECT_ERROR(invoke("softmax", {x}, {{"axes", 0}}), not_found, "softmax: ", "did you mean 'axis'");
  EXPECT_ERROR(invoke("softmax", {x}, {{"axis", "last"}}), type, "softmax: attribute 'axis'", "an integer",
               "'last'");
  EXPECT_ERROR(invoke("softmax", {x}, {{"axis", 2}}), value, "softmax: axis 2");
  EXPECT_ERROR(invoke("take", {x, x}, {{"mode", "ignore"}}), value, "'raise', 'clip', 'wrap'");
  EXPECT_ERROR(invoke("softmax", {x, x}), value, "at most 1");
  EXPECT_ERROR(invoke("add", {x}), value, "add: input 'rhs' is missing");
  EXPECT_ERROR(invoke("ctc_loss_and_grad", {zeros({1, 1, 2}), zeros({1, 0})}), value, "invoke_all");
  EXPECT_ERROR(x + zeros({4}), value, "add: shapes (2, 3) and (4,)");
  EXPECT_ERROR(matmul(x, x), value, "matmul: ", "(2, 3) and (2, 3)");
  EXPECT_ERROR(sum(x, {0, -2}), value, "sum: axis 0 appears twice");
  EXPECT_ERROR(swapaxes(x, 0, 5), value, "swapaxes: axis 5");
  EXPECT_ERROR(-zeros({1}, cpu(), DType::uint16), type, "negative: ", "uint16", "astype");
}

TEST_P(Dispatch, BadArgumentsAreExplainedInTheUsersTerms) {
  const NDArray x = zeros({2, 3}, context);
  EXPECT_ERROR(concat({x, transpose(x)}), value, "concat: array 1 has shape (3, 2)", "(2, 3)");
  EXPECT_ERROR(concat(std::vector(32, broadcast_to(x[{0, 0}], {1LL << 59})), 0), value, "too many elements");
  EXPECT_ERROR(stack({x, x[0]}), value, "stack: ", "(2, 3) and (3,)");
  EXPECT_ERROR(split(x, 2), value, "split: axis 1 of shape (2, 3)", "2 equal parts");
  EXPECT_ERROR(squeeze(x, 0), value, "squeeze: axis 0", "extent 1");
  EXPECT_ERROR(tile(x, {-1}), value, "tile: ", "-1");
  EXPECT_ERROR(pad(x, {1, 1}), value, "pad: ", "(2, 3)", "(1, 1)");
  EXPECT_ERROR(max(x[Slice{0, 0}], 0), value, "max: shape (0, 3) has no element");
  EXPECT_ERROR(norm(x, {}, {.ord = 3}), value, "norm: ", "3");
  EXPECT_ERROR(topk(x, 4), value, "topk: cannot take 4");
  EXPECT_ERROR(dot(x, x), value, "dot: the last axis of (2, 3)", "first axis of (2, 3)");
  EXPECT_ERROR(batch_dot(x, x), value, "batch_dot: ");
  EXPECT_ERROR(pick(x, zeros({3})), value, "pick: expected an index of shape (2,)");
  EXPECT_ERROR(arange(0, 1, 0), value, "arange: ", "step");
  EXPECT_ERROR(random::randint(0, 1000, {1}, context, DType::int8), value, "999 does not fit int8");
  EXPECT_ERROR(random::bernoulli(2, {1}), value, "probability");
  for (const Context place : {cpu(), context}) {
    EXPECT_ERROR(values_of(one_hot(array({0, -1}, place), 3)), index, "one_hot: index -1, at position 1");
    EXPECT_ERROR(values_of(pick(x, array({0., 1.5}, place))), index, "pick: index 1.5");
    EXPECT_ERROR(values_of(scatter_add(x, array({2}, place), x[0])), index, "scatter_add: index 2");
    EXPECT_ERROR(values_of(sequence_mask(x, array({0, 3, 1}, place))), value,
                 "sequence_mask: length 3 of sample 1");
  }
}

TEST_P(Dispatch, NumbersKeepTheirValueOnEitherSide) {
  const NDArray bytes = array<std::uint8_t>({0, 200}, context);
  EXPECT_THAT(values_of(bytes < 300 && -1 < bytes), ElementsAre(1, 1));
  EXPECT_THAT(values_of(array({-7, 7}, context) % 3 + 10 * (5 % array({-3, 0}, context))), ElementsAre(-8, 1));
  EXPECT_TRUE((full({}, 0.1, context, DType::float16) == 0.1).item<bool>());
  EXPECT_EQ(full({}, INT64_MAX, context, DType::int64).item<std::int64_t>(), INT64_MAX);
  EXPECT_EQ(float16(1.F) + float16(2.F), 3);
}

TEST_P(Dispatch, NothingIsCutDownToANarrowDtypeOnTheWay) {
  const auto halves = [&](const Shape& shape, double value) { return full(shape, value, context, DType::float16); };
  EXPECT_EQ((halves({1}, 60000) / full({}, 120000, context)).item<float>(), 0.5);
  EXPECT_FALSE((array<std::uint8_t>({44}, context) == full({}, 300, context, DType::int32)).item<bool>());
  EXPECT_EQ(mean(full({5000}, INT64_MAX, context, DType::int64)).item<float>(), 0x1p63F);
  EXPECT_THAT(values_of(clip(array({0, 5}, context), 0.5, 2.5)), ElementsAre(0.5, 2.5));
  EXPECT_EQ(sum(Operand(2.5)).item<double>() + max(Operand(-3)).item<double>(), -0.5);
  EXPECT_ERROR(clip(array<std::uint8_t>({1}, context), 300, 400), value, "300 does not fit uint8");
  EXPECT_ERROR(random::randint(0, 1000, {1}, context, DType::bfloat16), value,
               "bfloat16 cannot hold every whole number");
  EXPECT_ERROR(random::uniform({1}, context, {0, 1e5, DType::float16}), value, "float16 cannot hold");

  const auto gradient = [](const NDArray& x, const auto& function) {
    x.attach_grad();
    const autograd::Record record;
    autograd::backward(function(x));
    return x.grad()[0].item<double>();
  };
  EXPECT_NEAR(gradient(halves({2}, 60000), [](const NDArray& x) { return norm(x); }), std::sqrt(0.5), 1e-3);
  EXPECT_EQ(gradient(halves({2}, 300), [](const NDArray& x) { return prod(x); }), 300);
  EXPECT_NEAR(gradient(halves({70000}, 0), [](const NDArray& x) { return log_softmax(x); }), 0, 1e-2);
  EXPECT_NEAR(gradient(halves({1}, 0), [](const NDArray& x) { return power(1e5, x); }), std::log(1e5), 1e-2);
}

TEST_P(Dispatch, PromotesAsPyTorchDoes) {
  using enum DType;
  const auto of = [&](DType dtype, const Shape& shape = {2}) { return ones(shape, context, dtype); };
  EXPECT_EQ((of(int8) + of(int64)).dtype(), int64);
  EXPECT_EQ((of(int64) + of(float16)).dtype(), float16);
  EXPECT_EQ((of(bfloat16) + of(float16)).dtype(), float32);
  EXPECT_EQ((of(float32) + of(float64)).dtype(), float64);
  EXPECT_EQ((of(float32) + of(float64, {})).dtype(), float32);
  EXPECT_EQ((of(int32) + of(float64, {})).dtype(), float64);
  EXPECT_EQ((of(bool_) * of(float16)).dtype(), float16);
  EXPECT_EQ((of(float16) * 0.5).dtype(), float16);
  EXPECT_EQ((of(uint8) + 1).dtype(), uint8);
  EXPECT_EQ((1 - of(bool_)).dtype(), float32);
  EXPECT_THAT(values_of(of(int32) * 0.5), ElementsAre(0.5, 0.5));
  EXPECT_THAT(values_of(of(uint8) * 200 - of(int8) * 100 * -1), ElementsAre(300, 300));
  EXPECT_ERROR(of(uint8) + 300, value, "300 does not fit uint8");
}

TEST_P(Dispatch, ANumberIsNotRoundedToAHalfType) {
  EXPECT_EQ((full({1}, 0.25, context, DType::float16) * 131072).item<float>(), 32768);
}

TEST_P(Dispatch, IntegerDivisionNeverTraps) {
  const NDArray a = array({7, -7, 1, INT32_MIN}, context);
  const NDArray b = array({2, 2, 0, -1}, context);
  EXPECT_THAT(values_of(a / b), ElementsAre(3.5, -3.5, INFINITY, 0x1p31));
  EXPECT_THAT(values_of(floor_divide(a, b)), ElementsAre(3, -4, 0, INT32_MIN));
  EXPECT_THAT(values_of(invoke("broadcast_div", {a, b})), ElementsAre(3, -3, 0, INT32_MIN));
  EXPECT_ERROR(a /= b, type, "float32", "int32");
}

TEST_P(Dispatch, AValueThatItsDestinationCannotHoldIsAnError) {
  const auto stored = [&](const Operand& source, DType dtype) {
    const NDArray x = zeros({1}, context, dtype);
    x[ellipsis] = source;
    return x.item<double>();
  };
  EXPECT_EQ(stored(array<std::uint64_t>({1ULL << 63}, context), DType::float32), 0x1p63);
  EXPECT_ERROR(stored(array<std::uint64_t>({(1ULL << 63) + 1}, context), DType::float64), value, "does not fit");
  EXPECT_ERROR(stored(array({-1}, context), DType::uint64), value, "-1 does not fit");
  EXPECT_ERROR(stored(array({1e5F}, context), DType::float16), value, "100000 does not fit");
  EXPECT_ERROR(stored((1 << 24) + 1, DType::float32), value, "16777217 does not fit float32");
  EXPECT_EQ(clip(array({INT64_MAX}, context), 0, INT64_MAX - 1).item<std::int64_t>(), INT64_MAX - 1);
}

TEST_P(Dispatch, AWriteThatOverlapsItsInputsActsAsIfTheyWereCopied) {
  std::vector<float> counting(10000);
  std::iota(counting.begin(), counting.end(), 0);
  const NDArray square = array(counting, {100, 100}, context);
  square += transpose(square);
  EXPECT_EQ(sum(square.astype(DType::float64)).item<double>(), 99990000);
  EXPECT_TRUE(is_same(square, transpose(square)));

  const NDArray line = array(counting, context);
  line[Slice{1}] = line[Slice{0, -1}];
  EXPECT_TRUE(is_same(line[Slice{1}], array(counting)[Slice{0, -1}]));
}

TEST_P(Dispatch, RefusesAWriteThatCannotBeRight) {
  const NDArray x = zeros({2, 3}, context);
  EXPECT_ERROR(broadcast_to(x[0], {2, 3}) += 1, value, "add: ", "share memory");
  EXPECT_ERROR(x[0] += x, value, "(2, 3)", "(3,)");
  EXPECT_ERROR(x.astype(DType::int32) *= 0.5, type, "float32", "int32");
  EXPECT_ERROR(x[0] = zeros({2}, context), value, "(2,) does not broadcast to (3,)");
  EXPECT_THAT(values_of(x), testing::Each(0));
}

TEST_P(Dispatch, ABadIndexIsAnErrorAndTheNextTakeIsRight) {
  const NDArray table = reshape(array({0.F, 1.F, 2.F, 3.F, 4.F, 5.F, 6.F, 7.F, 8.F, 9.F}, context), {10, 1});
  for (const Context place : {cpu(), context}) {
    EXPECT_ERROR(values_of(take(table, array({0, 1, 20}, place))), index, "take: index 20, at position 2",
                 "extent 10");
    EXPECT_THAT(values_of(take(table, array({0, 1, 2}, place))), ElementsAre(0, 1, 2));
  }
}

class DispatchOnGpu : public OnGpu {};

TEST_F(DispatchOnGpu, MixedContextsAreAnErrorAtOnceAndTheNextOpWorks) {
  const NDArray x = ones({2}, context);
  EXPECT_ERROR(x * ones({2}), value, "multiply: ", "gpu(0)", "cpu(0)", "as_in_context");
  EXPECT_ERROR(x[Slice{}] = ones({2}), value, "gpu(0)", "cpu(0)");
  EXPECT_ERROR(take(ones({2}), x), value, "gpu(0)", "cpu(0)");
  EXPECT_THAT(values_of(x * 2), ElementsAre(2, 2));
}

TEST_F(DispatchOnGpu, ABadIndexLeavesNanAndIsReportedEvenIfNeverRead) {
  const NDArray rows = take(ones({4}, context), array({0, 9}, context));
  const NDArray derived = rows + 1;
  EXPECT_ERROR(waitall(), index, "take: index 9");
  EXPECT_THAT(to_string(derived), testing::HasSubstr("[ 2. nan]"));
  EXPECT_ERROR(values_of(derived), index, "take: index 9");
}

TEST_F(DispatchOnGpu, AWriteThroughABadIndexIsOneError) {
  const NDArray x = ones({4}, context);
  x[array({0, 9}, context)] = 7;
  EXPECT_ERROR(values_of(x), index, "index 9");
  EXPECT_THAT(values_of(x), ElementsAre(1, 1, 1, 1));
}

TEST(Arrays, KeepsTemporariesAlive) {
  const NDArray x = array({1.0F});
  const Arrays listed{x + 1, x + 2};
  const Arrays returned = split(array({4.0F, 5.0F}), 2, {.axis = 0});
  const std::vector<NDArray> over_their_memory(8, x + 9);
  EXPECT_THAT(values_of(concat(listed, 0)), ElementsAre(2, 3));
  EXPECT_THAT(values_of(concat(returned, 0)), ElementsAre(4, 5));
}

TEST(Shapes, CountFromTheEndRefuseAMissingAxisAndOutliveATemporary) {
  const NDArray x = zeros({2, 3, 5});
  EXPECT_EQ(x.shape()[-1], 5);
  EXPECT_EQ(x.strides()[-3], 15);
  EXPECT_ERROR(x.shape()[3], index, "no axis 3");
  EXPECT_ERROR(x.shape()[-4], index, "no axis -4");
  EXPECT_ERROR(sum(x).shape().back(), index, "0 axes");
  static_assert(std::is_same_v<decltype((x + 1).shape()), Shape>);
}

}  // namespace
}  // namespace ndrt::test
