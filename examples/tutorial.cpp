// The program that docs/tutorial_cpp.md goes through.

#include <ndrt/ndrt.h>

#include <iostream>

namespace {

using namespace ndrt;

void make_arrays() {
  const NDArray x = arange(6).reshape(2, 3);
  std::cout << x * 10 + array({1, 2, 3}) << '\n';
  std::cout << x.square().sum(1).to_vector<int>().back() << ' ' << x.mean().item<float>() << '\n';
}

void write_through_views() {
  const NDArray x = zeros({3, 4});
  x[0] = arange(4);
  x[{Slice{1}, -1}] = 9;
  for (const NDArray& row : x) row += 1;
  x[(x > 2) & (x < 10)] = 0;
  std::cout << x << '\n';
}

void take_a_gradient() {
  const NDArray x = array({1.0F, 2.0F, 3.0F});
  x.attach_grad();
  {
    const autograd::Record record;
    (x * x).sum().backward();
  }
  std::cout << x.grad() << '\n';
}

void train_a_network() {
  const NDArray points = random::normal({512, 2});
  const NDArray labels = (points.square().sum(1) < 1.4).astype(DType::int32);

  const gluon::nn::Sequential net;
  net.add(gluon::nn::Dense(16), gluon::nn::Activation("relu"), gluon::nn::Dense(2));
  net.initialize(init::Xavier());

  const gluon::loss::SoftmaxCrossEntropyLoss loss;
  const gluon::Trainer trainer(net.collect_params(), optimizer::Adam({.learning_rate = 0.03}));
  for (int step = 0; step < 200; ++step) {
    {
      const autograd::Record record;
      loss(net(points), labels).backward();
    }
    trainer.step(512);
  }
  std::cout << net(array({{0.1F, -0.2F}, {2.0F, 1.0F}})).argmax(1) << '\n';

  net.save_parameters("circle.safetensors");
  const NamedArrays weights = load("circle.safetensors");
  std::cout << weights["0.weight"].shape() << '\n';
}

void make_a_mistake() {
  try {
    std::cout << matmul(ones({2, 3}), ones({2, 3}));
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
  }
}

}  // namespace

int main() try {
  const ContextScope scope(Context::best());
  make_arrays();
  write_through_views();
  take_a_gradient();
  train_a_network();
  make_a_mistake();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
