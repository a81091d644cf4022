// Prints a network's parameters just before the program ends, while the device is still drawing them.

#include <ndrt/ndrt.h>

#include <iostream>

int main() {
  ndrt::gluon::nn::Sequential net;
  {
    const auto scope = net.name_scope();
    net.add(ndrt::gluon::rnn::LSTM(3, 1));
  }
  net.collect_params().initialize(ndrt::init::Xavier(), ndrt::Context::best());
  std::cout << net.collect_params() << '\n';
}
