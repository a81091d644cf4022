// A plug-in with two ops: one with hand-written kernels, and one made from a functor.

#include <ndrt/ndrt.h>

namespace {

void infer_add_matrices(ndrt::Inference& call) {
  if (call.input(0).ndim() != 2 || call.input(0).shape() != call.input(1).shape()) {
    throw ndrt::Error(ndrt::ErrorKind::value, "expected two matrices of one shape");
  }
  call.convert(0, ndrt::DType::float32);
  call.convert(1, ndrt::DType::float32);
  call.output(call.input(0).shape(), ndrt::DType::float32);
}

void add_matrices_on_cpu(const ndrt::KernelCall& call) {
  const auto a = call.input<float, 2>(0);
  const auto b = call.input<float, 2>(1);
  const auto out = call.output<float, 2>();
  for (std::int64_t i = 0; i < out.extent(0); ++i) {
    for (std::int64_t j = 0; j < out.extent(1); ++j) out(i, j) = a(i, j) + b(i, j);
  }
}

#ifdef __CUDACC__
using Matrix = ndrt::StridedView<const float, 2>;

__global__ void add_matrices_kernel(Matrix a, Matrix b, ndrt::StridedView<float, 2> out) {
  const std::int64_t i = blockIdx.x;
  for (std::int64_t j = threadIdx.x; j < out.extent(1); j += blockDim.x) out(i, j) = a(i, j) + b(i, j);
}

void add_matrices_on_gpu(const ndrt::KernelCall& call) {
  const auto out = call.output<float, 2>();
  ndrt::launch(add_matrices_kernel, {.grid = static_cast<unsigned>(out.extent(0)), .block = 128}, call.stream(),
               call.input<float, 2>(0), call.input<float, 2>(1), out);
}
#else
constexpr auto add_matrices_on_gpu = nullptr;
#endif

constexpr ndrt::OpDef kAddMatrices = {
    .name = "add_matrices",
    .doc = "a + b, for two matrices of any layout.",
    .inputs = {{.name = "a"}, {.name = "b"}},
    .infer = infer_add_matrices,
    .cpu = add_matrices_on_cpu,
    .gpu = add_matrices_on_gpu,
};

struct SquaredDifference {
  NDRT_HOST_DEVICE float operator()(float a, float b) const { return (a - b) * (a - b); }
};

void squared_difference(const ndrt::KernelCall& call) {
  ndrt::elementwise<float, float, float>(call, SquaredDifference{});
}

void squared_difference_gradient(ndrt::Backward& call) {
  const ndrt::NDArray slope = 2 * (call.input(0) - call.input(1)) * call.output_grad();
  call.set_grad(0, slope);
  call.set_grad(1, -slope);
}

constexpr ndrt::OpDef kSquaredDifference = {
    .name = "squared_difference",
    .doc = "(a - b) squared.",
    .inputs = {{.name = "a", .saved = true}, {.name = "b", .saved = true}},
    .infer = ndrt::infer_elementwise<float, float, float>,
    .cpu = squared_difference,
    .gpu = squared_difference,
    .gradient = squared_difference_gradient,
};

}  // namespace

NDRT_PLUGIN {
  ndrt::register_op(kAddMatrices);
  ndrt::register_op(kSquaredDifference);
}
