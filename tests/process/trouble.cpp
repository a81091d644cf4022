// A plug-in with the two kernels that the exit matrix needs, in every language.

#include <ndrt/ndrt.h>

#include "tests/support/gpu_tools.h"

namespace {

using namespace ndrt;

void infer_like_input(Inference& call) { call.output(call.input(0).shape(), DType::float32); }

constexpr OpDef kSlowSevens = {
    .name = "slow_sevens",
    .doc = "Sevens, a third of a second from now.",
    .inputs = {{.name = "data"}},
    .infer = infer_like_input,
    .gpu =
        [](const KernelCall& call) {
          test::slow_fill(call.stream(), call.output().data<float>(), call.output().size(), 7, 300);
        },
};

constexpr OpDef kWild = {
    .name = "wild",
    .doc = "Crashes the GPU.",
    .inputs = {{.name = "data"}},
    .infer = infer_like_input,
    .gpu = [](const KernelCall& call) { test::write_to_wild_address(call.stream()); },
};

}  // namespace

NDRT_PLUGIN {
  register_op(kSlowSevens);
  register_op(kWild);
}
