// What threads may do at once. Under TSan, these show that it is free of races.

#include <ndrt/ndrt.h>

#include <latch>
#include <thread>

#include "tests/support/devices.h"
#include "tests/support/files.h"

namespace ndrt::test {
namespace {

constexpr int kThreads = 8;

NDRT_SUITE_ON_EACH_DEVICE(Threads);

/// Expects each of several threads, which start together, to get what one gets alone.
template <class Work>
void expect_the_same_in_each_thread(const Work& work) {
  std::vector<decltype(work(0))> results(kThreads);
  {
    std::latch start(kThreads);
    std::vector<std::jthread> threads;
    for (int i = 0; i < kThreads; ++i) {
      threads.emplace_back([&, i] {
        start.arrive_and_wait();
        results[i] = work(i);
      });
    }
  }
  EXPECT_THAT(results, testing::Each(work(0)));
}

gluon::nn::Sequential make_net() {
  const gluon::nn::Sequential net({.prefix = "net_"});
  const gluon::NameScope scope = net.name_scope();
  net.add(gluon::rnn::GRU(8, 1, {.input_size = 3}), gluon::nn::Dense(5, {.flatten = false, .in_units = 8}));
  return net;
}

TEST_P(Threads, RunPrintAndSaveOneNet) {
  const TemporaryFolder folder;
  const auto net = make_net();
  net.initialize(init::Xavier(), context);
  const NDArray frames = random::normal({6, 2, 3}, context);
  expect_the_same_in_each_thread([&](int) {
    random::uniform({100}, context);
    net.save_parameters(folder / "shared.params");
    return to_string(invoke("softmax", {net(frames)})) + net.collect_params().summary() +
           read_bytes(folder / "shared.params");
  });
}

TEST_P(Threads, AllGetOneDrawOfADeferredParameter) {
  const NDArray x = ones({2, 512}, context);
  for (int round = 0; round < 20; ++round) {
    const gluon::nn::Dense layer(256);
    layer.initialize(init::Xavier(), context);
    expect_the_same_in_each_thread([&](int) { return layer(x).to_vector<float>(); });
  }
}

TEST_P(Threads, ShareAndCastTheParametersOfARunningLayer) {
  const gluon::nn::Dense layer(4, {.in_units = 4});
  layer.initialize(init::One(), context);
  const NDArray x = ones({1, 4}, context);
  expect_the_same_in_each_thread([&](int i) {
    double total = 0;
    for (int round = 0; round < 200; ++round) {
      const DType dtype = round % 2 == 0 ? DType::float64 : DType::float32;
      if (i == 1) layer.cast(dtype);
      total += sum(gluon::nn::Dense(4, {.in_units = 4}, {.params = layer.params()})(x)).item<double>();
      EXPECT_TRUE(i != 1 || layer.weight().dtype() == dtype);
    }
    return total;
  });
}

TEST_P(Threads, TrainTheirOwnNetsOnSharedData) {
  const TemporaryFolder folder;
  const auto first = make_net();
  first.initialize(init::Xavier(), context);
  first.save_parameters(folder / "start.params");
  const NDArray frames = random::normal({6, 2, 3}, context);
  expect_the_same_in_each_thread([&](int) {
    const auto net = make_net();
    net.initialize(init::Zero(), context);
    net.load_parameters(folder / "start.params");
    const gluon::Trainer trainer(net.collect_params(), optimizer::Adam());
    for (int step = 0; step < 5; ++step) {
      const autograd::Record record;
      autograd::backward(ctc_loss(net(frames), array({{1, 2}, {3, 0}})));
      trainer.step(2);
    }
    return net(frames).to_vector<float>();
  });
}

TEST_P(Threads, LoadFromOneOpenFile) {
  const TemporaryFolder folder;
  const NDArray values = random::normal({20000});
  for (const FileOptions& options : {FileOptions{}, FileOptions{.format = FileFormat::npz, .compress = true}}) {
    save(folder / "file", {{"a", values}, {"b", values}}, options);
    const ArrayFile file(folder / "file");
    expect_the_same_in_each_thread([&](int i) { return file.load(i % 2, context).to_vector<float>(); });
  }
}

}  // namespace
}  // namespace ndrt::test
