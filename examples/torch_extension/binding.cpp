// A PyTorch op whose kernels read tensors through ndrt's strided view. It needs ndrt's headers, and not its
// library.

#include <ATen/core/Tensor.h>
#include <torch/library.h>

#ifdef WITH_CUDA
#include <c10/cuda/CUDAGuard.h>
#endif

#include "add.h"

namespace {

template <class T>
ndrt::StridedView<T, 2> view_of(const at::Tensor& tensor) {
  return {tensor.data_ptr<float>(), tensor.sizes().data(), tensor.strides().data()};
}

at::Tensor add(const at::Tensor& first, const at::Tensor& second) {
  TORCH_CHECK(first.dim() == 2 && first.sizes() == second.sizes() && first.device() == second.device(),
              "expected two matrices of one shape, on one device");
  at::Tensor result = first.new_empty(first.sizes());
  const Input a = view_of<const float>(first);
  const Input b = view_of<const float>(second);
  const Output out = view_of<float>(result);
#ifdef WITH_CUDA
  if (first.is_cuda()) {
    const c10::cuda::CUDAGuard on_its_device(first.device());
    TORCH_CHECK(add_on_gpu(a, b, out, c10::cuda::getCurrentCUDAStream().stream()) == 0, "the launch failed");
    return result;
  }
#endif
  TORCH_CHECK(first.is_cpu(), "there is no kernel for ", first.device());
  for (std::int64_t i = 0; i < out.extent(0); ++i) {
    for (std::int64_t j = 0; j < out.extent(1); ++j) out(i, j) = a(i, j) + b(i, j);
  }
  return result;
}

}  // namespace

TORCH_LIBRARY(example, library) { library.def("add", add); }
