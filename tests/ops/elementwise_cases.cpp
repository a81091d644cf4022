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
      {"assign",
       {{2, 3, 4}, {3, 1}},
       {},
       [](const Arguments& in) {
         return Tensor::generate(in[0].shape, [&](const Shape& at) { return in[1][at]; });
       }},
  };
  add_binary(cases, "add", std::plus<>());
  add_binary(cases, "subtract", std::minus<>());
  add_binary(cases, "multiply", std::multiplies<>());
  add_binary(cases, "divide", std::divides<>(), arithmetic_type, Values::any, Values::nonzero);
  return cases;
}

}  // namespace ndrt::test
