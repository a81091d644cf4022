#include <ndrt/ops/autograd.h>

#include "gluon/optimizer/update_kernel.h"

namespace ndrt::detail {
namespace {

void update_on_cpu(const KernelCall& call) {
  for_each_launch(call, [](const auto& table, const auto& body) { for_each_chunk_on_cpu(table, body); });
}

// The gradients and the skip history count as written too, since a record has only one list of inputs.
constexpr OpDef kUpdate = {
    .name = "update",
    .inputs = {{.name = "arrays", .optional = true, .variadic = true, .mutated = true, .dense = true}},
    .options = describe_options<Update>(),
    .infer = [](Inference&) {},
    .cpu = update_on_cpu,
#if NDRT_WITH_CUDA
    .gpu = update_on_gpu,
#endif
    .constant = true,
    .on_bad_value = OnBadValue::changes_nothing,
};

}  // namespace

void update_weights(Arrays arrays, const Update& update) {
  const autograd::Pause pause;
  call_op(kUpdate, arrays, update);
}

}  // namespace ndrt::detail
