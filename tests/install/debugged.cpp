#include <ndrt/ops/creation.h>
#include <ndrt/runtime/placeholder.h>

#include <csignal>

int main() {
  using namespace ndrt;
  const NDArray turned = arange(6, cpu(1)).reshape(2, 3).transpose().flip(0);
  const NDArray& reference = turned;
  const NDArray halves = full({2}, 1.5, DType::bfloat16);
  const NDArray many = arange(1000, DType::int64);
  const NDArray scalar = many.sum();
  const NDArray open = placeholder({4, 2});
  const NDArray undefined;
  const Shape shape = reference.shape();
  const Context context = turned.context();
  static_cast<void>(std::raise(SIGTRAP));
  return shape.empty() || context.is_gpu() ? 1 : 0;
}
