// The C++ forms of the layers for images. Their numbers are compared with MXNet's in Python, on the same records.

#include <ndrt/ndrt.h>

#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

namespace nn = gluon::nn;
using testing::DoubleNear;
using testing::ElementsAre;

NDRT_SUITE_ON_EACH_DEVICE(SpatialLayers);

TEST_P(SpatialLayers, ANetCompletesItsShapesAndPrintsItsOptions) {
  nn::Sequential net;
  net.add(nn::ReflectionPad2D({1}), nn::Conv2D(4, {3}, {.strides = {2, 1}, .activation = "relu"}),
          nn::BatchNormReLU({.momentum = 0.5}), nn::MaxPool2D({3}, {.ceil_mode = true}), nn::GroupNorm(2),
          nn::Conv2DTranspose(2, {2}, {.strides = {2}, .output_padding = {1, 0}, .use_bias = false}));
  net.initialize({}, context);
  EXPECT_EQ(net(ones({2, 3, 8, 7}, context)).shape(), (Shape{2, 2, 5, 6}));
  EXPECT_EQ(to_string(net[1]), "Conv2D(3 -> 4, kernel_size=(3, 3), stride=(2, 1), Activation(relu))");
  EXPECT_EQ(
      to_string(net[2]),
      "BatchNormReLU(axis=1, eps=1e-05, momentum=0.5, fix_gamma=False, use_global_stats=False, in_channels=4)");
  EXPECT_EQ(
      to_string(nn::GlobalAvgPool1D("NWC")),
      "GlobalAvgPool1D(size=(1,), stride=(1,), padding=(0,), ceil_mode=True, global_pool=True, pool_type=avg, "
      "layout=NWC)");
  EXPECT_THROW(nn::Conv1D(1, {1}, {.output_padding = {1}}), Error);
}

TEST_P(SpatialLayers, BatchNormUpdatesItsStatisticsWhileTrainingAndStaysFloat32) {
  const nn::BatchNorm norm;
  norm.initialize({}, context);
  norm.cast(DType::float16);
  const NDArray x = full({4, 1}, 10, context, DType::float16);
  EXPECT_THAT(values_of(norm(x)), testing::Each(DoubleNear(10, 1e-2)));
  {
    const autograd::Record record;
    EXPECT_THAT(values_of(norm(x)), testing::Each(0));
  }
  EXPECT_EQ(norm.running_mean().dtype(), DType::float32);
  EXPECT_THAT(values_of(norm.running_mean().data()), ElementsAre(DoubleNear(1, 1e-6)));
}

TEST_P(SpatialLayers, ConcurrentJoinsWhatItsChildrenGive) {
  nn::Concurrent all(0);
  all.add(nn::Identity(), nn::Lambda([](const NDArray& x) { return x * 3; }), nn::LeakyReLU(0.5), nn::PReLU(),
          nn::ELU(2), nn::SELU(), nn::GELU(), nn::Swish(2));
  all.initialize({}, context);
  const std::vector<double> expected{-1, -3, -0.5, -0.25, -1.26424, -1.11133, -0.158655, -0.119203};
  EXPECT_THAT(values_of(all(-ones({1}, context))), testing::Pointwise(DoubleNear(1e-5), expected));
}

}  // namespace
}  // namespace ndrt::test
