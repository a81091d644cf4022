#include <ndrt/ops/autograd.h>
#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/layers.h>
#include <ndrt/ops/random.h>

#include "ops/core/families.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

struct DropoutAttrs : DropoutOptions {
  double p = 0.5;
  std::optional<bool> cudnn_off;
};

NDArray dropout_forward(const NDArray& x, const DropoutAttrs& attrs) {
  require_floating(x.dtype());
  if (!(attrs.p >= 0 && attrs.p <= 1))
    fail(ErrorKind::value, "expected a probability from 0 to 1, got {}", attrs.p);
  Shape drawn = x.shape();
  for (const std::int64_t axis : attrs.axes) drawn[normalize_axis(axis, x.ndim())] = 1;
  // A copy, so that a write to the result does the same in both modes.
  if (attrs.p == 0 || (attrs.mode == DropoutMode::training && !autograd::is_training())) return x.copy();
  const NDArray kept = random::bernoulli(1 - attrs.p, drawn, x.context(), DType::bool_);
  return where(kept, attrs.p == 1 ? x : x * (1 / (1 - attrs.p)), 0);
}

constexpr OpDef kDropout = composite<dropout_forward>({
    .name = "dropout",
    .aliases = {"Dropout"},
    .doc = "Zeroes each element with probability p, and divides the rest by 1 - p.",
    .options = describe_options<DropoutAttrs>(
        field<&DropoutAttrs::p>("p", "The probability of a zero."),
        field<&DropoutOptions::mode, DropoutAttrs>("mode", "When it acts.", {"training", "always"}),
        field<&DropoutOptions::axes, DropoutAttrs>("axes", "One draw serves a whole line along each of these."),
        field<&DropoutAttrs::cudnn_off>("cudnn_off", "It changes nothing.")),
});

}  // namespace

OpList dropout_ops() { return {&kDropout}; }

}  // namespace detail

NDArray dropout(const NDArray& x, double p, const DropoutOptions& options) {
  return call_op(detail::kDropout, {x}, detail::DropoutAttrs{options, p});
}

}  // namespace ndrt
