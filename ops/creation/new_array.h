#pragma once

#include <ndrt/ops/op.h>

namespace ndrt::detail {

/// The options that all ops without inputs begin with.
struct NewArray {
  Shape shape;
  Context context = Context::current();
  DType dtype = DType::float32;
};

template <class Options, class... Fields>
constexpr OptionsDef describe_new_array(const Fields&... own_fields) {
  return describe_options<Options>(own_fields..., field<&NewArray::shape, Options>("shape", "The result's shape."),
                                   field<&NewArray::context, Options>("ctx", "The result's context."),
                                   field<&NewArray::dtype, Options>("dtype", "The result's dtype."));
}

template <class Options>
void infer_new_array(Inference& call) {
  const auto& options = call.options<Options>();
  call.set_context(options.context);
  call.output(options.shape, options.dtype);
}

/// Sets each element of `view`, which is part of the call's output.
void fill(const KernelCall& call, const ArrayView& view, int value);

}  // namespace ndrt::detail
