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

std::int64_t whole(double value) { return static_cast<std::int64_t>(value); }

/// Pads axis 2, of extent 4, by 5 before and 1 after. `sources` is where each position comes from, or -1.
OpCase padded(const char* mode, const Shape& sources) {
  return {"pad",
          {{2, 3, 4}},
          {{"mode", mode}, {"pad_width", {0, 0, 0, 0, 5, 1}}, {"constant_value", 1}},
          [=](const Arguments& in) {
            return Tensor::generate(with(in[0].shape, 2, 10), [&](const Shape& at) {
              return sources[at[2]] < 0 ? 1 : in[0][with(at, 2, sources[at[2]])];
            });
          }};
}

Tensor joined(const Arguments& in) {
  const std::int64_t first = in[0].shape[1];
  return Tensor::generate({2, first + 2, 4}, [&](const Shape& at) {
    return at[1] < first ? in[0][at] : in[1][with(at, 1, at[1] - first)];
  });
}

Tensor stacked(const Arguments& in) {
  return Tensor::generate({in[0].shape[0], 2, 4}, [&](const Shape& at) { return in[at[1]][{at[0], at[2]}]; });
}

Tensor picked(const Arguments& in) {
  return Tensor::generate(in[1].shape,
                          [&](const Shape& at) { return in[0][{at[0], (whole(in[1][at]) + 4) % 4, at[1]}]; });
}

Tensor masked(const Arguments& in) {
  std::vector<Shape> chosen;
  for_each_position(in[1].shape, [&](const Shape& at) {
    if (in[1][at] != 0) chosen.push_back(at);
  });
  return Tensor::generate({2, std::ssize(chosen)},
                          [&](const Shape& at) { return in[0][{at[0], chosen[at[1]][0], chosen[at[1]][1]}]; });
}

Tensor scattered(const Arguments& in) {
  Tensor result = in[0];
  for_each_position(in[2].shape,
                    [&](const Shape& at) { result[{at[0], (whole(in[1][{at[1], at[2]}]) + 4) % 4}] += in[2][at]; });
  return result;
}

OpCase gathered(int axis, const Shape& index) {
  return {"gather", {{4, 4, 4}, Input::indices(index, 0, 3)}, {{"axis", axis}}, [=](const Arguments& in) {
            return Tensor::generate(in[1].shape,
                                    [&](const Shape& at) { return in[0][with(at, axis, whole(in[1][at]))]; });
          }};
}

/// One row, so that no index repeats.
Tensor row_on_zeros(const Arguments& in) {
  return Tensor::generate({4, 2, 5}, [&](const Shape& at) {
    return at[0] == whole(in[1][{0, 0}]) && at[1] == whole(in[1][{1, 0}]) ? in[0][{0, at[2]}] : 0;
  });
}

OpCase triangle(const char* op, int k, const std::function<bool(std::int64_t, std::int64_t)>& keeps) {
  return {op, {{2, 3, 5}}, {{"k", k}}, [=](const Arguments& in) {
            return Tensor::generate(in[0].shape,
                                    [&](const Shape& at) { return keeps(at[2] - at[1], k) ? in[0][at] : 0; });
          }};
}

Tensor below_diagonal(const Arguments& in) {
  const std::int64_t side = in[0].shape[0] + 2;
  return Tensor::generate({side, side}, [&](const Shape& at) { return at[0] == at[1] + 2 ? in[0][{at[1]}] : 0; });
}

OpCase sequence_masked(int axis) {
  return {"sequence_mask",
          {axis == 0 ? Shape{4, 3, 2} : Shape{3, 4, 2}, Input::indices({3}, 0, 4)},
          {{"axis", axis}, {"value", 1}},
          [=](const Arguments& in) {
            return Tensor::generate(in[0].shape, [&](const Shape& at) {
              return at[axis] < whole(in[1][{at[1 - axis]}]) ? in[0][at] : 1;
            });
          }};
}

