// Loads the plug-in of my_ops.cu, and gives its ops a transposed array.

#include <ndrt/ndrt.h>

#include <filesystem>
#include <iostream>

int main() try {
  const std::filesystem::path build = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
  ndrt::load_plugin(build / "lib" / "libmy_ops.so");

  const ndrt::ContextScope scope(ndrt::Context::best());
  const ndrt::NDArray a = ndrt::full({3, 2}, 10);
  const ndrt::NDArray b = ndrt::transpose(ndrt::reshape(ndrt::arange(6), {2, 3}));
  std::cout << "a + b" << ndrt::invoke("add_matrices", {a, b}) << '\n';

  a.attach_grad();
  const ndrt::autograd::Record record;
  const ndrt::NDArray distance = ndrt::invoke("squared_difference", {a, b});
  ndrt::autograd::backward(distance);
  std::cout << "\n(a - b) squared" << distance << "\n\nits gradient for a" << a.grad() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "custom_op: " << error.what() << '\n';
  return 1;
}
