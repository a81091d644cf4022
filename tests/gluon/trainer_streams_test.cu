#include <cuda_runtime.h>
#include <ndrt/gluon/trainer.h>
#include <ndrt/ops/autograd.h>
#include <ndrt/ops/elementwise.h>

#include "tests/support/devices.h"
#include "tests/support/gpu_tools.h"

namespace ndrt::test {
namespace {

class TrainerOnGpu : public OnGpu {
 protected:
  void backward() const {
    const autograd::Record record;
    autograd::backward(weight.data() * 0);
  }

  Parameter weight{"weight", Shape{10000}};
  gluon::Trainer trainer{std::vector{weight}, optimizer::SGD({.learning_rate = 1, .momentum = 0.5})};
};

TEST_F(TrainerOnGpu, ClippingAndSteppingWaitForAnotherStreamAndTheHostDoesNot) {
  weight.initialize(init::Zero(), context);
  const NDArray gradient = weight.grad();
  const auto clip_and_step = [&] {
    const NDArray norm = gluon::clip_global_norm({gradient}, 200);
    trainer.step(1);
    return norm;
  };
  // Loading a kernel, or growing the pool, may wait.
  backward();
  clip_and_step();
  backward();

  const auto stream = make_stream();
  {
    const StreamScope scope(context, stream.get());
    slow_fill(stream.get(), gradient.mutable_data<float>(), gradient.size(), 4, 500);
  }
  const NDArray norm = clip_and_step();
  EXPECT_TRUE(is_busy(stream.get()));
  EXPECT_EQ(norm.item<float>(), 400);
  EXPECT_THAT(weight.data().to_vector<float>(), testing::Each(-2));
}

TEST_F(TrainerOnGpu, AStepIsNotCapturedInAGraph) {
  weight.initialize(init::Zero(), context);
  backward();
  const auto stream = make_stream();
  const StreamScope scope(context, stream.get());
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_ERROR(trainer.step(1), state, "step a trainer");
  EXPECT_EQ(cudaStreamEndCapture(stream.get(), &graph), cudaSuccess);
  cudaGraphDestroy(graph);
  trainer.step(1);
  EXPECT_EQ(trainer.optimizer().num_update(), 1);
}

}  // namespace
}  // namespace ndrt::test
