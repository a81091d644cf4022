#pragma once

#include <atomic>
#include <cfenv>

#include "ops/core/families.h"
#include "ops/engine/on_cpu.h"
#include "ops/reduce/reducers.h"

namespace ndrt::detail {

/// Throws if some output would have no element to choose from.
void require_elements(const Shape& input, const AxesOptions& options);

/// A view of something shaped like a reduction's output, repeated along the reduced axes.
NDArray spread(const NDArray& reduced, const Shape& input, const AxesOptions& options);

/// How many elements fold into each output.
std::int64_t reduced_count(const Shape& input, const AxesOptions& options);

template <template <class> class Chosen>
void infer_reduction(Inference& call) {
  constexpr Domain kDomain = Chosen<float>::kDomain;
  const ArrayView& input = call.input(0);
  const auto& options = call.options<typename Chosen<float>::Options>();
  if (Chosen<float>::kNeedsElements) require_elements(input.shape(), options);
  const DType dtype = common_dtype(call, kDomain);
  call.convert(0, dtype);
  visit_domain<kDomain>(dtype, [&]<class T>(T) {
    const Shape shape = reduced_shape(input.shape(), options, options.keepdims);
    call.output(shape, dtype_of<typename Chosen<T>::Out>);
    if constexpr (SavesStates<Chosen<T>>) {
      if (call.is_recorded()) {
        constexpr std::int64_t kBytes = sizeof(typename decltype(Chosen<T>{}.recorded())::State);
        call.saved_output({checked_size(shape), kBytes}, DType::uint8);
        return call.workspace(reduction_workspace(input.size(), kBytes));
      }
    }
    call.workspace(reduction_workspace(input.size(), sizeof(typename Chosen<T>::State)));
  });
}

/// A product can come back into range with its digits lost, so only the CPU's flags tell that it never left.
template <class T>
struct PlainProduct : Reducer<T, T> {
  using State = double;

  std::atomic<bool>* is_trusted;

  double identity() const { return 1; }
  Compute<T> padding() const { return 1; }
  double lift(double x, std::int64_t) const { return x; }
  double combine(double a, double b) const { return a * b; }
  void finish(T* out, double total, std::int64_t) const { *out = convert<T>(total); }

  template <class Work>
  void watch(const Work& work) const {
    constexpr int kOutOfRange = FE_OVERFLOW | FE_UNDERFLOW;
    if (!is_trusted->load(std::memory_order_relaxed)) return;
    if (std::fetestexcept(kOutOfRange) != 0) std::feclearexcept(kOutOfRange);
    work();
    if (std::fetestexcept(kOutOfRange) != 0) is_trusted->store(false, std::memory_order_relaxed);
  }
};

template <>
inline constexpr Widened kWidened<PlainProduct<float>> = Widened::product;

/// The CPU's engine. A wide accumulator is several times slower there than a double, so a double is tried first.
struct PlainFirst {
  template <class Wide>
  struct Plain : Adder<double, double, double> {
    Wide wide;
    std::atomic<bool>* is_trusted;

    double padding() const { return 0; }
    double lift(double x, std::int64_t) const { return Wide::State::plain_term(x); }
    void finish(double* out, double total, std::int64_t count) const {
      if (!Wide::State::can_trust(total)) is_trusted->store(false, std::memory_order_relaxed);
      wide.finish(out, Wide::State::of_plain(total), count);
    }
  };

  template <class Chosen>
  static void reduce(const KernelCall& call, const Chosen& reducer, const ReductionPlan& plan,
                     std::span<std::byte> workspace) {
    if constexpr (requires { Chosen::State::can_trust(0.0); }) {
      std::atomic<bool> is_trusted = true;
      OnCpu::reduce(call, Plain<Chosen>{{}, reducer, &is_trusted}, plan, workspace);
      if (is_trusted) return;
    } else if constexpr (std::is_same_v<typename Chosen::State, WideProduct>) {
      std::atomic<bool> is_trusted = true;
      OnCpu::reduce(call, PlainProduct<typename Chosen::In>{{}, &is_trusted}, plan, workspace);
      if (is_trusted) return;
    }
    OnCpu::reduce(call, reducer, plan, workspace);
  }
};

template <class Options, class... Fields>
constexpr OptionsDef describe_axes(const Fields&... own_fields) {
  return describe_options<Options>(
      field<&AxesOptions::axis, Options>("axis", "The axes to reduce; all if empty."),
      field<&AxesOptions::keepdims, Options>("keepdims", "Leaves them in place, with extent 1."),
      field<&AxesOptions::exclude, Options>("exclude", "Reduces the other axes instead."), own_fields...);
}

/// Completes the record of a reduction from its reducer. With `saves`, its gradient gets the input and the output.
template <template <class> class Chosen>
constexpr OpDef reduction_op(OpDef op, bool saves = false) {
  op.inputs = {{.name = "data", .saved = saves}};
  op.options = describe_axes<typename Chosen<float>::Options>();
  op.infer = infer_reduction<Chosen>;
  op.cpu = run_reducer<PlainFirst, Chosen>;
  op.gpu = NDRT_IF_CUDA(run_reducer_on_gpu<Chosen>);
  op.saves_outputs = saves;
  return op;
}

}  // namespace ndrt::detail
