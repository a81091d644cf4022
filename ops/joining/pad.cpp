#include "ops/joining/pad.h"

#include <ndrt/ops/creation.h>
#include <ndrt/ops/indexing.h>
#include <ndrt/runtime/detail/cpu.h>
#include <ndrt/runtime/detail/plan.h>

#include <algorithm>

#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "ops/joining/families.h"
#include "ops/joining/stretch.h"
#include "runtime/internal/capacity.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"
#include "runtime/internal/tile.h"

namespace ndrt {
namespace detail {

PadPlan::PadPlan(const Shape& shape, const Shape& data_strides, const Shape& widths, PadMode mode) {
  std::ranges::fill(axes, PadAxis<std::int64_t>{1, 0, 1, PadMode::constant});
  std::ranges::fill(strides, 1);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t extent = shape[axis];
    const std::int64_t before = widths[2 * axis];
    const std::int64_t padded = before + extent + widths[2 * axis + 1];
    if (extent == 1 && padded == 1) continue;
    size *= padded;
    // A single element reflects as it extends.
    const PadMode own = padded == extent                          ? PadMode::constant
                        : mode == PadMode::reflect && extent == 1 ? PadMode::edge
                                                                  : mode;
    const std::int64_t inner = rank == 0 ? 0 : axes[rank - 1].extent;
    if (rank > 0 && own == PadMode::constant && axes[rank - 1].padded == inner &&
        data_strides[axis] == strides[rank - 1] * inner) {
      axes[rank - 1] = {extent * inner, before * inner, padded * inner, own};
    } else {
      axes[rank] = {extent, before, padded, own};
      strides[rank++] = data_strides[axis];
    }
  }
  rank = std::max(rank, 2);
}

namespace {

struct PadBy : PadOptions {
  Shape widths;

