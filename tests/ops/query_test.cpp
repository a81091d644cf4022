// Placeholders and the query. The op table compares the query with the real call for every op.

#include <ndrt/ndrt.h>

#include <thread>

#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

using testing::ElementsAre;

NDRT_SUITE_ON_EACH_DEVICE(Query);

TEST_P(Query, GivesShapesAndDtypesOfArraysTooLargeToExist) {
  const NDArray images = placeholder({1 << 30, 3, 1 << 10}, context, DType::float16);
  const NDArray weight = placeholder({10, kUnknownExtent}, context, DType::float16);
  const CallInfo info = query("fully_connected", {images, weight});
  EXPECT_EQ(info.outputs.at(0).shape(), (Shape{1 << 30, 10}));
  EXPECT_EQ(info.outputs[0].dtype(), DType::float16);
  EXPECT_EQ(weight.shape(), (Shape{10, 3 << 10}));
}

TEST_P(Query, CompletesEachOpsParameters) {
  const auto completed = [&](const char* op, const Shape& data, std::size_t count, const Attrs& attrs) {
    std::vector<NDArray> inputs{placeholder(data, context)};
    while (inputs.size() <= count) inputs.push_back(placeholder(kUnknownShape, context));
    query(op, inputs, attrs);
    std::vector<Shape> shapes;
    for (std::size_t i = 1; i <= count; ++i) shapes.push_back(inputs[i].shape());
    return shapes;
  };
  EXPECT_THAT(completed("fully_connected", {2, 3, 4}, 2, {{"num_hidden", 5}}), ElementsAre(Shape{5, 12}, Shape{5}));
  EXPECT_THAT(completed("fully_connected", {2, 3, 4}, 1, {{"num_hidden", 5}, {"flatten", false}}),
              ElementsAre(Shape{5, 4}));
  EXPECT_THAT(completed("embedding", {2}, 1, {{"input_dim", 7}, {"output_dim", 3}}), ElementsAre(Shape{7, 3}));
  EXPECT_THAT(completed("layer_norm", {2, 3, 4}, 2, {{"axis", 0}}), ElementsAre(Shape{2}, Shape{2}));
  EXPECT_THAT(completed("instance_norm", {2, 3, 4}, 2, {}), ElementsAre(Shape{3}, Shape{3}));
  EXPECT_THAT(completed("LeakyReLU", {2, 3, 4}, 1, {{"act_type", "prelu"}}), ElementsAre(Shape{3}));
  EXPECT_THAT(completed("rnn", {6, 2, 3}, 3, {{"state_size", 5}}),
              ElementsAre(Shape{4 * 5 * (3 + 5 + 2)}, Shape{1, 2, 5}, Shape{1, 2, 5}));
}

TEST_P(Query, CompletesTheSeparateWeightsOfRecurrentLayers) {
  std::vector<RNNWeights> weights;
  for (int set = 0; set < 4; ++set) {
    weights.push_back({placeholder({15, kUnknownExtent}, context), placeholder({kUnknownExtent, 5}, context),
                       placeholder({kUnknownExtent}, context), placeholder(kUnknownShape, context)});
  }
  const RecurrentResult result = recurrent(zeros({6, 2, 3}, context), weights, {RNNMode::gru, true});
  EXPECT_TRUE(is_placeholder(result.output));
  EXPECT_EQ(result.output.shape(), (Shape{6, 2, 10}));
  EXPECT_EQ(weights[1].i2h_weight.shape(), (Shape{15, 3}));
  EXPECT_EQ(weights[2].i2h_weight.shape(), (Shape{15, 10}));
  EXPECT_EQ(weights[3].h2h_weight.shape(), (Shape{15, 5}));
  EXPECT_EQ(weights[3].h2h_bias.shape(), Shape{15});
}

