// A computation with a gradient of the user's own.

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/op.h>

#include "ops/internal/tracer.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace {

constexpr OpDef kFunction = {
    .name = "autograd::Function",
    .inputs = {{.name = "inputs", .variadic = true, .saved = true}},
    .options = describe_options<autograd::Function>(),
    .forward = [](const Forward& call) { return call.options<autograd::Function>().forward(call.inputs()); },
    .gradient = [](Backward& call) { call.options<autograd::Function>().backward(call); },
    .saves_outputs = true,
};

}  // namespace

std::vector<NDArray> autograd::Function::operator()(Arrays inputs) const {
  if (!forward || !backward)
    detail::fail(ErrorKind::value, "an autograd::Function needs both forward and backward");
  // The function's closures may refer to what is gone, or in use, when a graph runs.
  detail::refuse_while_tracing("call an autograd Function");
  return call_op_all(kFunction, inputs, *this);
}

}  // namespace ndrt
