#pragma once

#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/detail/plan.h>

#include <utility>

namespace ndrt::detail {

/// Computes `count` elements. operands[0] is the output; all are dense, and half types arrive as float.
using DenseLoop = void (*)(const void* functor, void* const* operands, std::int64_t count);

/// The fewest elements that repay a thread, for a functor of a few instructions.
inline constexpr std::int64_t kMapGrain = 16384;

struct BoundLoop {
  DenseLoop loop;
  const void* functor;
  std::int64_t grain = kMapGrain;
};

/// Feeds `loop` the whole plan, in parallel. What is not dense goes through tiles that fit the cache, so
/// that one loop per functor serves every layout.
NDRT_API void run_dense_loop(const Plan& plan, const BoundLoop& loop);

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

/// The views have the dtypes of In, or are numbers.
template <class... In>
void run_loop_on(const BoundLoop& loop, const ArrayView& out, const ViewFor<In>&... in) {
  [&](const CpuInput<In>&... inputs) { run_dense_loop(Plan({&out, inputs.view()...}), loop); }(CpuInput<In>(in)...);
}

/// out = functor(in...) on the CPU.
template <class Out, class... In, class Functor>
void map_on_cpu(const Functor& functor, const ArrayView& out, const ViewFor<In>&... in) {
  run_loop_on<In...>({dense_loop<Functor, Compute<Out>, Compute<In>...>, &functor}, out, in...);
}

}  // namespace ndrt::detail
