#include <ndrt/ndrt.h>

#include <iostream>

int main() {
  auto ctx = ndrt::Context::best();  // gpu(0) if one is usable, else cpu()
  ndrt::ParameterDict params("ocr_");
  auto weight = params.get("weight", {28, 64});  // a shared handle, as NDArray is
  params.initialize(ndrt::init::Xavier(), ctx);  // drawn on the device
  std::cout << params << '\n';

  auto frames = ndrt::random::normal({2, 50, 64}, ctx);  // batch, time, feature
  auto labels = ndrt::array({{3, 1, 4}, {1, 5, 0}});
  ndrt::NDArray loss;
  {
    ndrt::autograd::Record record;
    auto logits = ndrt::matmul(frames, ndrt::transpose(weight.data()));
    loss = ndrt::ctc_loss(ndrt::transpose(logits, {1, 0, 2}), labels,  // a view: nothing is copied
                          {.data_lengths = ndrt::array({50, 31})});
  }
  ndrt::autograd::backward(loss);
  std::cout << loss << weight.grad() << '\n';
  params.save("ocr.params");
  auto y = ndrt::invoke("softmax", {frames}, {{"axis", -1}});  // any op, by name
}
