#include <algorithm>

#include "tests/ops/op_cases.h"

namespace ndrt::test {
namespace {

using Line = std::vector<double>;

/// Gathers the elements that fold into each output, in row-major order, and applies `fold` to them.
Tensor reduce(const Tensor& x, const Shape& axes, bool keepdims, const std::function<double(const Line&)>& fold) {
  Shape kept = x.shape;
  for (const std::int64_t axis : axes) kept[axis] = 1;
  Tensor result = Tensor::generate(kept, [](const Shape&) { return 0; });
  std::vector<Line> groups(result.values.size());
  for_each_position(x.shape, [&](const Shape& at) { groups[result.offset(at)].push_back(x[at]); });
  std::ranges::transform(groups, result.values.begin(), fold);
  for (std::size_t i = axes.size(); !keepdims && i-- > 0;) result.shape.erase(result.shape.begin() + axes[i]);
  return result;
}

void add_reduction(OpCases& cases, const char* op, const std::function<double(const Line&)>& fold,
                   const TypeRule& type, Values values = Values::any, bool has_empty_form = true) {
  const auto add = [&](const Attrs& attrs, const Shape& axes, bool keepdims) {
    cases.push_back({op,
                     {{{2, 3, 4}, values}},
                     attrs,
                     [=](const Arguments& in) { return reduce(in[0], axes, keepdims, fold); },
                     type,
                     0,
                     has_empty_form});
  };
  add({}, {0, 1, 2}, false);
  add({{"axis", -1}}, {2}, false);
  add({{"axis", 1}, {"keepdims", true}}, {1}, true);
  add({{"axis", {2, 0}}}, {0, 2}, false);
  add({{"axis", 2}, {"exclude", true}}, {0, 1}, false);
}

/// An op that turns each line along an axis into another.
void add_along_axis(OpCases& cases, const char* op, const Attrs& attrs, const std::function<Line(Line)>& change,
                    const TypeRule& type, Values values = Values::any) {
  for (const int axis : {0, 1, 2}) {
    const auto reference = [=](const Arguments& in) {
      const auto changed_line = [&](const Shape& at) {
        Line line;
        for (int i = 0; i < in[0].shape[axis]; ++i) line.push_back(in[0][with(at, axis, i)]);
        return change(line);
      };
      return Tensor::generate(in[0].shape, [&](const Shape& at) { return changed_line(at)[at[axis]]; });
    };
    cases.push_back({op, {{{2, 3, 4}, values}}, attrs, reference, type});
    cases.back().attrs.push_back({"axis", axis - 3});
  }
}

double total(const Line& line) { return std::accumulate(line.begin(), line.end(), 0.0); }

Line softmax_of(Line line, double temperature) {
  for (double& value : line) value = std::exp(value / temperature);
  const double weight = total(line);
  for (double& value : line) value /= weight;
  return line;
}

}  // namespace

OpCases reduction_cases() {
  OpCases cases;
  add_reduction(cases, "sum", total, arithmetic_type);
  add_along_axis(cases, "softmax", {}, [](const Line& line) { return softmax_of(line, 1); }, real_type);
  add_along_axis(
      cases, "softmax", {{"temperature", 2}}, [](const Line& line) { return softmax_of(line, 2); }, real_type);
  return cases;
}

}  // namespace ndrt::test
