#pragma once

#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/detail/plan.h>

#include <utility>

namespace ndrt::detail {

/// Computes `count` elements. operands[0] is the output; all are dense, and half types arrive as float.
using DenseLoop = void (*)(const void* functor, void* const* operands, std::int64_t count);

/// Feeds `loop` the whole plan, in parallel. What is not dense goes through tiles that fit the cache, so
/// that one loop per functor serves every layout.
NDRT_API void run_dense_loop(const Plan& plan, DenseLoop loop, const void* functor);

template <class Out, class... In, class Functor>
NDRT_INLINE void apply_to_dense(Functor functor, std::int64_t count, Lane<Out>* out, const Lane<In>*... in) {
  // The output either is an input or does not overlap it.
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#pragma GCC ivdep
#endif
  for (std::int64_t i = 0; i < count; ++i) {
    out[i] = static_cast<Compute<Out>>(functor(static_cast<Compute<In>>(in[i])...));
  }
}

/// An input as the loop needs it: a number is converted to the type in which its operand is computed.
template <class T>
class CpuInput {
 public:
  explicit CpuInput(const ArrayView& view) : view_(&view) {
    if (!view.is_number()) return;
    number_ = read_number<Compute<T>>(view);
    view_ = new (&converted_) ArrayView(&number_, dtype_of<Compute<T>>, Shape{});
  }
  CpuInput(const CpuInput&) = delete;
  CpuInput& operator=(const CpuInput&) = delete;
  ~CpuInput() = default;

  const ArrayView* view() const { return view_; }

 private:
  const ArrayView* view_;
  Compute<T> number_{};
  union {
    ArrayView converted_;
  };
};

template <class Functor, class Out, class... In>
void dense_loop(const void* functor, void* const* operands, std::int64_t count) {
  vectorized([=] {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      apply_to_dense<Out, In...>(*static_cast<const Functor*>(functor), count, static_cast<Lane<Out>*>(operands[0]),
                                 static_cast<const Lane<In>*>(operands[I + 1])...);
    }(std::index_sequence_for<In...>{});
  });
}

template <class>
using ViewFor = ArrayView;

/// out = functor(in...) on the CPU. The views have the dtypes of Out and In, or are numbers.
template <class Out, class... In, class Functor>
void map_on_cpu(const Functor& functor, const ArrayView& out, const ViewFor<In>&... in) {
  [&](const CpuInput<In>&... inputs) {
    run_dense_loop(Plan({&out, inputs.view()...}), dense_loop<Functor, Compute<Out>, Compute<In>...>, &functor);
  }(CpuInput<In>(in)...);
}

}  // namespace ndrt::detail
