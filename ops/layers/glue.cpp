// What hybrid_forward code uses between layers, since a symbol could not be asked for its shape or detached.

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/layers.h>
#include <ndrt/ops/views.h>

#include "ops/indexing/gather.h"
#include "ops/layers/parts.h"
#include "ops/views/reshape.h"

namespace ndrt::inline v1 {
namespace detail {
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
  NDArray total = call.num_inputs() == 1 ? call.input(0).copy() : call.input(0);
  for (const NDArray& term : call.inputs().subspan(1)) {
    if (term.shape() != total.shape()) {
      fail(ErrorKind::value, "expected arrays of one shape, got {} and {}", total.shape(), term.shape());
    }
    total = total + term;
  }
  return {total};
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
    .view = true,
};

constexpr OpDef kBroadcastLike = {
    .name = "broadcast_like",
    .doc = "lhs broadcast to the shape of rhs.",
    .inputs = {{.name = "lhs"}, {.name = "rhs"}},
    .forward =
        [](const Forward& call) { return std::vector{broadcast_exactly(call.input(0), call.input(1).shape())}; },
    .view = true,
};

struct SequenceLastAttrs {
  std::optional<bool> use_lengths;
  std::int64_t axis = 0;
};

std::vector<NDArray> sequence_last_forward(const Forward& call) {
  const auto& attrs = call.options<SequenceLastAttrs>();
  const Shape& given = call.input(0).shape();
  check_length_flag(attrs.use_lengths, call.has_input(1));
  if (given.size() < 2 || (attrs.axis != 0 && attrs.axis != 1) || given[attrs.axis] == 0) {
    fail(ErrorKind::value,
         "expected a batch and one step or more as the first two axes, got shape {} with time on "
         "axis {}",
         given, attrs.axis);
  }
  const NDArray x = swapaxes(call.input(0), 0, attrs.axis);
  if (!call.has_input(1)) return {x[-1].copy()};
  const NDArray& lengths = call.input(1);
  if (lengths.shape() != Shape{x.shape()[1]} || lengths.dtype() == DType::bool_) {
    fail(ErrorKind::value, "expected a length for each of {} samples, got {} of shape {}", x.shape()[1],
         lengths.dtype(), lengths.shape());
  }
  Shape column{1, x.shape()[1]};
  column.resize(x.ndim(), 1);
  // In float64, where a length of 0 cannot wrap round and a fraction stays one, so that both are reported.
  const NDArray last = reshape_exactly(lengths.detach().astype(DType::float64) - 1, column);
  return {take_along_axis(x, broadcast_exactly(last, replace_axis(x.shape(), 0, {1})), 0, kRaiseEvenIfNegative)[0]};
}

constexpr OpDef kSequenceLast = {
    .name = "sequence_last",
    .aliases = {"SequenceLast"},
    .doc = "Each sample's step at index length - 1, or its last.",
    .inputs = {{.name = "data"}, {.name = "sequence_length", .optional = true, .index = true}},
    .options = describe_options<SequenceLastAttrs>(
        field<&SequenceLastAttrs::use_lengths>("use_sequence_length",
                                               "If set, it must say whether lengths are given."),
        field<&SequenceLastAttrs::axis>("axis", "The time axis.")),
    .forward = sequence_last_forward,
};

}  // namespace

OpList layer_glue_ops() { return {&kStopGradient, &kAddN, &kReshapeLike, &kBroadcastLike, &kSequenceLast}; }

}  // namespace detail

NDArray sequence_last(const NDArray& x, const NDArray& lengths, std::int64_t axis) {
  return call_op(detail::kSequenceLast, {x, lengths}, detail::SequenceLastAttrs{.axis = axis});
}

}  // namespace ndrt::inline v1
