// What a record can declare, on a layer with the kinds of parameter that BatchNorm has.

#include <ndrt/ndrt.h>

#include "gluon/internal/layer.h"
#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

NDRT_SUITE_ON_EACH_DEVICE(LayerRecords);

struct Centring {
  std::int64_t axis = 1;

  void declare(detail::Declaration& layer) const {
    layer.parameters = {
        {.name = "gamma", .shape = {0}, .init = init::One()},
        {.name = "mean", .shape = {0}, .init = init::Constant(3), .state = true, .stays_float32 = true}};
  }
  NDArray forward(const detail::LayerCall& call) const {
    return layer_norm(call.input(0), call.parameter(0), call.parameter(1), {axis});
  }
  std::string describe(const detail::Layer&) const { return "axis=" + std::to_string(axis); }
};

constexpr detail::LayerDef kCentring =
    detail::layer_record<Centring>("Centring", "", field<&Centring::axis>("axis", ""));

struct CentringBlock : gluon::LayerBlock {
  CentringBlock() : LayerBlock(detail::Layer::of(kCentring, Centring{}), {}) {}
  using LayerBlock::parameter;
};

TEST_P(LayerRecords, TheOpCompletesTheShapesAlongAnyAxis) {
  const CentringBlock block;
  block.initialize({}, context);
  EXPECT_THAT(values_of(block(ones({1, 2, 3}, context))), testing::Each(3));
  EXPECT_EQ(block.parameter(0).shape(), Shape{2});
  EXPECT_EQ(to_string(block), "Centring(axis=1)");
}

TEST_P(LayerRecords, StateHasNoGradientAndMayStayFloat32) {
  const CentringBlock block;
  block.initialize({}, context);
  block(ones({1, 2}, context));
  block.parameter(1).set_grad_req(GradReq::write);
  EXPECT_EQ(block.parameter(1).grad_req(), GradReq::null);
  block.cast(DType::float16);
  EXPECT_EQ(block.parameter(0).dtype(), DType::float16);
  EXPECT_EQ(block.parameter(1).dtype(), DType::float32);
  block.cast(DType::float64);
  EXPECT_EQ(block.parameter(1).dtype(), DType::float64);
}

}  // namespace
}  // namespace ndrt::test
