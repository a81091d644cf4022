#include <algorithm>

#include "tests/ops/op_cases.h"

namespace ndrt::test {
namespace {

using Reference = std::function<Tensor(const Arguments&)>;

Reference of_each(double (*function)(double)) {
  return [=](const Arguments& in) {
    return Tensor::generate(in[0].shape, [&](const Shape& at) { return function(in[0][at]); });
  };
}

/// The sum of `term` over the line of `x` that runs through `at` along `axis`.
template <class Term>
double sum_along(const Tensor& x, const Shape& at, int axis, const Term& term) {
  double total = 0;
  for (int k = 0; k < x.shape[axis]; ++k) total += term(x[with(at, axis, k)], k);
  return total;
}

Tensor affine(const Tensor& x, const Arguments& in) {
  const int last = static_cast<int>(x.shape.size()) - 1;
  return Tensor::generate(with(x.shape, last, in[1].shape[0]), [&](const Shape& at) {
    return sum_along(x, at, last, [&](double value, int k) { return value * in[1][{at[last], k}]; }) +
           (in.size() > 2 ? in[2][{at[last]}] : 0);
  });
}

Reference layer_norm_along(int axis, double eps) {
  return [=](const Arguments& in) {
    return Tensor::generate(in[0].shape, [&](const Shape& at) {
      const auto count = static_cast<double>(in[0].shape[axis]);
      const double mean = sum_along(in[0], at, axis, [&](double x, int) { return x / count; });
      const double variance =
          sum_along(in[0], at, axis, [&](double x, int) { return std::pow(x - mean, 2) / count; });
      return (in[0][at] - mean) / std::sqrt(variance + eps) * in[1][{at[axis]}] + in[2][{at[axis]}];
    });
  };
}

/// Over the elements that share a sample and a group of `width` channels.
Reference instance_norm_with(int channels, double eps, std::int64_t width = 1) {
  return [=](const Arguments& in) {
    return Tensor::generate(in[0].shape, [&](const Shape& at) {
      const std::int64_t group = at[channels] / width;
      double count = 0;
      double sum = 0;
      double squares = 0;
      for_each_position(in[0].shape, [&](const Shape& other) {
        if (other[0] != at[0] || other[channels] / width != group) return;
        count += 1;
        sum += in[0][other];
        squares += std::pow(in[0][other], 2);
      });
      const double variance = squares / count - std::pow(sum / count, 2);
      return (in[0][at] - sum / count) / std::sqrt(variance + eps) * in[1][{group}] + in[2][{group}];
    });
  };
}

/// Divides by the norm of the elements that agree with one on the `kept` axes.
Reference normalized_within(const std::vector<int>& kept) {
  return [=](const Arguments& in) {
    return Tensor::generate(in[0].shape, [&](const Shape& at) {
      double total = 1e-10;
      for_each_position(in[0].shape, [&](const Shape& other) {
        if (std::ranges::all_of(kept, [&](int axis) { return other[axis] == at[axis]; })) {
          total += std::pow(in[0][other], 2);
        }
      });
      return in[0][at] / std::sqrt(total);
    });
  };
}

/// With the classes along axis 1.
Tensor cross_entropies(const Arguments& in) {
  return Tensor::generate(in[1].shape, [&](const Shape& label_at) {
    Shape at{label_at[0], static_cast<std::int64_t>(in[1][label_at])};
    if (in[0].shape.size() > 2) at.push_back(label_at.back());
    return std::log(sum_along(in[0], at, 1, [](double x, int) { return std::exp(x); })) - in[0][at];
  });
}

/// The table seeds the generator with 0 before each run. Only axis 1 has a mask of its own.
Tensor three_quarters_kept(const Arguments& in) {
  random::seed(0);
  const Tensor kept = Tensor::of(random::bernoulli(0.75, {1, in[0].shape[1]}, cpu()));
  return Tensor::generate(in[0].shape, [&](const Shape& at) { return in[0][at] * kept[at] / 0.75; });
}

OpCases activation_cases() {
  const std::vector<Input> x = {Input({3, 4}, Values::distinct)};
  const auto softsign = of_each([](double v) { return v / (1 + std::abs(v)); });
  const auto named = [&](const char* op, const char* act_type, const Reference& reference, const TypeRule& type) {
    return OpCase{op, x, {{"act_type", act_type}}, reference, type};
  };
  return {
      {"softsign", x, {}, softsign, floats_only},
      named("activation", "softsign", softsign, floats_only),
      named("activation", "relu", of_each([](double v) { return std::max(v, 0.); }), arithmetic_type),
      named("activation", "sigmoid", of_each([](double v) { return 1 / (1 + std::exp(-v)); }), real_type),
      named("activation", "tanh", of_each([](double v) { return std::tanh(v); }), real_type),
      named("activation", "softrelu", of_each([](double v) { return std::log1p(std::exp(v)); }), real_type),
      named("LeakyReLU", "leaky", of_each([](double v) { return v > 0 ? v : v / 4; }), floats_only),
      named("LeakyReLU", "elu", of_each([](double v) { return v > 0 ? v : std::expm1(v) / 4; }), floats_only),
      named("LeakyReLU", "selu",
            of_each([](double v) { return v > 0 ? 1.0507009873554805 * v : 1.7580993408473766 * std::expm1(v); }),
            floats_only),
      named("LeakyReLU", "gelu", of_each([](double v) { return v * std::erfc(-v / std::sqrt(2)) / 2; }),
            floats_only),
      {"LeakyReLU",
       {Input({3, 4, 2}, Values::distinct), {4}},
       {{"act_type", "prelu"}},
       [](const Arguments& in) {
         return Tensor::generate(in[0].shape,
                                 [&](const Shape& at) { return in[0][at] * (in[0][at] > 0 ? 1 : in[1][{at[1]}]); });
       },
       floats_only},
  };
}

OpCases glue_cases() {
  const auto first_like_second = [](const Arguments& in) {
    return Tensor::generate(in[1].shape, [&](const Shape& at) { return in[0][at]; });
  };
  const auto sum_of_three = [](const Arguments& in) {
    return Tensor::generate(in[0].shape, [&](const Shape& at) { return in[0][at] + in[1][at] + in[2][at]; });
  };
  const auto last_step = [](const Arguments& in) {
    return Tensor::generate({in[0].shape[1]}, [&](const Shape& at) { return in[0][{3, at[0]}]; });
  };
  const auto step_at_length = [](const Arguments& in) {
    return Tensor::generate({in[0].shape[0], 2}, [&](const Shape& at) {
      return in[0][{at[0], static_cast<std::int64_t>(in[1][{at[0]}]) - 1, at[1]}];
    });
  };
  return {
      {"stop_gradient", {{3, 4}}, {}, [](const Arguments& in) { return in[0]; }},
      {"add_n", {{3, 2}, {3, 2}, {3, 2}}, {}, sum_of_three, arithmetic_type},
      {"reshape_like",
       {{3, 4}, {2, 3, 2}},
       {},
       [](const Arguments& in) { return Tensor{in[1].shape, in[0].values}; }},
      {"broadcast_like", {{3, 1}, {3, 4}}, {}, first_like_second},
      {"sequence_last", {{4, 3}}, {}, last_step},
      {"sequence_last", {{3, 4, 2}, Input::indices({3}, 1, 4)}, {{"axis", 1}}, step_at_length},
  };
}

}  // namespace

OpCases layer_cases() {
  const auto on_last_axis = [](const Arguments& in) { return affine(in[0], in); };
  const auto flattened = [](const Arguments& in) { return affine({{in[0].shape[0], 4}, in[0].values}, in); };
  const auto rows = [](const Arguments& in) {
    return Tensor::generate({in[0].shape[0], 2, 4}, [&](const Shape& at) {
      return in[1][{static_cast<std::int64_t>(in[0][{at[0], at[1]}]), at[2]}];
    });
  };
  const auto loss_type = [](DType dtype) { return dtype == DType::float64 ? dtype : DType::float32; };
  const Input block({3, 4, 2}, Values::distinct);
  OpCases cases = {
      {"fully_connected", {{3, 2, 2}, {5, 4}, {5}}, {{"num_hidden", 5}}, flattened, arithmetic_type},
      {"fully_connected", {{2, 4, 3}, {2, 3}, {2}}, {{"flatten", false}}, on_last_axis, arithmetic_type},
      {"fully_connected", {{2, 4}, {3, 4}}, {{"no_bias", true}}, on_last_axis, arithmetic_type},
      {"embedding", {Input::indices({3, 2}, 0, 4), {5, 4}}, {{"input_dim", 5}, {"output_dim", 4}}, rows},
      {"cross_entropy", {{3, 5}, Input::indices({3}, 0, 4)}, {}, cross_entropies, loss_type},
      {"cross_entropy",
       {{3, 4, 2}, Input::indices({3, 1, 2}, 0, 3)},
       {{"axis", 1}, {"keepdims", true}},
       cross_entropies,
       loss_type},
      {"dropout",
       {{3, 16}},
       {{"p", 0.25}, {"mode", "always"}, {"axes", Shape{0}}},
       three_quarters_kept,
       floats_only},
      {"dropout", {{3, 4}}, {}, [](const Arguments& in) { return in[0]; }, floats_only, 0, true, false},
      {"layer_norm", {Input({3, 5}, Values::distinct), {5}, {5}}, {}, layer_norm_along(1, 1e-5), floats_only},
      {"layer_norm", {block, {4}, {4}}, {{"axis", 1}, {"eps", 0.5}}, layer_norm_along(1, 0.5), floats_only},
      {"instance_norm",
       {Input({3, 2, 4}, Values::distinct), {2}, {2}},
       {},
       instance_norm_with(1, 1e-3),
       floats_only},
      {"instance_norm",
       {Input({2, 2, 2, 3}, Values::distinct), {3}, {3}},
       {{"eps", 0.5}, {"axis", -1}},
       instance_norm_with(3, 0.5),
       floats_only},
      {"group_norm",
       {Input({2, 6, 3}, Values::distinct), {2}, {2}},
       {{"num_groups", 2}, {"eps", 0.5}},
       instance_norm_with(1, 0.5, 3),
       floats_only},
      {"l2_normalization", {block}, {}, normalized_within({0}), floats_only},
      {"l2_normalization", {block}, {{"mode", "channel"}}, normalized_within({0, 2}), floats_only},
      {"l2_normalization",
       {Input({3, 2, 4}, Values::distinct)},
       {{"mode", "spatial"}},
       normalized_within({0, 1}),
       floats_only},
  };
  for (const OpCases& more : {activation_cases(), glue_cases()})
    cases.insert(cases.end(), more.begin(), more.end());
  return cases;
}

}  // namespace ndrt::test
