// Ops that move elements without changing them.

#include <algorithm>

#include "tests/ops/op_cases.h"

namespace ndrt::test {
namespace {

using Rewrite = std::function<Shape(const Shape&)>;

/// An op on (2, 3, 4) whose result has `shape(input's shape)`, and at `at` the input's element `source(at)`.
OpCase moved(const char* op, const Attrs& attrs, const Rewrite& shape, const Rewrite& source) {
  return {op, {{2, 3, 4}}, attrs, [=](const Arguments& in) {
            return Tensor::generate(shape(in[0].shape), [&](const Shape& at) { return in[0][source(at)]; });
          }};
}

OpCase reshaped(const char* op, const Attrs& attrs, const Rewrite& shape, const Shape& input = {2, 3, 4}) {
  return {op, {input}, attrs, [=](const Arguments& in) { return Tensor{shape(in[0].shape), in[0].values}; }};
}

Rewrite picking(const Shape& axes) {
  return [=](const Shape& list) {
    Shape picked;
    for (const std::int64_t axis : axes) picked.push_back(list[axis]);
    return picked;
  };
}

OpCase taken(const char* mode, int reach, const std::function<std::int64_t(std::int64_t)>& position) {
  return {"take",
          {{2, 4, 3}, Input::indices({3, 2}, -reach, reach - 1)},
          {{"axis", 1}, {"mode", mode}},
          [=](const Arguments& in) {
            return Tensor::generate({2, in[1].shape[0], 2, in[0].shape[2]}, [&](const Shape& at) {
              return in[0][{at[0], position(static_cast<std::int64_t>(in[1][{at[1], at[2]}])), at[3]}];
            });
          }};
}

}  // namespace

OpCases shape_cases() {
  const Rewrite reversed = picking({2, 1, 0});
  return {
      moved("transpose", {}, reversed, reversed),
      moved("transpose", {{"axes", {1, -1, 0}}}, picking({1, 2, 0}), picking({2, 0, 1})),
      moved("swapaxes", {{"dim1", 1}, {"dim2", -1}}, picking({0, 2, 1}), picking({0, 2, 1})),
      moved(
          "slice", {{"begin", {1, 0, -1}}, {"end", {2, 99, -99}}, {"step", {1, 1, -2}}},
          [](const Shape& s) { return Shape{1, s[1], 2}; },
          [](const Shape& at) { return Shape{1, at[1], 3 - 2 * at[2]}; }),
      reshaped("reshape", {{"shape", {-3, 0}}}, [](const Shape& s) { return Shape{s[0] * s[1], s[2]}; }),
      reshaped("reshape", {{"shape", {2, -1, 2}}}, [](const Shape& s) { return Shape{2, s[1] * 2, 2}; }),
      reshaped("expand_dims", {{"axis", -2}}, [](const Shape& s) { return Shape{2, s[1], 1, 4}; }),
      {"broadcast_to",
       {{3, 1}},
       {{"shape", {2, 0, 4}}},
       [](const Arguments& in) {
         return Tensor::generate({2, in[0].shape[0], 4}, [&](const Shape& at) { return in[0][at]; });
       }},
      taken("raise", 4, [](std::int64_t i) { return i < 0 ? i + 4 : i; }),
      taken("clip", 9, [](std::int64_t i) { return std::clamp<std::int64_t>(i, 0, 3); }),
      taken("wrap", 9, [](std::int64_t i) { return (i + 12) % 4; }),
  };
}

}  // namespace ndrt::test
