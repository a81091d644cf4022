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
                   const TypeRule& type, Values values = Values::any, bool has_empty_form = true,
                   const Attrs& own = {}) {
  const auto add = [&](Attrs attrs, const Shape& axes, bool keepdims) {
    attrs.insert(attrs.end(), own.begin(), own.end());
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
                    const TypeRule& type, Values values = Values::any, bool has_empty_form = true,
                    bool has_gradient = true) {
  for (const int axis : {0, 1, 2}) {
    const auto reference = [=](const Arguments& in) {
      const auto changed_line = [&](const Shape& at) {
        Line line;
        for (int i = 0; i < in[0].shape[axis]; ++i) line.push_back(in[0][with(at, axis, i)]);
        return change(line);
      };
      const Shape shape = with(in[0].shape, axis, std::ssize(change(Line(in[0].shape[axis]))));
      return Tensor::generate(shape, [&](const Shape& at) { return changed_line(at)[at[axis]]; });
    };
    cases.push_back({op, {{{2, 3, 4}, values}}, attrs, reference, type, 0, has_empty_form, has_gradient});
    cases.back().attrs.push_back({"axis", axis - 3});
  }
}

std::optional<DType> total_type(DType dtype) { return is_floating(dtype) ? dtype : DType::int64; }

double total(const Line& line) { return std::accumulate(line.begin(), line.end(), 0.0); }

Line mapped(Line line, const std::function<double(double)>& change) {
  std::ranges::transform(line, line.begin(), change);
  return line;
}

double average(const Line& line) { return total(line) / static_cast<double>(line.size()); }

double log_of_total(const Line& line) {
  return std::log(total(mapped(line, [](double x) { return std::exp(x); })));
}

/// The first `count` positions of a stable sort.
Line ranked(const Line& line, bool ascending, std::size_t count = SIZE_MAX) {
  Line order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](double i) { return (ascending ? 1 : -1) * line[static_cast<std::size_t>(i)]; });
  order.resize(std::min(count, order.size()));
  return order;
}

Line values_at(const Line& line, const Line& positions) {
  return mapped(positions, [&](double i) { return line[static_cast<std::size_t>(i)]; });
}

void add_sorts(OpCases& cases) {
  const TypeRule index = always(DType::int64);
  for (const bool up : {true, false}) {
    add_along_axis(
        cases, "argsort", {{"is_ascend", up}}, [=](const Line& line) { return ranked(line, up); }, index);
    add_along_axis(
        cases, "sort", {{"is_ascend", up}}, [=](const Line& line) { return values_at(line, ranked(line, up)); },
        same_type, Values::distinct);
  }
  add_along_axis(
      cases, "topk", {{"k", 2}}, [](const Line& line) { return ranked(line, false, 2); }, index, Values::any,
      false);
  add_along_axis(
      cases, "topk", {{"k", 2}, {"ret_typ", "both"}, {"is_ascend", true}},
      [](const Line& line) { return values_at(line, ranked(line, true, 2)); }, same_type, Values::distinct, false);
  const auto mask = [](const Line& line) {
    Line flags(line.size());
    flags[static_cast<std::size_t>(ranked(line, false)[0])] = 1;
    return flags;
  };
  add_along_axis(cases, "topk", {{"ret_typ", "mask"}}, mask, same_type, Values::any, false, false);
}

Line softmax_of(Line line, double temperature) {
  for (double& value : line) value = std::exp(value / temperature);
  const double weight = total(line);
  for (double& value : line) value /= weight;
  return line;
}

}  // namespace

OpCases reduction_cases() {
  OpCases cases;
  add_reduction(cases, "sum", total, total_type);
  add_along_axis(cases, "softmax", {}, [](const Line& line) { return softmax_of(line, 1); }, real_type);
  add_along_axis(
      cases, "softmax", {{"temperature", 2}}, [](const Line& line) { return softmax_of(line, 2); }, real_type);
  add_along_axis(
      cases, "log_softmax", {{"temperature", 0.5}},
      [](const Line& line) { return mapped(softmax_of(line, 0.5), [](double x) { return std::log(x); }); },
      real_type);
  add_along_axis(
      cases, "cumsum", {},
      [](Line line) {
        std::partial_sum(line.begin(), line.end(), line.begin());
        return line;
      },
      total_type);
  add_reduction(cases, "mean", average, real_type, Values::any, false);
  add_reduction(cases, "nansum", total, total_type);
  for (const char* op : {"prod", "nanprod"}) {
    add_reduction(
        cases, op,
        [](const Line& line) { return std::accumulate(line.begin(), line.end(), 1.0, std::multiplies<>()); },
        total_type);
  }
  add_reduction(
      cases, "max", [](const Line& line) { return std::ranges::max(line); }, same_type, Values::distinct, false);
  add_reduction(
      cases, "min", [](const Line& line) { return std::ranges::min(line); }, same_type, Values::distinct, false);
  add_reduction(
      cases, "argmax", [](const Line& line) { return ranked(line, false)[0]; }, always(DType::int64), Values::any,
      false);
  add_reduction(
      cases, "argmin", [](const Line& line) { return ranked(line, true)[0]; }, always(DType::int64), Values::any,
      false);
  add_reduction(
      cases, "all", [](const Line& line) { return std::ranges::count(line, 0) == 0; }, always(DType::bool_));
  add_reduction(
      cases, "any", [](const Line& line) { return std::ranges::count(line, 0) < std::ssize(line); },
      always(DType::bool_));
  add_reduction(cases, "logsumexp", log_of_total, real_type);
  add_reduction(
      cases, "norm",
      [](const Line& line) { return std::sqrt(total(mapped(line, [](double x) { return x * x; }))); }, real_type);
  add_reduction(cases, "norm",
                [](const Line& line) { return total(mapped(line, [](double x) { return std::abs(x); })); },
                real_type, Values::any, true, {{"ord", 1}});
  const auto variance = [](const Line& line) {
    return total(mapped(line, [&](double x) { return std::pow(x - average(line), 2); })) /
           static_cast<double>(line.size() - 1);
  };
  add_reduction(cases, "var", variance, real_type, Values::any, false, {{"ddof", 1}});
  add_reduction(cases, "std", [=](const Line& line) { return std::sqrt(variance(line)); }, real_type,
                Values::distinct, false, {{"ddof", 1}});
  add_sorts(cases);
  return cases;
}

}  // namespace ndrt::test