Tensor sequence_reversed(const Arguments& in) {
  return Tensor::generate(in[0].shape, [&](const Shape& at) {
    const std::int64_t length = in.size() > 1 ? whole(in[1][{at[1]}]) : 4;
    return in[0][at[0] < length ? with(at, 0, length - 1 - at[0]) : at];
  });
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
      moved(
          "slice", {{"begin", "(1, None, None)"}, {"end", "[None, None, 0]"}, {"step", "(None, 1, -2)"}},
          [](const Shape& s) { return Shape{1, s[1], 2}; },
          [](const Shape& at) { return Shape{1, at[1], 3 - 2 * at[2]}; }),
      moved(
          "slice_axis", {{"axis", -1}, {"begin", -3}, {"end", "None"}},
          [](const Shape& s) { return Shape{2, s[1], 3}; },
          [](const Shape& at) { return Shape{at[0], at[1], at[2] + 1}; }),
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
      reshaped("squeeze", {{"axis", -2}}, [](const Shape& s) { return Shape{1, s[1], 4}; }, {1, 3, 1, 4}),
      reshaped("squeeze", {}, [](const Shape& s) { return Shape{s[1], 4}; }, {1, 3, 1, 4}),
      reshaped("flatten", {}, [](const Shape& s) { return Shape{2, s[1] * 4}; }),
      moved("flip", {{"axis", {0, -1}}}, picking({0, 1, 2}),
            [](const Shape& at) { return Shape{1 - at[0], at[1], 3 - at[2]}; }),
      moved(
          "split", {{"num_outputs", 2}, {"axis", 2}}, [](const Shape& s) { return with(s, 2, 2); },
          picking({0, 1, 2})),
      {"split",
       {{3, 4}},
       {{"num_outputs", 4}, {"squeeze_axis", true}},
       [](const Arguments& in) {
         return Tensor::generate({in[0].shape[0]}, [&](const Shape& at) { return in[0][{at[0], 2}]; });
       },
       same_type,
       2},
      {"concat", {{2, 3, 4}, {2, 2, 4}}, {}, joined},
      {"stack", {{3, 4}, {3, 4}}, {{"axis", -2}}, stacked},
      moved(
          "tile", {{"reps", {2, 2, 1, 3}}}, [](const Shape& s) { return Shape{2, 4, s[1], 12}; },
          [](const Shape& at) { return Shape{at[1] % 2, at[2], at[3] % 4}; }),
      moved(
          "repeat", {{"repeats", 3}, {"axis", 0}}, [](const Shape& s) { return with(s, 0, 6); },
          [](const Shape& at) { return with(at, 0, at[0] / 3); }),
      moved(
          "repeat", {{"repeats", 2}}, [](const Shape& s) { return Shape{16 * s[1]}; },
          [](const Shape& at) { return Shape{at[0] / 24, at[0] / 8 % 3, at[0] / 2 % 4}; }),
      padded("constant", {-1, -1, -1, -1, -1, 0, 1, 2, 3, -1}),
      padded("edge", {0, 0, 0, 0, 0, 0, 1, 2, 3, 3}),
      padded("reflect", {1, 2, 3, 2, 1, 0, 1, 2, 3, 2}),
      {"pick", {{2, 4, 3}, Input::indices({2, 3}, -4, 3)}, {{"axis", 1}, {"mode", "raise"}}, picked},
      {"boolean_mask", {{2, 3, 4}, Input::indices({3, 4}, 0, 1)}, {{"axis", 1}}, masked},
      {"scatter_add",
       {{2, 4}, Input::indices({3, 2}, -4, 3), {2, 3, 2}},
       {{"axis", 1}, {"mode", "raise"}},
       scattered,
       arithmetic_type},
      gathered(0, {6, 4, 4}),
      gathered(1, {3, 5, 2}),
      gathered(2, {4, 4, 3}),
      {"scatter_nd", {{1, 5}, Input::indices({2, 1}, 0, 1)}, {{"shape", {4, 2, 5}}}, row_on_zeros},
      triangle("tril", 0, std::less_equal<>()),
      triangle("tril", -2, std::less_equal<>()),
      triangle("triu", 0, std::greater_equal<>()),
      triangle("triu", 3, std::greater_equal<>()),
      {"diag", {{3}}, {{"k", -2}}, below_diagonal},
      moved(
          "diag", {{"k", -1}, {"axis1", -1}, {"axis2", 0}}, [](const Shape& s) { return Shape{s[1], 2}; },
          [](const Shape& at) { return Shape{at[1], at[0], at[1] + 1}; }),
      {"broadcast_axis",
       {{1, 3, 1}},
       {{"axis", {-1, 0}}, {"size", {4, 2}}},
       [](const Arguments& in) {
         return Tensor::generate({2, in[0].shape[1], 4}, [&](const Shape& at) { return in[0][at]; });
       }},
      {"concat",
       {{Shape{}}, {2}},
       {{"dim", 0}},
       [](const Arguments& in) { return Tensor{{3}, {in[0].values[0], in[1].values[0], in[1].values[1]}}; }},
      sequence_masked(0),
      sequence_masked(1),
      {"sequence_reverse", {{4, 3, 2}, Input::indices({3}, 0, 4)}, {}, sequence_reversed},
      {"sequence_reverse", {{4, 3}}, {}, sequence_reversed},
  };
}

}  // namespace ndrt::test
