// Ops that copy: to another dtype, to another context, or into an existing array.

#include "runtime/internal/copy.h"

#include <ndrt/runtime/from_host.h>

#include "ops/copy/cast.h"
#include "ops/core/families.h"
#include "ops/internal/contexts.h"
#include "ops/internal/promotion.h"
#include "ops/internal/tape.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

struct CopyToOptions {
  Context context = Context::current();
};

void copy_kernel(const KernelCall& call) { copy_converted(call, call.output(), call.input(0)); }
void assign_kernel(const KernelCall& call) { copy_checked(call, call.input(0), call.input(1)); }
void checked_cast_kernel(const KernelCall& call) { copy_checked(call, call.output(), call.input(0)); }

constexpr OpDef kCopy = {
    .name = "copy",
    .aliases = {"_copy", "identity"},
    .doc = "A dense copy.",
    .inputs = {{.name = "data"}},
    .infer = [](Inference& call) { call.output(call.input(0).shape(), call.input(0).dtype()); },
    .cpu = copy_kernel,
    .gpu = copy_kernel,
    .gradient = pass_gradient,
    .in_place = true,
};

constexpr OpDef kStopGradient = {
    .name = "stop_gradient",
    .aliases = {"BlockGrad"},
    .doc = "A copy of data through which no gradient flows.",
    .inputs = {{.name = "data"}},
    .forward = [](const Forward& call) { return std::vector{call.input(0).copy()}; },
    .constant = true,
};

constexpr OpDef kCast = {
    .name = "cast",
    .aliases = {"Cast"},
    .doc = "A copy of another dtype. Floats become integers by truncation, and saturate.",
    .inputs = {{.name = "data"}},
    .options = one_required_option<DType>("dtype", "The result's dtype."),
    .infer = [](Inference& call) { call.output(call.input(0).shape(), call.options<DType>()); },
    .cpu = copy_kernel,
    .gpu = copy_kernel,
    .gradient = pass_gradient,
    .in_place = true,
};

void infer_checked_cast(Inference& call) {
  const DType dtype = call.options<DType>();
  if (needs_check(call.input(0), dtype)) call.require_dense(0);
  call.output(call.input(0).shape(), dtype);
}

constexpr OpDef kCheckedCast = {
    .name = "checked_cast",
    .inputs = {{.name = "data"}},
    .options = describe_options<DType>(),
    .infer = infer_checked_cast,
    .cpu = checked_cast_kernel,
    .gpu = checked_cast_kernel,
    .gradient = pass_gradient,
    .error_name = "array",
};

NDArray copy_to_context(const NDArray& source, const CopyToOptions& options) {
  if (run_mode().gives_placeholders) return placeholder(source.shape(), options.context, source.dtype());
  NDArray result = empty(source.shape(), options.context, source.dtype());
  transfer(result, source);
  return result;
}

constexpr OpDef kCopyTo = composite<copy_to_context>({
    .name = "copyto",
    .aliases = {"_copyto"},
    .doc = "A copy on another context.",
    .options = describe_options<CopyToOptions>(field<&CopyToOptions::context>("ctx", "The result's context.")),
    .gradient = pass_gradient,
});

/// Straight into the destination: a second copy there might not fit.
std::vector<NDArray> copy_across(const Forward& call) {
  const NDArray& destination = call.input(0);
  const NDArray& given = call.input(1);
  if (run_mode().gives_placeholders) return {};
  const NDArray source = given.dtype() == destination.dtype() ? given : checked_cast(given, destination.dtype());
  ++storage_of(destination).version;
  transfer(destination, source);
  return {};
}

constexpr OpDef kCopyAcross = {
    .name = "copy_across_contexts",
    .inputs = {{.name = "destination", .mutated = true}, {.name = "source"}},
    .forward = copy_across,
    .error_name = "copyto",
};

/// A graph's node, since each run must decide whether to copy.
constexpr OpDef kContiguous = {
    .name = "contiguous",
    .inputs = {{.name = "data"}},
    .forward = [](const Forward& call) { return std::vector{call.input(0).contiguous()}; },
};

void infer_assign(Inference& call) {
  const ArrayView& source = call.input(1);
  broadcast_strides(source, call.input(0).shape());
  if (source.is_number()) check_fits(source, call.input(0).dtype());
  if (needs_check(source, call.input(0).dtype())) call.require_dense(1);
}

constexpr OpDef kAssign = {
    .name = "assign",
    .doc = "Writes `source`, broadcast and converted, into `destination`. Its values must fit.",
    .inputs = {{.name = "destination", .mutated = true, .replaced = true}, {.name = "source", .number = true}},
    .infer = infer_assign,
    .cpu = assign_kernel,
    .gpu = assign_kernel,
    .in_place = true,
};

}  // namespace

NDArray checked_cast(const NDArray& x, DType dtype) { return call_op(kCheckedCast, {x}, dtype); }

OpList copy_ops() { return {&kAssign, &kCast, &kCopy, &kCopyTo, &kStopGradient}; }

}  // namespace detail

NDArray NDArray::astype(DType dtype) const { return call_op(detail::kCast, {*this}, dtype); }
NDArray NDArray::copy() const { return call_op(detail::kCopy, {*this}); }
NDArray NDArray::contiguous() const {
  if (detail::run_mode().tracer != nullptr) return call_op(detail::kContiguous, {*this});
  return is_dense() ? *this : copy();
}
NDArray NDArray::as_in_context(Context context) const {
  return context == this->context() ? *this : copyto(context);
}

NDArray NDArray::copyto(Context context) const {
  return call_op(detail::kCopyTo, {*this}, detail::CopyToOptions{context});
}

void NDArray::copyto(const NDArray& destination) const {
  if (destination.shape() != shape()) {
    detail::fail(ErrorKind::value, "copyto: expected a destination of shape {}, got {}", shape(),
                 destination.shape());
  }
  call_op(detail::can_mix(destination.context(), context()) ? detail::kAssign : detail::kCopyAcross,
          {destination, *this});
}

NDArray& NDArray::operator=(const Operand& source) && {
  // As in NumPy, the source may have extra leading extents of 1.
  NDArray values = source;
  while (values.ndim() > ndim() && values.shape()[0] == 1) values = values[0];
  call_op(detail::kAssign, {*this, values});
  return *this;
}

}  // namespace ndrt
