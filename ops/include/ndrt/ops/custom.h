#pragma once

// For writing ops of your own, in a .cpp or a .cu file. docs/custom_ops.md shows how.

#include <ndrt/ops/registry.h>
#include <ndrt/runtime/detail/map_cpu.h>

#include <string>

#ifdef __CUDACC__
#include <ndrt/runtime/detail/map_gpu.cuh>
#include <ndrt/runtime/launch.cuh>
#endif

namespace ndrt {

namespace detail {
NDRT_API void declare_broadcast_output(Inference& call, DType dtype);
NDRT_API void check_elementwise(const KernelCall& call, DType out, std::initializer_list<DType> in,
                                bool has_gpu_code);
}  // namespace detail

/// The inference for `elementwise<Out, In...>`: it converts the inputs to In, and broadcasts them.
template <Element Out, Element... In>
void infer_elementwise(Inference& call) {
  std::size_t input = 0;
  (call.convert(input++, dtype_of<In>), ...);
  detail::declare_broadcast_output(call, dtype_of<Out>);
}

// nvcc and the host's compiler build different functions, which must not share a symbol.
#ifdef __CUDACC__
inline namespace with_cuda {
#else
inline namespace without_cuda {
#endif

/// Sets output 0 to `functor(input 0, ...)`, for one to three inputs of any layout, with the kernels that ndrt's
/// own ops use. Half types reach the functor as float. In a .cu file, with a NDRT_HOST_DEVICE functor, it serves
/// both devices; elsewhere it serves the CPU.
template <Element Out, Element... In, class Functor>
  requires(sizeof...(In) >= 1 && sizeof...(In) < detail::kMaxOperands)
void elementwise(const KernelCall& call, const Functor& functor) {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
#ifdef __CUDACC__
    detail::check_elementwise(call, dtype_of<Out>, {dtype_of<In>...}, true);
    if (call.context().is_gpu())
      return detail::map_on_gpu<Out, In...>(call.stream(), functor, call.output(), call.input(I)...);
#else
    detail::check_elementwise(call, dtype_of<Out>, {dtype_of<In>...}, false);
#endif
    detail::map_on_cpu<Out, In...>(functor, call.output(), call.input(I)...);
  }(std::index_sequence_for<In...>{});
}

}  // namespace with_cuda or without_cuda

/// Opens a shared library that has an NDRT_PLUGIN, and runs that, once. The library stays loaded for good.
/// It must have been built against this version of ndrt.
NDRT_API void load_plugin(const std::string& path);

/// Begins the function of a plug-in that registers its ops: `NDRT_PLUGIN { ndrt::register_op(kMine); }`.
#define NDRT_PLUGIN                                                              \
  extern "C" NDRT_API const char* ndrt_plugin_version() { return NDRT_VERSION; } \
  extern "C" NDRT_API void ndrt_plugin_register()

}  // namespace ndrt
