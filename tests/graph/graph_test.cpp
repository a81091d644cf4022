// Tracing and running. The op table replays every op, and test_graph.py has more of what is refused.

#include <ndrt/ndrt.h>

#include <thread>

#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

namespace nn = gluon::nn;
using testing::ElementsAre;

NDRT_SUITE_ON_EACH_DEVICE(Tracing);

/// A user's own block, with a parameter, a child, numbers and a subscript.
struct Gate : gluon::Block {
  Gate() : Block("Gate") {}

  NDArray forward(const NDArray& x) const override {
    const NDArray y = sigmoid(inner(x)) * scale.data(x.context()) + 0.5;
    return sum((y * x)[Slice{1}], 0);
  }

  Parameter scale = params().get("scale", {6});
  nn::Dense inner = register_child("inner", nn::Dense(6, {.flatten = false}));
};

nn::Sequential make_net(Context context) {
  const nn::Sequential net;
  net.add(nn::Dense(8, {.activation = "tanh", .flatten = false}), nn::Dropout(0.25),
          gluon::rnn::LSTM(3, 2, {.bidirectional = true}), nn::LayerNorm(), Gate());
  net.initialize(init::Uniform(0.5), context);
  return net;
}

template <class Function>
Graph trace_unary(const Function& function, const NDArray& x) {
  return Graph::trace([&](Arrays in) { return std::vector<NDArray>{function(in[0])}; }, {x});
}

TEST_P(Tracing, ANetWhoseParametersAreDeferredGivesTheEagerResultForOtherShapes) {
  const nn::Sequential net = make_net(context);
  const NDArray batch = random::normal({5, 2, 4}, context);
  const Graph graph = Graph::trace([&](Arrays inputs) { return std::vector{net(inputs[0])}; }, {batch});
  const NDArray longer = random::normal({9, 3, 4}, context);
  const NDArray output = graph({longer})[0];
  EXPECT_EQ(output.shape(), (Shape{3, 6}));
  EXPECT_TRUE(is_same(output, net(longer)));
  EXPECT_TRUE(is_same(graph({batch})[0], net(batch)));
}

TEST_P(Tracing, ANetTrainsThroughItsGraphAsItDoesEagerly) {
  const nn::Sequential net = make_net(context);
  const NDArray x = random::normal({5, 2, 4}, context);
  const Graph graph = trace_unary(net, x);
  const NDArray before = graph({x})[0];
  const auto gradients = [&](const auto& run) {
    random::seed(3);
    const autograd::Record record;
    autograd::backward(square(run()));
    std::vector<NDArray> grads;
    for (const Parameter& parameter : net.collect_params()) grads.push_back(parameter.grad(context).copy());
    return grads;
  };
  const std::vector<NDArray> eager = gradients([&] { return net(x); });
  for (const Parameter& parameter : net.collect_params()) parameter.zero_grad();
  const std::vector<NDArray> replayed = gradients([&] { return graph({x})[0]; });
  for (std::size_t i = 0; i < eager.size(); ++i) {
    EXPECT_GT(sum(abs(eager[i])).item<double>(), 0);
    EXPECT_TRUE(is_same(replayed[i], eager[i]));
  }

  for (const Parameter& parameter : net.collect_params())
    parameter.set_data(parameter.data(context) - parameter.grad(context));
  EXPECT_TRUE(is_same(graph({x})[0], net(x)));
  EXPECT_FALSE(is_same(graph({x})[0], before));
  net.cast(DType::float64);
  EXPECT_ERROR(graph({x}), state, "new arrays", "trace the function again");
}

TEST_P(Tracing, NodesAreTheOutermostCalls) {
  const NDArray weight = ones({3, 2}, context);
  const Graph graph = trace_unary(
      [&](const NDArray& x) {
        return (fully_connected(x, weight, {}, {.flatten = false}) * 2)[{ellipsis, Slice{1}}];
      },
      zeros({4, 2}, context));
  EXPECT_EQ(to_string(graph),
            "%0: input float32 (4, 2)\n"
            "%1: captured float32 (3, 2)\n"
            "%3: number 2\n"
            "%2 = fully_connected(%0, %1, None, num_hidden=None, no_bias=None, flatten=False)\n"
            "%4 = multiply(%2, %3)\n"
            "%5 = subscript(%4, indices=('...', (1, None, 1)))\n"
            "return %5");
  EXPECT_EQ(graph.nodes()[0].op, &find_op("fully_connected"));
  EXPECT_EQ(graph.values()[5].like.shape(), (Shape{4, 2}));
}

TEST_P(Tracing, ItKeepsWhatAnOperatorOnlyBorrowed) {
  const Graph graph =
      trace_unary([&](const NDArray& x) { return x + array<float>({1, 2}, context); }, zeros({2}, context));
  EXPECT_THAT(values_of(graph({ones({2}, context)})[0]), ElementsAre(2, 3));
}

