#pragma once

#include <ndrt/ops/op.h>

namespace ndrt::detail {

/// The node of NDArray::detach. A run does not dispatch it, since autograd would link the result to the input.
inline constexpr OpDef kDetach = {
    .name = "detach",
    .inputs = {{.name = "data"}},
    .forward = [](const Forward& call) { return std::vector{call.input(0).detach()}; },
};

}  // namespace ndrt::detail
