// Cells and losses as C++ sees them. tests/mxnet has the numbers of their records.

#include <ndrt/ndrt.h>

#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
namespace rnn = gluon::rnn;

NDRT_SUITE_ON_EACH_DEVICE(Cells);

class Decay : public rnn::RecurrentCell {
 public:
  Decay() : RecurrentCell("Decay") {}

  rnn::LayerResult step(const NDArray& x, const std::vector<NDArray>& states) const override {
    const NDArray state = states.at(0) / 2 + x;
    return {state, {state}};
  }
  std::vector<Shape> state_shapes(std::int64_t batch_size) const override { return {{batch_size, 1}}; }
};

void expect_close(const rnn::LayerResult& found, const rnn::LayerResult& expected) {
  const auto gap = [](const NDArray& a, const NDArray& b) { return max(abs(a - b)).item<double>(); };
  EXPECT_LT(gap(found.output, expected.output), 1e-5);
  ASSERT_EQ(found.states.size(), expected.states.size());
  for (std::size_t i = 0; i < found.states.size(); ++i) EXPECT_LT(gap(found.states[i], expected.states[i]), 1e-5);
}

TEST_P(Cells, OfYourOwnUnrollBothWaysWithLengths) {
  const NDArray x = expand_dims(array({{4.F, 8.F, 1.F}, {2.F, 4.F, 99.F}}, context), 2);
  const auto result =
      rnn::BidirectionalCell(Decay(), rnn::ResidualCell(Decay())).unroll(x, {.valid_length = array({3, 2})});
  EXPECT_THAT(values_of(result.output), ElementsAre(4, 12.25, 10, 16.5, 6, 2, 2, 6, 5, 8, 0, 0));
  EXPECT_THAT(values_of(concat(result.states)), ElementsAre(6, 8.25, 5, 4));
}

TEST_P(Cells, UnrollGivesWhatTheStepsGive) {
  const NDArray x = random::normal({5, 2, 3}, context);
  const rnn::SequentialRNNCell cell;
  cell.add(rnn::LSTMCell(4), rnn::DropoutCell(0.5), rnn::ResidualCell(rnn::GRUCell(4)));
  cell.initialize(init::Xavier(), context);
  const auto [output, states] = cell.unroll(x, {.layout = "TNC"});

  rnn::LayerResult last{{}, cell.begin_state(2, context)};
  for (int step = 0; step < 5; ++step) last = cell(x[step], last.states);
  expect_close({output[-1], states}, last);
  EXPECT_EQ(to_string(cell),
            "SequentialRNNCell(\n(0): LSTMCell(3 -> 16)\n(1): DropoutCell(rate=0.5, axes=())\n"
            "(2): ResidualCell(GRUCell(4 -> 12))\n)");
  EXPECT_ERROR(cell(x[0], {states[0]}), value, "expected 3 states, got 1");
}

TEST_P(Cells, ZoneoutStepsAndActsOnlyWhileTraining) {
  const rnn::RNNCell base(4, {.activation = ActType::relu});
  const rnn::ZoneoutCell cell(base, 1, 1);
  cell.initialize(init::Xavier(), context);
  const NDArray x = random::normal({2, 5, 3}, context);
  const rnn::UnrollOptions options{.begin_state = {ones({2, 4}, context)}, .valid_length = array({0, 3})};
  expect_close(cell.unroll(x, options), base.unroll(x, options));
  const autograd::Record training;
  expect_close(cell.unroll(x, options), {zeros_like(x[0][0][0]), options.begin_state});
}

TEST_P(Cells, AnLstmProjectsItsState) {
  const rnn::LSTM layer(5, 2, {.projection_size = 3});
  layer.initialize({}, context);
  EXPECT_EQ(layer(ones({4, 2, 6}, context)).shape(), (Shape{4, 2, 3}));
  EXPECT_THAT(layer.state_shapes(1), ElementsAre(Shape{2, 1, 3}, Shape{2, 1, 5}));
  EXPECT_ERROR(rnn::GRU(5, 1, {.projection_size = 3}), value, "only an LSTM");
}

TEST_P(Cells, LossesTakeTheirInputsInMxnetsOrder) {
  namespace loss = gluon::loss;
  const NDArray zero = zeros({1, 1}, context);
  const NDArray one = ones({1, 1}, context);
  const auto expect = [](const NDArray& found, double value) {
    EXPECT_THAT(values_of(found), ElementsAre(DoubleNear(value, 1e-5)));
  };
  expect(loss::SigmoidBCELoss()(zero, one, {}, 3 * one), 3 * std::log(2));
  expect(loss::LogisticLoss({.weight = 2})(zero, -one), 2 * std::log(2));
  expect(loss::KLDivLoss()(-one, one), 1);
  expect(loss::HuberLoss({.rho = 2})(zero, one), 0.25);
  expect(loss::HingeLoss({.margin = 3})(one, one), 2);
  expect(loss::SquaredHingeLoss({.margin = 3})(one, one), 4);
  expect(loss::PoissonNLLLoss({.from_logits = false})(zero, one, {}, 0.5), std::log(2));
  expect(loss::TripletLoss()(zero, 2 * one, one), 4);
  expect(loss::CosineEmbeddingLoss({.margin = 0.25})(one, one, -one), 0.75);
  expect(loss::SDMLLoss()(zero, one), 0);
}

}  // namespace
}  // namespace ndrt::test
