#include "ops/ctc/emit_gpu.cuh"

namespace ndrt::detail::ctc {
namespace {

template <class T, class Part, class Real = Compute<T>>
__global__ void __maxnreg__((kRowRegisters<T, Part>))
    emit_kernel(const __grid_constant__ Problem<Real> problem, const __grid_constant__ Table<Real> table,
                Divisor samples) {
  auto frame = static_cast<std::uint32_t>(row_of_thread());
  const auto sample = static_cast<int>(samples.peel(frame));
  if (static_cast<int>(frame) < table.frames) emit_frame<T, Part>(problem, table, sample, static_cast<int>(frame));
}

}  // namespace

template <class Real>
void emit_on_gpu(const KernelCall& call, const Problem<Real>& problem, const Table<Real>& table) {
  const int samples = problem.sizes.samples;
  visit_stored(call.input(kData).dtype(), [&]<class T>(T) {
    if constexpr (std::is_same_v<Compute<T>, Real>) {
      shape_frames<T>(call, problem, std::int64_t{table.frames} * samples,
                      [&](auto part, const LaunchShape& shape) {
                        launch(emit_kernel<T, decltype(part)>, shape, call.stream(), problem, table,
                               Divisor(larger(samples, 1)));
                      });
    }
  });
}

template void emit_on_gpu(const KernelCall&, const Problem<float>&, const Table<float>&);
template void emit_on_gpu(const KernelCall&, const Problem<double>&, const Table<double>&);

}  // namespace ndrt::detail::ctc
