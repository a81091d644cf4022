#pragma once

// What the pools and the resizes write their records with. See window_axis.h.

#include <ndrt/ops/op.h>

#include "ops/engine/windows/window_job.h"

namespace ndrt::detail {

/// How an op's output depends on its first input, which has samples, channels and these axes.
struct Windows {
  InlineVector<WindowAxis, kWindowAxes> axes;
  Fold fold = Fold::sum;
  int power = 1;
  bool channels_last = false;  ///< In the shape. Any strides serve either way.
};

/// The extents of the spatial axes. Throws unless there are one to three, none is empty, and an image is in range.
Shape spatial_extents(const Shape& shape, bool channels_last = false);
/// Throws unless an image of these extents has fewer than 2^31 positions, and some on each axis.
void check_image(const Shape& extents, const char* what);

void infer_windows(Inference& call, const Windows& windows);
void run_windows(const KernelCall& call, const Windows& windows);
/// For `max` and `power`, the record must save its input.
void windows_gradient(Backward& call, const Windows& windows);

/// Completes a record. `Describe` takes the shape of the data, that of a second input or null, and the options.
template <class Options, Windows (*Describe)(const Shape&, const Shape*, const Options&)>
constexpr OpDef window_op(OpDef op) {
  constexpr auto kWindowsOf = [](const ViewCall& call) {
    return Describe(call.input(0).shape(), call.has_input(1) ? &call.input(1).shape() : nullptr,
                    call.options<Options>());
  };
  using WindowsOf = decltype(kWindowsOf);
  op.infer = [](Inference& call) { infer_windows(call, WindowsOf{}(call)); };
  op.cpu = op.gpu = [](const KernelCall& call) { run_windows(call, WindowsOf{}(call)); };
  op.gradient = [](Backward& call) {
    windows_gradient(call, Describe(call.input_shape(0), call.has_input(1) ? &call.input_shape(1) : nullptr,
                                    call.options<Options>()));
  };
  return op;
}

}  // namespace ndrt::detail
