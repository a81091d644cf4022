// What hybrid_forward code uses between layers, since a symbol could not be asked for its shape or detached.

#include <ndrt/ops/elementwise.h>

#include "ops/internal/conversions.h"
#include "ops/internal/reshape.h"
#include "ops/layers/parts.h"

namespace ndrt::detail {
namespace {

constexpr OpDef kStopGradient = {
    .name = "stop_gradient",
    .aliases = {"BlockGrad"},
    .doc = "A copy of data through which no gradient flows.",
    .inputs = {{.name = "data"}},
    .forward = [](const Forward& call) { return std::vector{call.input(0).copy()}; },
    .constant = true,
};

std::vector<NDArray> add_n_forward(const Forward& call) {
  if (call.num_inputs() == 1) return {call.input(0).copy()};
  NDArray total = call.num_inputs() == 2 ? call.input(0) : widened(call.input(0));
  DType dtype = call.input(0).dtype();
  for (std::size_t i = 1; i < call.num_inputs(); ++i) {
    const NDArray& term = call.input(i);
    if (term.shape() != total.shape()) {
      fail(ErrorKind::value, "expected arrays of one shape, got {} and {}", total.shape(), term.shape());
    }
    total = total + term;
    dtype = promote(dtype, term.dtype());
  }
  return {is_floating(dtype) ? with_dtype(total, dtype) : total};
}

constexpr OpDef kAddN = {
    .name = "add_n",
    .aliases = {"ElementWiseSum"},
    .doc = "The sum of arrays of one shape.",
    .inputs = {{.name = "args", .variadic = true}},
    .forward = add_n_forward,
};

std::vector<NDArray> reshape_like_forward(const Forward& call) {
  if (call.input(0).size() != call.input(1).size()) {
    fail(ErrorKind::value, "expected shapes of one size, got {} and {}", call.input(0).shape(),
         call.input(1).shape());
  }
  return {reshape_exactly(call.input(0), call.input(1).shape())};
}

constexpr OpDef kReshapeLike = {
    .name = "reshape_like",
    .doc = "lhs with the shape of rhs.",
    .inputs = {{.name = "lhs"}, {.name = "rhs"}},
    .forward = reshape_like_forward,
};

constexpr OpDef kBroadcastLike = {
    .name = "broadcast_like",
    .doc = "lhs broadcast to the shape of rhs.",
    .inputs = {{.name = "lhs"}, {.name = "rhs"}},
    .forward =
        [](const Forward& call) { return std::vector{broadcast_exactly(call.input(0), call.input(1).shape())}; },
};

}  // namespace

OpList layer_glue_ops() { return {&kStopGradient, &kAddN, &kReshapeLike, &kBroadcastLike}; }

}  // namespace ndrt::detail
