// Selecting by a mask or by an array of indices, to read or to write.

#include "ops/indexing/selection.h"

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/reduce.h>

#include <array>

#include "ops/core/families.h"
#include "ops/engine/on_cpu.h"
#include "ops/indexing/gather.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "ops/internal/subscript.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/checks.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace detail {
namespace {

constexpr OpDef kListPlaces = {
    .name = "mask_places",
    .inputs = {{.name = "counts", .dense = true}},
    .options = describe_options<Shape>(),
    .infer = [](Inference& call) { call.output(call.options<Shape>(), DType::int64); },
    .cpu = run_list_places<OnCpu>,
    .gpu = NDRT_IF_CUDA(run_list_places_on_gpu),
    .error_name = "boolean_mask",
};

/// `x` with the axes that `mask` covers joined into one.
NDArray join_masked_axes(const NDArray& x, const NDArray& mask, std::int64_t first_axis) {
  const int axis = mask.ndim() == 0 ? 0 : normalize_axis(first_axis, x.ndim());
  Shape shape = x.shape();
  if (axis + mask.ndim() > x.ndim() ||
      !std::equal(mask.shape().begin(), mask.shape().end(), shape.begin() + axis)) {
    fail(ErrorKind::index, "a mask of shape {} does not match shape {} from axis {} on", mask.shape(), shape, axis);
  }
  for (int joined = 0; joined < mask.ndim(); ++joined) shape.erase(shape.begin() + axis);
  shape.insert(shape.begin() + axis, mask.size());
  return reshape_exactly(x, shape);
}

struct MaskOptions {
  std::int64_t axis = 0;
};

std::vector<NDArray> mask_forward(const Forward& call) {
  const std::int64_t given = call.options<MaskOptions>().axis;
  const NDArray joined = join_masked_axes(call.input(0), call.input(1), given);
  return {take(joined, places_of(call.input(1)),
               {call.input(1).ndim() == 0 ? 0 : normalize_axis(given, call.input(0).ndim())})};
}

constexpr OpDef kBooleanMask = {
    .name = "boolean_mask",
    .aliases = {"_contrib_boolean_mask"},
    .doc = "The slices of `data` where `index` is nonzero.",
    .inputs = {{.name = "data"}, {.name = "index", .index = true}},
    .options =
        describe_options<MaskOptions>(field<&MaskOptions::axis>("axis", "The first axis that the mask covers.")),
    .forward = mask_forward,
};

}  // namespace

NDArray places_of(const NDArray& mask) {
  if (is_placeholder(mask) || run_mode().gives_placeholders) {
    fail(ErrorKind::state,
         "the shape that a mask selects depends on its values, so it cannot be queried or traced; use `where`");
  }
  const NDArray counts = cumsum((mask.dtype() == DType::bool_ ? mask : mask != 0).astype(DType::int64));
  return call_op(kListPlaces, {counts}, Shape{mask.size() == 0 ? 0 : counts[-1].item<std::int64_t>()});
}

OpList selection_ops() { return {&kBooleanMask}; }

}  // namespace detail

NDArray boolean_mask(const NDArray& x, const NDArray& mask, std::int64_t axis) {
  return call_op(detail::kBooleanMask, {x, mask}, detail::MaskOptions{axis});
}

Selection NDArray::operator[](const NDArray& selector) const {
  return {detail::read_subscript(*this, std::array{detail::SubscriptEntry(selector)}), *this, selector};
}

Selection& Selection::operator=(const Operand& source) && {
  // The read that made this copy was not wanted, and the write reports the same bad index.
  detail::set_audience(*this, detail::Audience::nobody);
  detail::write_subscript(base_, std::array{detail::SubscriptEntry(selector_)}, source);
  return *this;
}

}  // namespace ndrt
