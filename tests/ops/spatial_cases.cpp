#include <algorithm>

#include "tests/ops/op_cases.h"

namespace ndrt::test {
namespace {

using Reference = std::function<Tensor(const Arguments&)>;

/// The weight of an input position in an output position, along one spatial axis.
using Weight = std::function<double(double output, double input)>;

/// Each output is the weighted sum of its image. With `averages`, it is divided by the sum of the weights.
Reference weighted(const Shape& extents, const Weight& weight, bool averages = false) {
  return [=](const Arguments& in) {
    Shape shape = in[0].shape;
    std::ranges::copy(extents, shape.begin() + 2);
    return Tensor::generate(shape, [&](const Shape& at) {
      double sum = 0;
      double weights = 0;
      for_each_position(with(with(in[0].shape, 0, 1), 1, 1), [&](const Shape& tap) {
        double product = 1;
        for (std::size_t axis = 2; axis < at.size(); ++axis) product *= weight(at[axis], tap[axis]);
        sum += product * in[0][with(with(tap, 0, at[0]), 1, at[1])];
        weights += product;
      });
      return averages ? sum / weights : sum;
    });
  };
}

Tensor highest_of_pairs(const Arguments& in) {
  return Tensor::generate(with(in[0].shape, 2, in[0].shape[2] - 1),
                          [&](const Shape& at) { return std::max(in[0][at], in[0][with(at, 2, at[2] + 1)]); });
}

Tensor response_normalized(const Arguments& in) {
  return Tensor::generate(in[0].shape, [&](const Shape& at) {
    double squares = 0;
    for (std::int64_t k = std::max<std::int64_t>(at[1] - 1, 0); k < std::min(at[1] + 2, in[0].shape[1]); ++k)
      squares += std::pow(in[0][with(at, 1, k)], 2);
    return in[0][at] / std::pow(2 + squares / 3, 0.75);
  });
}

/// The eps makes up for variances that are drawn below 0.
Tensor standardized(const Arguments& in) {
  return Tensor::generate(in[0].shape, [&](const Shape& at) {
    const Shape channel{at[1]};
    return (in[0][at] - in[3][channel]) / std::sqrt(in[4][channel] + 1) * in[1][channel] + in[2][channel];
  });
}

/// The moving statistics get no gradient, so finite differences would not agree with it.
OpCase batch_norm_case() {
  const Input moving({2}, Values::distinct);
  OpCase entry{"batch_norm",
               {{3, 2, 4}, {2}, {2}, moving, moving},
               {{"eps", 1}, {"fix_gamma", false}},
               standardized,
               floats_only};
  entry.has_gradient = false;
  return entry;
}

}  // namespace

OpCases spatial_cases() {
  const Input images{3, 2, 4, 4};
  const Weight in_window = [](double output, double input) { return std::abs(2 * output - input) <= 1 ? 1 : 0; };
  const Attrs window{{"kernel", {3, 3}}, {"stride", {2, 2}}, {"pad", {1, 1}}};
  const auto window_with = [&](const Attrs& more) {
    Attrs attrs = window;
    attrs.insert(attrs.end(), more.begin(), more.end());
    return attrs;
  };
  return {
      {"pooling", {Input({3, 2, 4}, Values::distinct)}, {{"kernel", 2}}, highest_of_pairs, floats_only},
      {"pooling", {images}, window_with({{"pool_type", "sum"}}), weighted({2, 2}, in_window), floats_only},
      {"pooling",
       {images},
       window_with({{"pool_type", "avg"}, {"count_include_pad", false}}),
       weighted({2, 2}, in_window, true),
       floats_only},
      {"pooling",
       {images},
       {{"pool_type", "avg"}, {"global_pool", true}},
       weighted(
           {1, 1}, [](double, double) { return 1; }, true),
       floats_only},
      {"adaptive_avg_pooling",
       {{3, 2, 5}},
       {{"output_size", 2}},
       weighted(
           {2}, [](double output, double input) { return std::abs(2 * output + 1 - input) <= 1 ? 1 : 0; }, true),
       floats_only},
      {"upsampling",
       {{3, 2, 2, 2}},
       {{"scale", 2}, {"sample_type", "nearest"}},
       weighted({4, 4}, [](double output, double input) { return std::floor(output / 2) == input ? 1 : 0; }),
       floats_only},
      {"bilinear_resize",
       {{3, 1, 4, 4}},
       {{"height", 5}, {"width", 5}},
       weighted({5, 5},
                [](double output, double input) { return std::max(1 - std::abs(0.75 * output - input), 0.0); }),
       floats_only},
      {"spatial_crop",
       {images},
       {{"h_w", {2, 2}}, {"offset", {1, 1}}},
       [](const Arguments& in) {
         return Tensor::generate(with(with(in[0].shape, 2, 2), 3, 2),
                                 [&](const Shape& at) { return in[0][{at[0], at[1], at[2] + 1, at[3] + 1}]; });
       }},
      {"lrn", {{3, 4, 2}}, {{"nsize", 3}, {"alpha", 1}}, response_normalized, floats_only},
      batch_norm_case(),
  };
}

}  // namespace ndrt::test
