#include <ndrt/runtime/detail/cpu.h>

#include "ops/ctc/problem.h"

namespace ndrt::detail::ctc {
namespace {

template <class T, class Real>
void write_frame(const BackwardProblem<Real>& problem, std::int64_t frame, std::int64_t sample) {
  const int classes = problem.sizes.classes;
  if (Real value; problem.is_constant(frame, sample, value)) {
    return problem.grad.fill(frame, sample, classes, value);
  }
  const Normaliser<Real> normaliser = problem.saved.normaliser(sample, frame);
  const Gradient<Real> gradient = problem.gradient(sample);
  const T* logits = problem.data.template row<T>(frame, sample);
  T* grad = problem.grad.template row<T>(frame, sample);
  const auto write_row = [=](auto in_stride, auto out_stride, const auto& posterior) {
#pragma GCC ivdep
    for (std::int64_t label = 0; label < classes; ++label) {
      const Real probability = BackwardProblem<Real>::probability(logits[label * in_stride], normaliser);
      grad[label * out_stride] = static_cast<T>(gradient(probability, posterior(label)));
    }
  };
  const auto write_any_row = [&](const auto& posterior) {
    constexpr std::integral_constant<std::int64_t, 1> kDense;
    if (problem.data.stride() == 1 && problem.grad.stride() == 1) return write_row(kDense, kDense, posterior);
    write_row(problem.data.stride(), problem.grad.stride(), posterior);
  };
  if (problem.saved.slots() == classes) {
    const Real* posteriors = problem.saved.posteriors(sample, frame);
    return write_any_row([posteriors](std::int64_t label) { return posteriors[label]; });
  }
  write_any_row([](std::int64_t) { return Real{0}; });
  for (int slot = 0; slot < problem.saved.slots(); ++slot)
    problem.template write_slot<T>(frame, sample, slot, gradient);
}

}  // namespace

void backward_on_cpu(const KernelCall& call) {
  visit_stored(call.output().dtype(), [&]<class T>(T) {
    const BackwardProblem<Compute<T>> problem(call);
    const std::int64_t samples = problem.sizes.samples;
    parallel_for(problem.sizes.frames * samples, grain_for(4 * std::int64_t{problem.sizes.classes}),
                 [&](std::int64_t begin, std::int64_t end) {
                   vectorized([&] {
                     for (std::int64_t row = begin; row < end; ++row)
                       write_frame<T>(problem, row / samples, row % samples);
                   });
                 });
  });
}

}  // namespace ndrt::detail::ctc
