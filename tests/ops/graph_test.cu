// Ops captured in a CUDA graph.

#include <cuda_runtime.h>
#include <ndrt/ndrt.h>

#include <thread>

#include "tests/support/devices.h"
#include "tests/support/gpu_tools.h"

namespace ndrt::test {
namespace {

using testing::Each;

class Graphs : public OnGpu {
 protected:
  void SetUp() override {
    OnGpu::SetUp();
    if (!context.is_gpu()) return;
    stream = make_stream();
    scope.emplace(context, stream.get());
  }

  template <class Work>
  std::shared_ptr<CUgraphExec_st> capture(const Work& work) const {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    EXPECT_EQ(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), cudaSuccess);
    EXPECT_NO_THROW(work());
    EXPECT_EQ(cudaStreamEndCapture(stream.get(), &graph), cudaSuccess);
    EXPECT_EQ(cudaGraphInstantiate(&executable, graph), cudaSuccess);
    cudaGraphDestroy(graph);
    return {executable, cudaGraphExecDestroy};
  }

  void launch(const std::shared_ptr<CUgraphExec_st>& graph) const {
    EXPECT_EQ(cudaGraphLaunch(graph.get(), stream.get()), cudaSuccess);
  }

  std::shared_ptr<CUstream_st> stream;
  std::optional<StreamScope> scope;
};

TEST_F(Graphs, ATrainingStepReplaysOnNewValues) {
  const NDArray frames = random::normal({20, 4, 16}, context);
  const NDArray weight = random::normal({16, 6}, context);
  const NDArray labels = array({{1, 2}, {3, 0}, {5, 5}, {0, 0}}, context);
  const NDArray lengths = array({20, 9, 14, 3}, context);
  weight.attach_grad();
  const auto step = [&] {
    const autograd::Record record;
    const NDArray loss = ctc_loss(matmul(tanh(frames), weight), labels, {.data_lengths = lengths});
    autograd::backward(loss);
    return sort(loss.detach());
  };
  step();
  NDArray loss;
  const auto graph = capture([&] { loss = step(); });
  for (int round = 0; round < 3; ++round) {
    random::normal(frames.shape(), context, {}, frames);
    launch(graph);
    const std::vector<float> replayed[] = {loss.to_vector<float>(), weight.grad().to_vector<float>()};
    EXPECT_EQ(replayed[0], step().to_vector<float>());
    EXPECT_EQ(replayed[1], weight.grad().to_vector<float>());
  }
}

TEST_F(Graphs, CtcReplaysOnNewConcatenatedLabelsAndLengths) {
  const NDArray logits = random::normal({20, 2, 6}, context);
  const NDArray labels = array({1, 2, 3, 4}, context);
  const CtcOptions options{array({20, 9}, context), array({1, 3}, context)};
  CtcResult result = ctc_loss_and_grad(logits, labels, options);
  const auto graph = capture([&] { result = ctc_loss_and_grad(logits, labels, options); });
  array({4, 0}).copyto(options.label_lengths);
  array({7, 18}).copyto(options.data_lengths);
  launch(graph);
  EXPECT_EQ(result.grad.to_vector<float>(), ctc_loss_and_grad(logits, labels, options).grad.to_vector<float>());
}

TEST_F(Graphs, WhatAGraphUsesIsReservedUntilItIsDestroyed) {
  empty_cache(context);
  const NDArray out = zeros({1 << 20}, context);
  const MemoryStats before = memory_stats(context);
  NDArray input = ones(out.shape(), context);
  auto graph = capture([&] { add(input * 2, input * 3, out); });
  input = NDArray();
  empty_cache(context);
  {
    const NDArray others[] = {full(out.shape(), 7, context), full(out.shape(), 7, context),
                              full(out.shape(), 7, context)};
    launch(graph);
    EXPECT_EQ(sum(out).item<float>(), 5 << 20);
    for (const NDArray& other : others) EXPECT_EQ(sum(other).item<float>(), 7 << 20);
  }
  graph.reset();
  // CUDA tells of the end of a graph on a thread of its own, so `before` may still count an earlier test's.
  const auto holds_more = [&] {
    const MemoryStats now = memory_stats(context);
    return now.in_use > before.in_use || now.cached > before.cached;
  };
  for (int attempt = 0; attempt < 500 && holds_more(); ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    empty_cache(context);
  }
  EXPECT_LE(memory_stats(context).in_use, before.in_use);
  EXPECT_LE(memory_stats(context).cached, before.cached);
}

TEST_F(Graphs, ReadsWaitsDrawsAndUploadsAreRefusedAndTheCaptureSurvives) {
  const NDArray x = ones({4}, context);
  const auto graph = capture([&] {
    x += 1;
    EXPECT_ERROR(x.to_vector<float>(), state, "cannot read", "capturing a CUDA graph");
    EXPECT_ERROR(x.wait_to_read(), state, "cannot wait");
    EXPECT_ERROR(waitall(), state, "cannot wait");
    EXPECT_ERROR(empty_cache(context), state, "cannot empty");
    EXPECT_ERROR(random::uniform({4}, context), state, "cannot draw");
    EXPECT_ERROR(take(x, array({1, 2})), state, "take: cannot copy from the host");
    EXPECT_THAT(to_string(x), testing::HasSubstr("capturing a CUDA graph"));
  });
  launch(graph);
  launch(graph);
  EXPECT_THAT(x.to_vector<float>(), Each(3));
}

TEST_F(Graphs, AnotherThreadsReadLeavesTheCaptureIntact) {
  const NDArray x = ones({4}, context);
  NDArray sevens;
  std::vector<float> read;
  std::thread([&] { sevens = full({4}, 7, context); }).join();
  x += 1;
  waitall();
  const auto graph = capture([&] {
    x += 1;
    std::thread([&] { EXPECT_NO_THROW(read = sevens.to_vector<float>()); }).join();
  });
  launch(graph);
  EXPECT_EQ(read, std::vector<float>(4, 7));
  EXPECT_THAT(x.to_vector<float>(), Each(3));
}

TEST_F(Graphs, AScopeMayOpenInsideACaptureAndAReadElsewhereFollowsEachLaunch) {
  scope.reset();
  stream = make_stream();
  const NDArray x = zeros({4}, context);
  x += 1;
  waitall();
  const auto graph = capture([&] {
    const StreamScope inside(context, stream.get());
    slow_fill(stream.get(), nullptr, 0, 0, 20);
    x += 1;
  });
  for (const float expected : {2, 3}) {
    {
      const StreamScope around(context, stream.get());
      launch(graph);
    }
    EXPECT_THAT(x.to_vector<float>(), Each(expected));
  }
}

TEST_F(Graphs, AHostsPoolGetsNothingBackDuringACapture) {
  int blocks = 0;
  const auto allocate = [&](std::size_t bytes, StreamHandle on) {
    void* memory = nullptr;
    blocks += cudaMallocAsync(&memory, bytes, on) == cudaSuccess ? 1 : 0;
    return memory;
  };
  const auto free = [&](void* memory, std::size_t, StreamHandle on) {
    blocks -= cudaFreeAsync(memory, on) == cudaSuccess ? 1 : 0;
  };
  const NDArray x = ones({4}, context);
  set_allocator(context, {allocate, free});
  NDArray y = x + 1;
  const auto graph = capture([&] { y = x + 2; });
  set_allocator(context, {});
  EXPECT_EQ(blocks, 1);
  launch(graph);
  EXPECT_THAT(y.to_vector<float>(), Each(3));
  waitall();
  EXPECT_EQ(blocks, 0);
}

TEST_F(Graphs, AScatterReplaysOnIndicesThatRepeatMoreOrLess) {
  constexpr int kCount = 20000;
  const NDArray x = zeros({kCount}, context);
  const NDArray values = ones({kCount}, context);
  const NDArray indices = arange(kCount, context);
  NDArray sums = scatter_add(x, indices, values);
  const auto graph = capture([&] { sums = scatter_add(x, indices, values); });
  for (const int named : {4, kCount, 1}) {
    std::vector<float> chosen(kCount);
    std::vector<float> expected(kCount);
    for (int i = 0; i < kCount; ++i) {
      chosen[i] = static_cast<float>(i % named);
      ++expected[i % named];
    }
    array(chosen).copyto(indices);
    launch(graph);
    EXPECT_EQ(sums.to_vector<float>(), expected);
  }
}

TEST_F(Graphs, ABadIndexInAReplayIsReported) {
  const NDArray x = arange(10, context);
  const NDArray indices = array({1, 2}, context);
  NDArray taken = take(x, indices);
  const auto graph = capture([&] { taken = take(x, indices); });
  indices[1] = 20;
  launch(graph);
  const NDArray from_bad_launch = taken + 1;
  EXPECT_ERROR(taken.to_vector<float>(), index, "index 20");
  EXPECT_ERROR(taken.to_vector<float>(), index, "index 20");
  indices[1] = 3;
  launch(graph);
  const NDArray from_good_launch = taken + 1;
  EXPECT_THAT(taken.to_vector<float>(), testing::ElementsAre(1, 3));
  EXPECT_ERROR(from_bad_launch.to_vector<float>(), index, "index 20");
  indices[1] = 30;
  launch(graph);
  EXPECT_THAT(from_good_launch.to_vector<float>(), testing::ElementsAre(2, 4));
  EXPECT_ERROR(waitall(), index, "index 30");
}

}  // namespace
}  // namespace ndrt::test
