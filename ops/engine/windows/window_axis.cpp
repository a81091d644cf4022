#include "ops/engine/windows/window_axis.h"

namespace ndrt::detail {

WindowAxis WindowAxis::sliding(int inputs, int outputs, int kernel, int stride, int pad, Averaging averaging) {
  WindowAxis axis;
  axis.outputs_ = outputs;
  axis.spans_ = {.begin = -pad, .end = kernel - pad, .slope = stride, .extent = inputs};
  if (averaging == Averaging::none) return axis;
  axis.original_ = averaging == Averaging::over_taps
                       ? axis.spans_
                       : Spans{.begin = 0, .end = kernel, .slope = stride, .extent = inputs + 2 * pad};
  const bool is_uniform = axis.original_[0].count == kernel && axis.original_[outputs - 1].count == kernel;
  axis.weighting_ = is_uniform ? Weighting::uniform : Weighting::counted;
  axis.divisor_ = is_uniform ? kernel : 1;
  return axis;
}

WindowAxis WindowAxis::adaptive(int inputs, int outputs) {
  if (inputs % outputs == 0)
    return sliding(inputs, outputs, inputs / outputs, inputs / outputs, 0, Averaging::over_taps);
  WindowAxis axis;
  axis.outputs_ = outputs;
  axis.weighting_ = Weighting::counted;
  axis.spans_ = axis.original_ = {
      .end = std::int64_t{inputs} + outputs - 1, .slope = inputs, .extent = inputs, .unit = Divisor(outputs)};
  return axis;
}

WindowAxis WindowAxis::repeating(int inputs, int scale) {
  return sliding(inputs * scale, inputs, scale, scale, 0, Averaging::none).transposed();
}

WindowAxis WindowAxis::interpolating(int inputs, int outputs, bool aligns_corners) {
  if (inputs == 1) return repeating(1, outputs);
  // As in MXNet, a single output is the first input, however the corners lie.
  if (outputs == 1 || outputs == inputs) return sliding(inputs, outputs, 1, 1, 0, Averaging::none);
  const int unit = aligns_corners ? outputs - 1 : 2 * outputs;
  const std::int64_t begin = aligns_corners ? 0 : inputs - outputs;
  WindowAxis axis;
  axis.outputs_ = outputs;
  axis.weighting_ = Weighting::linear;
  axis.per_unit_ = 1 / static_cast<float>(unit);
  axis.spans_ = axis.original_ = {.begin = begin,
                                  .end = begin + 2 * std::int64_t{unit} - 1,
                                  .slope = aligns_corners ? inputs - 1 : 2 * inputs,
                                  .extent = inputs,
                                  .unit = Divisor(unit)};
  return axis;
}

WindowAxis WindowAxis::transposed() const {
  const std::int64_t reach = std::int64_t{spans_.slope} + spans_.unit.value() - 1;
  WindowAxis axis = *this;
  axis.spans_ = {.begin = reach - spans_.end,
                 .end = reach - spans_.begin,
                 .slope = static_cast<int>(spans_.unit.value()),
                 .extent = outputs_,
                 .unit = Divisor(spans_.slope)};
  axis.outputs_ = inputs();
  axis.is_transposed_ = !is_transposed_;
  if (weighting_ == Weighting::counted) axis.weighting_ = Weighting::shared;
  if (weighting_ == Weighting::shared) axis.weighting_ = Weighting::counted;
  return axis;
}

}  // namespace ndrt::detail
