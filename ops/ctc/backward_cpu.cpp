#include <ndrt/runtime/detail/cpu.h>

#include "ops/ctc/problem.h"

namespace ndrt::inline v1::detail::ctc {
namespace {

template <class Real>
void write_frame(const BackwardProblem<Real>& problem, std::int64_t frame, std::int64_t sample) {
  const std::int64_t classes = problem.grad.extent(2);
  if (Real value; has_constant_gradient(problem.saved.samples[sample], frame, value)) {
    for (std::int64_t label = 0; label < classes; ++label) problem.grad(frame, sample, label) = value;
    return;
  }
  const Normaliser<Real> normaliser = problem.saved.normalisers[problem.row_of(sample, frame)];
  const Real weight = problem.loss_grad(sample);
  const Real* logits = &problem.logits(frame, sample, 0);
  Real* grad = &problem.grad(frame, sample, 0);
  const auto write_row = [=](auto in_stride, auto out_stride, const auto& posterior) {
#pragma GCC ivdep
    for (std::int64_t label = 0; label < classes; ++label) {
      const Real probability = BackwardProblem<Real>::probability(logits[label * in_stride], normaliser);
      grad[label * out_stride] = (probability - posterior(label)) * weight;
    }
  };
  const auto write_any_row = [&](const auto& posterior) {
    constexpr std::integral_constant<std::int64_t, 1> kDense;
    if (problem.logits.stride(2) == 1 && problem.grad.stride(2) == 1) return write_row(kDense, kDense, posterior);
    write_row(problem.logits.stride(2), problem.grad.stride(2), posterior);
  };
  if (problem.slots == classes) {
    const Real* posteriors = problem.saved.posteriors + problem.row_of(sample, frame) * classes;
    return write_any_row([posteriors](std::int64_t label) { return posteriors[label]; });
  }
  write_any_row([](std::int64_t) { return Real{0}; });
  for (int slot = 0; slot < problem.slots; ++slot) problem.write_slot(frame, sample, slot);
}

}  // namespace

void backward_on_cpu(const KernelCall& call) {
  visit_real(call.output().dtype(), [&]<class Real>(Real) {
    const BackwardProblem<Real> problem(call);
    const std::int64_t samples = problem.grad.extent(1);
    parallel_for(problem.grad.extent(0) * samples, grain_for(4 * problem.grad.extent(2)),
                 [&](std::int64_t begin, std::int64_t end) {
                   vectorized([&] {
                     for (std::int64_t row = begin; row < end; ++row)
                       write_frame(problem, row / samples, row % samples);
                   });
                 });
  });
}

}  // namespace ndrt::inline v1::detail::ctc
