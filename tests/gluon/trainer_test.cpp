// What only C++ has. test_optimizers.py and test_trainer.py check the rest.

#include <ndrt/gluon/trainer.h>
#include <ndrt/ops/autograd.h>
#include <ndrt/ops/elementwise.h>

#include "tests/support/devices.h"

namespace ndrt::test {
namespace {

NDRT_SUITE_ON_EACH_DEVICE(Training);

TEST_P(Training, EachOptionOfSgdCounts) {
  const Parameter weight("weight", {1}, {.dtype = DType::float64});
  weight.initialize(init::One(), context);
  const lr_scheduler::LRScheduler schedule([](std::int64_t update, double base_lr) { return base_lr * update; });
  const gluon::Trainer trainer({weight}, optimizer::SGD({.learning_rate = 0.125,
                                                         .lr_scheduler = schedule,
                                                         .momentum = 0.5,
                                                         .wd = 2,
                                                         .rescale_grad = 4,
                                                         .clip_gradient = 3,
                                                         .begin_num_update = 1}));
  const auto step = [&](double gradient) {
    const autograd::Record record;
    autograd::backward(weight.data() * gradient);
    trainer.step(2);
    return weight.data().item<double>();
  };
  EXPECT_EQ(step(1), 1 - 0.25 * (2 + 2));
  EXPECT_EQ(step(9), 0.5 * -1 - 0.375 * 3);
  EXPECT_EQ(trainer.learning_rate(), 0.375);
}

TEST(Optimizers, TheRateIsTheGivenOneElseTheSchedulesElseTheDefault) {
  const lr_scheduler::CosineScheduler schedule(10, {.base_lr = 0.5});
  EXPECT_EQ(optimizer::Adam().learning_rate(), 0.001);
  EXPECT_EQ(optimizer::AdamW({.lr_scheduler = schedule}).learning_rate(), 0.5);
  EXPECT_EQ(optimizer::SGD({.learning_rate = 2, .lr_scheduler = lr_scheduler::PolyScheduler(9)}).learning_rate(),
            2);
  EXPECT_ERROR(optimizer::Adam({.beta1 = 1}), value, "beta1", "below 1");
  EXPECT_ERROR(optimizer::Adam().set_wd(-1), value, "wd");
}

TEST(Optimizers, AreMadeAndSetByName) {
  const optimizer::Optimizer adam("ADAM");
  adam.set("beta1", 0.5);
  EXPECT_ERROR(adam.set("beta1", 1), value, "beta1", "below 1");
  EXPECT_EQ(to_string(adam.get("beta1")), "0.5");
  EXPECT_EQ(to_string(adam.get("clip_gradient")), "None");
  EXPECT_ERROR(adam.get("momentum"), not_found, "Adam has no setting 'momentum'");
  EXPECT_ERROR(optimizer::Optimizer("lion"), value, "'lion'", "SGD, Adam, AdamW");
}

}  // namespace
}  // namespace ndrt::test
