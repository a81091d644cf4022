#include "ops/moments/normalize.h"

#include "ops/core/families.h"
#include "ops/engine/rows/rows_cpu.h"
#include "ops/internal/promotion.h"
#include "ops/moments/normalize_backward.h"

namespace ndrt::detail {
namespace {

void infer_normalize(Inference& call) {
  const auto& options = call.options<NormalizeOptions>();
  const ArrayView& x = call.input(0);
  for (const std::size_t input : {1, 2}) prepare_affine_parameter(call, input, options.affine);
  for (const std::size_t input : {3, 4}) {
    if (call.has_input(input)) call.convert(input, widened(x.dtype()));
  }
  call.output(x.shape(), x.dtype());
  call.workspace(row_workspace<Normalize>(call.context(), options.rows, x.dtype()));
  if (call.is_recorded()) call.saved_output({options.rows.rows(), 4}, widened(x.dtype()));
}

constexpr OpDef kNormalize = {
    .name = "normalize",
    .inputs = {{.name = "data", .dense = true, .saved = true},
               {.name = "gamma", .optional = true, .saved = true},
               {.name = "beta", .optional = true},
               {.name = "moving_mean", .optional = true, .dense = true, .state = true},
               {.name = "moving_var", .optional = true, .dense = true, .state = true}},
    .options = describe_options<NormalizeOptions>(),
    .infer = infer_normalize,
    .cpu = run_normalize<RowsOnCpu>,
    .gpu = NDRT_IF_CUDA(normalize_on_gpu),
    .gradient = [](Backward& call) { normalize_gradient(call, call.options<NormalizeOptions>()); },
    .dense_outputs = true,
};

}  // namespace

void prepare_affine_parameter(Inference& call, std::size_t input, Affine affine) {
  if (!call.has_input(input)) return;
  const DType dtype = call.input(0).dtype();
  // The CPU's loops over positions read only the type that they compute in.
  const bool may_be_half = affine == Affine::per_row || call.context().is_gpu();
  call.convert(input, may_be_half && call.input(input).dtype() == dtype ? dtype : widened(dtype));
  if (affine == Affine::per_position || !is_one_value(call.input(input))) call.require_dense(input);
}

NDArray normalize(const NDArray& x, const NDArray& gamma, const NDArray& beta, const NormalizeOptions& options,
                  const NDArray& moving_mean, const NDArray& moving_var) {
  if (!moving_mean.defined()) return call_op(kNormalize, {x, gamma, beta}, options);
  return call_op(kNormalize, {x, gamma, beta, moving_mean, moving_var}, options);
}

}  // namespace ndrt::detail
