#include <algorithm>
#include <numbers>

#include "tests/ops/op_cases.h"

namespace ndrt::test {
namespace {

OpCase unary(const char* op, const std::function<double(double)>& formula, const TypeRule& type,
             Values values = Values::any, const Attrs& attrs = {}) {
  return {op,
          {{{2, 3, 5}, values}},
          attrs,
          [=](const Arguments& in) {
            return Tensor::generate(in[0].shape, [&](const Shape& at) { return formula(in[0][at]); });
          },
          type};
}

void add_binary(OpCases& cases, const char* op, const std::function<double(double, double)>& formula,
                const TypeRule& type = arithmetic_type, Values lhs = Values::any, Values rhs = Values::any) {
  const auto reference = [=](const Arguments& in) {
    return Tensor::generate(broadcast(in[0].shape, in[1].shape),
                            [&](const Shape& at) { return formula(in[0][at], in[1][at]); });
  };
  for (const auto& [a, b] : {std::pair<Shape, Shape>{{3, 4}, {3, 4}}, {{2, 1, 4}, {3, 1}}, {{}, {3}}}) {
    cases.push_back({op, {{a, lhs}, {b, rhs}}, {}, reference, type});
  }
}

void add_rarer_curves(OpCases& cases) {
  const auto add = [&](const char* op, double (*formula)(double), Values values = Values::any) {
    cases.push_back(unary(op, formula, real_type, values));
  };
  // So few distinct floats lie between -1 and 1.
  const auto add_small = [&](const char* op, double (*formula)(double)) {
    add(op, formula, Values::distinct);
    cases.back().inputs[0].shape = {3, 4};
  };
  add("reciprocal", [](double x) { return 1 / x; }, Values::nonzero);
  add("cbrt", std::cbrt, Values::nonzero);
  add("rcbrt", [](double x) { return 1 / std::cbrt(x); }, Values::nonzero);
  add("log2", std::log2, Values::positive);
  add("log10", std::log10, Values::positive);
  add("arctan", std::atan);
  add("degrees", [](double x) { return x * 180 / std::numbers::pi; });
  add("radians", [](double x) { return x * std::numbers::pi / 180; });
  add("sinh", std::sinh);
  add("cosh", std::cosh);
  add("arcsinh", std::asinh);
  add("arccosh", std::acosh, Values::positive);
  cases.back().has_gradient = false;  // The NaN below 1 spoils every finite difference. See test_shared_curves.py.
  add("silu", [](double x) { return x / (1 + std::exp(-x)); });
  add_small("tan", std::tan);
  add_small("arcsin", std::asin);
  add_small("arccos", std::acos);
  add_small("arctanh", std::atanh);
}

}  // namespace

OpCases elementwise_cases() {
  const auto same = [](double x) { return x; };
  OpCases cases = {
      unary("copy", same, same_type),
      unary("copyto", same, same_type),
      unary("cast", same, always(DType::float64), Values::any, {{"dtype", "float64"}}),
      unary("cast", same, always(DType::bfloat16), Values::any, {{"dtype", DType::bfloat16}}),
      unary("cast", same, always(DType::int16), Values::any, {{"dtype", DType::int16}}),
      unary("cast", same, always(DType::uint64), Values::positive, {{"dtype", DType::uint64}}),
      unary("cast", same, always(DType::bool_), Values::any, {{"dtype", DType::bool_}}),
      unary("negative", std::negate<>(), arithmetic_type),
      unary(
          "abs", [](double x) { return std::abs(x); }, arithmetic_type),
      unary(
          "sign", [](double x) { return (x > 0) - (x < 0); }, arithmetic_type, Values::distinct),
      unary(
          "square", [](double x) { return x * x; }, arithmetic_type),
      unary("clip", [](double x) { return std::clamp(x, -1.0, 1.0); }, arithmetic_type, Values::distinct,
            {{"a_min", -1}, {"a_max", 1}}),
      unary(
          "floor", [](double x) { return std::floor(x); }, arithmetic_type, Values::distinct),
      unary(
          "ceil", [](double x) { return std::ceil(x); }, arithmetic_type, Values::distinct),
      unary(
          "trunc", [](double x) { return std::trunc(x); }, arithmetic_type, Values::distinct),
      unary(
          "round", [](double x) { return std::round(x); }, arithmetic_type, Values::distinct),
      unary(
          "rint", [](double x) { return std::ceil(x - 0.5); }, arithmetic_type, Values::distinct),
      unary(
          "sqrt", [](double x) { return std::sqrt(x); }, real_type, Values::positive),
      unary(
          "rsqrt", [](double x) { return 1 / std::sqrt(x); }, real_type, Values::positive),
      unary(
          "exp", [](double x) { return std::exp(x); }, real_type),
      unary(
          "expm1", [](double x) { return std::expm1(x); }, real_type),
      unary(
          "log", [](double x) { return std::log(x); }, real_type, Values::positive),
      unary(
          "log1p", [](double x) { return std::log1p(x); }, real_type, Values::positive),
      unary(
          "sin", [](double x) { return std::sin(x); }, real_type),
      unary(
          "cos", [](double x) { return std::cos(x); }, real_type),
      unary(
          "tanh", [](double x) { return std::tanh(x); }, real_type),
      unary(
          "erf", [](double x) { return std::erf(x); }, real_type),
      unary(
          "sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }, real_type),
      unary(
          "relu", [](double x) { return std::max(x, 0.0); }, arithmetic_type, Values::distinct),
      unary("leaky_relu", [](double x) { return x > 0 ? x : x / 8; }, real_type, Values::distinct,
            {{"slope", 0.125}}),
      unary(
          "softplus", [](double x) { return std::log(1 + std::exp(x)); }, real_type),
      unary(
          "gelu", [](double x) { return x * (1 + std::erf(x / std::sqrt(2))) / 2; }, real_type),
      unary(
          "logical_not", [](double x) { return x == 0; }, always(DType::bool_)),
      unary(
          "isnan", [](double x) { return std::isnan(x); }, always(DType::bool_)),
      unary(
          "isfinite", [](double x) { return std::isfinite(x); }, always(DType::bool_)),
      unary(
          "zeros_like", [](double) { return 0; }, same_type),
      unary(
          "ones_like", [](double) { return 1; }, same_type),
      unary("full_like", [](double) { return 7; }, same_type, Values::any, {{"fill_value", 7}}),
      {"where",
       {Input::indices({3, 1}, 0, 1), {2, 1, 4}, {4}},
       {},
       [](const Arguments& in) {
         return Tensor::generate({2, in[0].shape[0], 4},
                                 [&](const Shape& at) { return in[in[0][at] != 0 ? 1 : 2][at]; });
       }},
      {"where",
       {Input::indices({3}, 0, 1), {3, 3}, {3, 3}},
       {},
       [](const Arguments& in) {
         return Tensor::generate(in[1].shape, [&](const Shape& at) { return in[in[0][{at[0]}] != 0 ? 1 : 2][at]; });
       }},
      {"assign",
       {{2, 3, 4}, {3, 1}},
       {},
       [](const Arguments& in) {
         return Tensor::generate(in[0].shape, [&](const Shape& at) { return in[1][at]; });
       }},
  };
  add_binary(cases, "add", std::plus<>());
  add_binary(cases, "subtract", std::minus<>());
  add_binary(cases, "multiply", std::multiplies<>(), same_type);
  add_binary(cases, "weigh", std::multiplies<>(), real_type);
  add_binary(cases, "divide", std::divides<>(), real_type, Values::any, Values::nonzero);
  add_binary(cases, "broadcast_div", std::divides<>(), arithmetic_type, Values::any, Values::nonzero);
  add_binary(
      cases, "floor_divide", [](double a, double b) { return std::floor(a / b); }, arithmetic_type,
      Values::distinct, Values::nonzero);
  cases.push_back(
      unary("div_scalar", [](double x) { return x / 2; }, arithmetic_type, Values::any, {{"scalar", "2.0"}}));
  add_binary(cases, "power", [](double a, double b) { return std::pow(a, b); }, arithmetic_type, Values::positive);
  add_binary(
      cases, "mod", [](double a, double b) { return a - b * std::floor(a / b); }, arithmetic_type, Values::distinct,
      Values::nonzero);
  add_binary(cases, "maximum", [](double a, double b) { return std::max(a, b); }, same_type, Values::distinct);
  add_binary(cases, "minimum", [](double a, double b) { return std::min(a, b); }, same_type, Values::distinct);
  const TypeRule truth = always(DType::bool_);
  add_binary(cases, "equal", std::equal_to<>(), truth);
  add_binary(cases, "not_equal", std::not_equal_to<>(), truth);
  add_binary(cases, "less", std::less<>(), truth);
  add_binary(cases, "less_equal", std::less_equal<>(), truth);
  add_binary(cases, "greater", std::greater<>(), truth);
  add_binary(cases, "greater_equal", std::greater_equal<>(), truth);
  add_binary(cases, "logical_and", std::logical_and<>(), truth);
  add_binary(cases, "logical_or", std::logical_or<>(), truth);
  add_binary(cases, "logical_xor", [](double a, double b) { return (a != 0) != (b != 0); }, truth);
  add_binary(
      cases, "isclose", [](double a, double b) { return std::abs(a - b) <= 0.25 + 0.5 * std::abs(b); }, truth);
  for (auto entry = cases.end() - 3; entry != cases.end(); ++entry) entry->attrs = {{"rtol", 0.5}, {"atol", 0.25}};
  cases.push_back(unary("isinf", [](double x) { return std::isinf(x); }, truth));
  add_rarer_curves(cases);
  return cases;
}

}  // namespace ndrt::test