TEST_P(Tracing, WritesToItsOwnArraysAndTheirViewsAreRepeated) {
  const auto function = [](const NDArray& x) {
    const NDArray y = x * 2;
    const NDArray row = y[0];
    y[{Slice{}, 1}] = -1;
    exp(x[1], y[1]);
    y[array<int>({1})] = y[Slice{1}] + 3;
    x[0].copyto(cpu()).copyto(transpose(y)[0]);
    return y + row;
  };
  const Graph graph = trace_unary(function, zeros({2, 2}, context));
  for (int run = 0; run < 2; ++run) {
    const NDArray x = random::normal({2, 2}, context);
    EXPECT_TRUE(is_same(graph({x})[0], function(x)));
  }
}

TEST_P(Tracing, WritesToInputsAndCapturedArraysAreRefused) {
  const NDArray kept = zeros({2}, context);
  const NDArray on_host = zeros({2}, cpu());
  const auto trace = [&](const auto& write) {
    return trace_unary([&](const NDArray& x) { return write(x), x; }, kept);
  };
  EXPECT_ERROR(trace([](const NDArray& x) { x[0] = 1; }), state, "write to an input");
  EXPECT_ERROR(trace([&](const NDArray& x) { exp(x, kept); }), state, "no op of the trace made");
  EXPECT_ERROR(trace([&](const NDArray& x) { x.copyto(on_host); }), state, "no op of the trace made");
  EXPECT_ERROR(trace([&](const NDArray&) { kept.detach()[0] = 1; }), state, "no op of the trace made");
  EXPECT_ERROR(trace([&](const NDArray&) { kept.mutable_data<float>(); }), state, "while tracing");
  EXPECT_ERROR(trace([&](const NDArray&) { kept.to_vector<float>(); }), state, "while tracing");
  EXPECT_THAT(values_of(kept + 1), ElementsAre(1, 1));
}

TEST_P(Tracing, AConstantThatIsReturnedIsTheCallersToChange) {
  const Graph graph =
      trace_unary([&](const NDArray&) { return array<float>({1, 2}, context); }, zeros({1}, context));
  graph({zeros({1}, context)})[0][0] = 9;
  EXPECT_THAT(values_of(graph({zeros({1}, context)})[0]), ElementsAre(1, 2));
}

TEST_P(Tracing, AGraphThatCapturesNoArrayRunsOnAnotherDevice) {
  const Graph graph = trace_unary([](const NDArray& x) { return sum(x * x, 1); }, zeros({1, 1}, cpu()));
  const NDArray result = graph({array<float>({{1, 2}, {3, 4}}, context)})[0];
  EXPECT_EQ(result.context(), context);
  EXPECT_THAT(values_of(result), ElementsAre(5, 25));

  const Graph tied = trace_unary([](const NDArray& x) { return ones({1}, x.context()); }, zeros({1}, cpu()));
  if (context.is_gpu()) {
    EXPECT_ERROR(tied({zeros({1}, context)}), value, "read the context of input %0");
  }
}

TEST_P(Tracing, ThreadsShareAGraphAndAreNotTracedByAnothersTrace) {
  const NDArray x = array<float>({1, 2}, context);
  const Graph doubles = trace_unary([](const NDArray& y) { return y * 2; }, x);
  const auto run = [&] {
    for (int i = 0; i < 50; ++i) EXPECT_THAT(values_of(doubles({x})[0]), ElementsAre(2, 4));
  };
  const Graph graph = trace_unary(
      [&](const NDArray& y) {
        const std::jthread first(run);
        const std::jthread second(run);
        return doubles({y})[0] + 1;
      },
      x);
  EXPECT_EQ(graph.nodes().size(), 2);
  EXPECT_THAT(values_of(graph({x})[0]), ElementsAre(3, 5));

  const auto on_another_thread = [](const NDArray& y) {
    NDArray result;
    std::thread([&] { result = y + 1; }).join();
    return result;
  };
  EXPECT_ERROR(trace_unary(on_another_thread, x), state, "another thread");
}

TEST(TracingOnCpu, ARunDropsEachValueAfterItsLastUse) {
  const NDArray x = zeros({1 << 16});
  const Graph graph = trace_unary(
      [](NDArray y) {
        for (int i = 0; i < 50; ++i) y = y + 1;
        return y;
      },
      x);
  reset_peak_memory(cpu());
  const std::int64_t before = memory_stats(cpu()).peak_in_use;
  EXPECT_EQ(graph({x})[0][0].item<int>(), 50);
  EXPECT_LT(memory_stats(cpu()).peak_in_use - before, 4 * x.nbytes());
}

}  // namespace
}  // namespace ndrt::test
