// The step of many parameters, which a trainer takes.

#include <ndrt/ops/autograd.h>

#include "ops/core/families.h"
#include "ops/updates/update_kernel.h"

namespace ndrt::detail {
namespace {

void infer_update(Inference& call) {
  const auto& update = call.options<Update>();
  declare_update_workspace(call, update.settings.rule, update.terms.size());
}

template <void (*kRun)(const UpdateCall&)>
void run_update(const KernelCall& call) {
  kRun({call, call.options<Update>()});
}

// The gradients and the skip history count as written too, since a record has only one list of inputs.
constexpr OpDef kUpdate = {
    .name = "update",
    .inputs = {{.name = "arrays", .optional = true, .variadic = true, .mutated = true, .dense = true}},
    .options = describe_options<Update>(),
    .infer = infer_update,
    .cpu = run_update<update_on_cpu>,
    .gpu = NDRT_IF_CUDA(run_update<update_on_gpu>),
    .constant = true,
    .on_bad_value = OnBadValue::changes_nothing,
};

}  // namespace

int states_in_use(const AnyRule& rule) {
  const auto count = []<class Rule>(const Rule& typed) {
    if constexpr (requires { typed.states_in_use(); }) {
      return typed.states_in_use();
    } else {
      return Rule::kStates;
    }
  };
  return std::visit(count, rule);
}

bool depends_on_order(const AnyRule& rule) {
  return std::visit([]<class Rule>(const Rule&) { return Rule::kDependsOnOrder; }, rule);
}

void declare_update_workspace(Inference& call, const AnyRule& rule, std::size_t parameters) {
  const auto declare = [&]<class Rule>(const Rule&) {
    if constexpr (Rule::kIsLayerwise) {
      std::int64_t chunks = 0;
      for (std::size_t i = 0; i < parameters; ++i)
        chunks += ceil_div(call.input(i * (kFirstState + Rule::kStates) + kWeight).size(), kChunkSize);
      call.workspace(static_cast<std::int64_t>(parameters * sizeof(double) + chunks * sizeof(Squares)));
    }
  };
  std::visit(declare, rule);
}

void update_weights(Arrays arrays, const Update& update) {
  const autograd::Pause pause;
  call_op(kUpdate, arrays, update);
}

}  // namespace ndrt::detail
