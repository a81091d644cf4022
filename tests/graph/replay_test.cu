// Models on the caller's streams, and inside the caller's CUDA graphs.

#include <cuda_runtime.h>
#include <ndrt/graph/model.h>
#include <ndrt/ndrt.h>

#include <thread>

#include "tests/support/devices.h"
#include "tests/support/gpu_tools.h"

namespace ndrt::test {
namespace {

using testing::Each;

class Replays : public OnGpu {
 protected:
  static constexpr std::int64_t kSize = 4096;

  NDArray filled(float value) const { return full({kSize}, value, context); }

  /// x * 6 + 1, with a constant to fold.
  Model affine() const {
    const NDArray three = filled(3);
    return Model::trace([&](Arrays x) { return std::vector{x[0] * (three + three) + 1}; }, {{"x", three}});
  }
};

TEST_F(Replays, MoreStreamsThanGraphsKeepTheirOrder) {
  const Model model = affine();
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 7; ++thread) {
    threads.emplace_back([&, thread] {
      const auto stream = make_stream();
      const StreamScope scope(context, stream.get());
      std::vector<NDArray> results;
      for (int call = 0; call < 8; ++call) {
        const NDArray x = filled(-1);
        slow_fill(stream.get(), x.mutable_data<float>(), kSize, thread * 8 + call, call % 3);
        results.push_back(model({{"x", x}})[0]);
      }
      for (int call = 0; call < 8; ++call)
        EXPECT_THAT(results[call].to_vector<float>(), Each((thread * 8 + call) * 6 + 1));
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(model.describe_plan({{"x", filled(0)}}), testing::HasSubstr("CUDA graph"));
}

TEST_F(Replays, OneThreadCapturesWhileOthersLaunch) {
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      const auto stream = make_stream();
      const StreamScope scope(context, stream.get());
      for (int round = 0; round < 100; ++round) {
        const Model model = affine();
        NDArray x = filled(0);
        for (int call = 0; call < 3; ++call) EXPECT_NO_THROW(x = model({{"x", x}})[0]);
        EXPECT_EQ(x[0].item<float>(), 43);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_F(Replays, TheCallerMayCaptureAShapeThatHasRun) {
  const auto stream = make_stream();
  const StreamScope scope(context, stream.get());
  std::optional model = affine();
  const NDArray x = filled(1);
  const NDArray other = zeros({1}, context);
  for (int call = 0; call < 3; ++call) (*model)({{"x", x}});
  ASSERT_EQ(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_ERROR((*model)({{"x", other}}), state, "cannot plan a model");
  const NDArray y = (*model)({{"x", x}})[0];
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(stream.get(), &graph), cudaSuccess);
  ASSERT_EQ(cudaGraphInstantiate(&executable, graph), cudaSuccess);
  model.reset();
  const NDArray others[] = {filled(9), filled(9), filled(9)};
  filled(2).copyto(x);
  EXPECT_EQ(cudaGraphLaunch(executable, stream.get()), cudaSuccess);
  EXPECT_THAT(y.to_vector<float>(), Each(13));
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

TEST_F(Replays, AModelMayGoWhileItsGraphIsQueued) {
  std::optional model = affine();
  const NDArray x = filled(1);
  for (int call = 0; call < 2; ++call) (*model)({{"x", x}});
  slow_fill(nullptr, x.mutable_data<float>(), kSize, 2, 20);
  const NDArray y = (*model)({{"x", x}})[0];
  model.reset();
  const NDArray others[] = {filled(9), filled(9), filled(9)};
  EXPECT_THAT(y.to_vector<float>(), Each(13));
}

TEST_F(Replays, CheckErrorsFindsABadIndexThatNobodyReads) {
  const NDArray table = arange(10, context);
  const Model model = Model::trace([&](Arrays x) { return std::vector{take(table, x[0])}; }, {{"x", filled(0)}});
  for (int call = 0; call < 2; ++call) model({{"x", filled(1)}});
  model({{"x", filled(20)}});
  filled(0).wait_to_read();
  EXPECT_ERROR(check_errors(), index, "index 20");
}

}  // namespace
}  // namespace ndrt::test