TEST_P(Query, RefusesExtentsThatConflictOrStayUnknown) {
  const NDArray x = placeholder({2, 4}, context);
  const NDArray weight = placeholder({kUnknownExtent, 3}, context);
  EXPECT_ERROR(query("fully_connected", {x, weight}, {{"num_hidden", 5}}), value, "(5, 4)", "(-1, 3)");
  EXPECT_EQ(weight.shape(), (Shape{kUnknownExtent, 3}));
  EXPECT_ERROR(fully_connected(x, placeholder(kUnknownShape, context)), deferred, "fully_connected: ", "(-1, 4)");
  EXPECT_ERROR(matmul(x, weight), deferred, "matmul: ", "'rhs'");
  EXPECT_ERROR(transpose(weight), deferred, "transpose: ");
  EXPECT_ERROR(placeholder({2, -3}, context), value, "(2, -3)");
  EXPECT_ERROR(query("zeros", {}, {{"shape", {2, -1}}}), value, "zeros: ", "(2, -1)");
}

TEST_P(Query, CountsWhatRecordingSavesAndTheLargestWorkspaceOfAComposite) {
  const std::vector<NDArray> inputs{placeholder({6, 2, 3}, context), placeholder(kUnknownShape, context)};
  const CallInfo plain = query("rnn", inputs, {{"state_size", 5}, {"num_layers", 2}});
  const CallInfo recorded = query("rnn", inputs, {{"state_size", 5}, {"num_layers", 2}}, true);
  EXPECT_TRUE(plain.saved.empty());
  EXPECT_EQ(recorded.saved.size(), 2);

  const NDArray x = placeholder({1 << 20}, context);
  EXPECT_GT(query("sum", {x}).workspace_bytes, 0);
  EXPECT_EQ(query("norm", {x}, {{"ord", 1}}).workspace_bytes, query("sum", {x}).workspace_bytes);
}

TEST_P(Query, APlaceholderPrintsButCannotBeRead) {
  const NDArray x = placeholder({2, 3}, context);
  const NDArray y = transpose(x + 1)[0];
  EXPECT_EQ(to_string(y), "\n[float32 placeholder]\n<NDArray 2 @" + to_string(context) + ">");
  EXPECT_ERROR(y.to_vector<float>(), state, "placeholder");
  EXPECT_ERROR(y[0].item<int>(), state, "placeholder");
  EXPECT_ERROR(x.data<float>(), state, "placeholder");
  EXPECT_ERROR(x.mutable_data<float>(), state, "placeholder");
  EXPECT_ERROR(to_dlpack(x), state, "placeholder");
  EXPECT_ERROR(x[x > 0], state, "depends on its values");
  EXPECT_TRUE(is_placeholder(x.copyto(cpu())));
  for (const NDArray& real : {ones({2, 3}, context), ones({2, 3}, cpu())}) {
    EXPECT_ERROR(x.copyto(real), state, "placeholder");
    EXPECT_ERROR(exp(x, real), state, "placeholder");
    EXPECT_THAT(values_of(real), testing::Each(1));
  }
}

TEST_P(Query, InsideAScopeNoOpOfThisThreadComputesDrawsOrWrites) {
  NDArray real = ones({2}, context);
  const std::uint64_t draws = random::get_state().draws;
  {
    const PlaceholderScope scope;
    EXPECT_TRUE(is_placeholder(real + real));
    EXPECT_TRUE(is_placeholder(random::normal({3}, context)));
    real += 1;
    std::thread([&] { EXPECT_FALSE(is_placeholder(real + real)); }).join();
    const PlaceholderScope as_usual(false);
    EXPECT_THAT(values_of(real + real), ElementsAre(2, 2));
  }
  EXPECT_EQ(random::get_state().draws, draws);
  EXPECT_THAT(values_of(real * 3), ElementsAre(3, 3));
}

TEST(QueryOnCpu, InferenceThatReadsAPlaceholderGetsAnError) {
  const OpDef op = {
      .name = "as_many_zeros",
      .inputs = {{.name = "count"}},
      .infer = [](Inference& call) { call.output({*call.input(0).data<std::int64_t>()}, DType::float32); },
      .cpu = [](const KernelCall&) {}};
  EXPECT_EQ(query(op, {array<std::int64_t>({3})}).outputs.at(0).shape(), Shape{3});
  EXPECT_ERROR(query(op, {placeholder({1}, cpu(), DType::int64)}), state, "as_many_zeros: ", "placeholder");
}

}  // namespace
}  // namespace ndrt::test