  std::int64_t before(int axis) const { return widths[2 * axis]; }
  std::int64_t after(int axis) const { return widths[2 * axis + 1]; }
  bool pads(int axis) const { return before(axis) > 0 || after(axis) > 0; }
};

void infer_pad(Inference& call) {
  constexpr std::int64_t kLeastForTiles = 1 << 14;
  const auto& options = call.options<PadBy>();
  const ArrayView& data = call.input(0);
  Shape shape = data.shape();
  const bool negative = std::ranges::any_of(options.widths, [](std::int64_t width) { return width < 0; });
  if (negative || options.widths.size() != 2 * shape.size()) {
    fail(ErrorKind::value, "expected two widths of 0 or more for each axis of shape {}, got {}", shape,
         options.widths);
  }
  for (int axis = 0; axis < data.ndim(); ++axis) {
    if (!options.pads(axis)) continue;
    if (options.mode == PadMode::constant) {
      double value = options.constant_value;
      check_fits(ArrayView(&value, DType::float64, Shape{}), data.dtype());
    } else if (shape[axis] == 0) {
      fail(ErrorKind::value, "axis {} is empty, so only a constant can pad it", axis);
    }
    shape[axis] += checked_size({options.before(axis)}) + checked_size({options.after(axis)});
  }
  if (data.size() >= kLeastForTiles && data.strides().back() != 1) call.require_dense(0);
  call.output(shape, data.dtype());
}

/// Writes the result's elements from `begin` up to `end`.
template <class Word>
void pad_range(const PadPlan& plan, const Word* data, Word constant, Word* out, std::int64_t begin,
               std::int64_t end) {
  const PadAxis<std::int64_t> columns = plan.axes[0];
  const PadAxis<std::int64_t> rows = plan.axes[1];
  const std::int64_t stride = plan.strides[0];
  const std::int64_t row_stride = plan.strides[1];
  std::int64_t first = begin % columns.padded;
  std::int64_t row = begin / columns.padded % rows.padded;
  for (std::int64_t plane = begin / columns.padded / rows.padded; begin < end; ++plane, row = 0) {
    std::int64_t offset;
    const bool has_data = plan.locate(plane, 2, offset);
    for (; row < rows.padded && begin < end; ++row, first = 0) {
      const std::int64_t last = std::min(columns.padded, first + end - begin);
      const std::int64_t source = has_data ? rows.source(row) : -1;
      Word* to = out + (begin - first);
      begin += last - first;
      if (source < 0) {
        std::fill(to + first, to + last, constant);
        continue;
      }
      const Word* from = data + offset + source * row_stride;
      const std::int64_t left = std::clamp(columns.before, first, last);
      const std::int64_t right = std::clamp(columns.before + columns.extent, first, last);
      const auto margin = [&](std::int64_t column) {
        to[column] = columns.mode == PadMode::constant ? constant : from[columns.source(column) * stride];
      };
      for (std::int64_t column = first; column < left; ++column) margin(column);
      copy_stretch(to + left, from + (left - columns.before) * stride, stride, right - left);
      for (std::int64_t column = right; column < last; ++column) margin(column);
    }
  }
}

void pad_kernel(const KernelCall& call) {
  const auto& options = call.options<PadBy>();
  const ArrayView& data = call.input(0);
  if (call.output().size() == 0) return;
  const PadPlan plan(data.shape(), data.strides(), options.widths, options.mode);
  visit_word(data.dtype(), [&]<class Word>(Word constant) {
    convert_on_host(&constant, data.dtype(), &options.constant_value, DType::float64, 1);
#if NDRT_WITH_CUDA
    if (call.context().is_gpu()) return pad_on_gpu(call, plan, &constant);
#endif
    parallel_for(plan.size, grain_for(1), [&](std::int64_t begin, std::int64_t end) {
      pad_range(plan, reinterpret_cast<const Word*>(address(data)), constant,
                reinterpret_cast<Word*>(address(call.output())), begin, end);
    });
  });
}

Shape unpadded_shape(Shape shape, const PadBy& options) {
  for (int axis = 0; axis < std::ssize(shape); ++axis) shape[axis] -= options.before(axis) + options.after(axis);
  return shape;
}

void infer_unpad(Inference& call) {
  const DType dtype = call.input(0).dtype();
  const DType computed = call.context().is_gpu() ? dtype : widened(dtype);
  call.convert(0, computed);
  call.output(unpadded_shape(call.input(0).shape(), call.options<PadBy>()), dtype, computed);
}

/// Each row of `out` is the sum of its copies in `grad`, with their margins folded in.
template <class T>
void unpad_rows(const PadPlan& plan, const T* grad, T* out, std::int64_t begin, std::int64_t end) {
  const PadAxis<std::int64_t> columns = plan.axes[0];
  const auto* axes = plan.axes;
  std::int64_t at[] = {0, begin % axes[1].extent, begin / axes[1].extent % axes[2].extent,
                       begin / axes[1].extent / axes[2].extent};
  for (std::int64_t row = begin; row < end; ++row) {
    T* to = out + row * columns.extent;
    bool is_first = true;
    const auto add_row = [&](const T* from) {
      if (std::exchange(is_first, false)) {
        copy_stretch(to, from + columns.before, 1, columns.extent);
      } else {
        for (std::int64_t i = 0; i < columns.extent; ++i) to[i] += from[columns.before + i];
      }
      for (std::int64_t i = 0; i < columns.before; ++i) to[columns.source(i)] += from[i];
      for (std::int64_t i = columns.before + columns.extent; i < columns.padded; ++i)
        to[columns.source(i)] += from[i];
    };
    axes[3].for_each_copy(at[3], [&](std::int64_t volume) {
      axes[2].for_each_copy(at[2], [&](std::int64_t plane) {
        const std::int64_t first = (volume * axes[2].padded + plane) * axes[1].padded;
        axes[1].for_each_copy(at[1], [&](std::int64_t copy) { add_row(grad + (first + copy) * columns.padded); });
      });
    });
    for (int axis = 1; axis < PadPlan::kFewAxes && ++at[axis] == axes[axis].extent; ++axis) at[axis] = 0;
  }
}

PadPlan plan_dense(const Shape& shape, const PadBy& options) {
  return {shape, dense_strides(shape), options.widths, options.mode};
}

void unpad_kernel(const KernelCall& call) {
  const ArrayView& out = call.output();
  if (out.size() == 0) return;
  const PadPlan plan = plan_dense(out.shape(), call.options<PadBy>());
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return unpad_on_gpu(call, plan);
#endif
  const auto run = [&]<class T>(T) {
    const std::int64_t width = plan.axes[0].extent;
    parallel_for(out.size() / width, grain_for(width), [&](std::int64_t begin, std::int64_t end) {
      unpad_rows(plan, call.input(0).data<T>(), out.data<T>(), begin, end);
    });
  };
  out.dtype() == DType::float32 ? run(float{}) : run(double{});
}

/// The gradient for the modes that copy, if the plan is small.
constexpr OpDef kUnpad = {
    .name = "pad_backward",
    .inputs = {{.name = "grad", .dense = true}},
    .options = describe_options<PadBy>(),
    .infer = infer_unpad,
    .cpu = unpad_kernel,
    .gpu = unpad_kernel,
    .constant = true,
};

/// Whether one thread may add up all the copies of an element.
bool has_few_copies(const Shape& shape, const PadBy& options) {
  constexpr double kMostCopies = 1024;
  double copies = 1;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const std::int64_t margins = options.before(axis) + options.after(axis);
    const std::int64_t spacing = options.mode == PadMode::edge ? 1 : std::max<std::int64_t>(shape[axis] - 1, 1);
    copies *= static_cast<double>(1 + ceil_div(margins, spacing));
  }
  return copies <= kMostCopies;
}

void pad_gradient(Backward& call) {
  const auto& options = call.options<PadBy>();
  const Shape& shape = call.input_shape(0);
  NDArray grad = call.output_grad();
  if (options.mode != PadMode::constant && has_few_copies(shape, options) &&
      plan_dense(shape, options).is_small()) {
    return call.set_grad(0, call_op(kUnpad, {grad}, options));
  }
  for (int axis = 0; axis < grad.ndim(); ++axis) {
    if (!options.pads(axis)) continue;
    if (options.mode == PadMode::constant) {
      grad = narrow(grad, axis, options.before(axis), options.before(axis) + shape[axis]);
      continue;
    }
    const NDArray positions = arange(static_cast<double>(shape[axis]), grad.context(), DType::int64);
    const NDArray sources = pad(positions, {options.before(axis), options.after(axis)}, options);
    Shape folded = grad.shape();
    folded[axis] = shape[axis];
    grad = scatter_add(zeros(folded, grad.context(), widened(grad.dtype())), sources, widened(grad), {axis});
  }
  call.set_grad(0, grad);
}

constexpr OpDef kPad = {
    .name = "pad",
    .aliases = {"Pad"},
    .doc = "Adds margins along each axis.",
    .inputs = {{.name = "data"}},
    .options = describe_options<PadBy>(
        field<&PadOptions::mode, PadBy>("mode", "What fills them.", {"constant", "edge", "reflect"}),
        required(field<&PadBy::widths>("pad_width", "The width before and after, for each axis in turn.")),
        field<&PadOptions::constant_value, PadBy>("constant_value", "The value for mode constant.")),
    .infer = infer_pad,
    .cpu = pad_kernel,
    .gpu = pad_kernel,
    .gradient = pad_gradient,
    .dense_outputs = true,
};

}  // namespace

OpList pad_ops() { return {&kPad}; }

}  // namespace detail

NDArray pad(const NDArray& x, const Shape& pad_width, const PadOptions& options) {
  return call_op(detail::kPad, {x}, detail::PadBy{options, pad_width});
}

}  // namespace ndrt
