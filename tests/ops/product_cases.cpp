// Matrix products, and CTC.

#include "tests/ops/ctc_oracle.h"
#include "tests/ops/op_cases.h"

namespace ndrt::test {
namespace {

Tensor matrix_product(Tensor a, Tensor b) {
  const bool a_is_vector = a.shape.size() == 1;
  const bool b_is_vector = b.shape.size() == 1;
  if (a_is_vector) a.shape.insert(a.shape.begin(), 1);
  if (b_is_vector) b.shape.push_back(1);
  Shape shape = broadcast({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  const int rows = static_cast<int>(shape.size());
  shape.push_back(*(a.shape.end() - 2));
  shape.push_back(b.shape.back());
  Tensor result = Tensor::generate(shape, [&](const Shape& at) {
    double total = 0;
    for (int k = 0; k < a.shape.back(); ++k) total += a[with(at, rows + 1, k)] * b[with(at, rows, k)];
    return total;
  });
  if (b_is_vector) result.shape.pop_back();
  if (a_is_vector) result.shape.erase(result.shape.begin() + rows);
  return result;
}

CtcAnswer ctc_of(const Arguments& in) {
  std::vector<std::vector<int>> labels;
  for (int n = 0; n < in[1].shape[0]; ++n)
    labels.push_back({static_cast<int>(in[1][{n, 0}]), static_cast<int>(in[1][{n, 1}])});
  return ctc_oracle(in[0], labels, {in[2].values.begin(), in[2].values.end()});
}

CtcPaths paths_of(const Arguments& in, std::int64_t n) {
  return enumerate_paths(in[0], static_cast<int>(n), static_cast<int>(in[2][{n}]),
                         {static_cast<int>(in[1][{n, 0}]), static_cast<int>(in[1][{n, 1}])});
}

Tensor posteriors_of(const Arguments& in) {
  std::vector<Tensor> of_samples;
  for (int n = 0; n < in[0].shape[1]; ++n) of_samples.push_back(paths_of(in, n).posteriors);
  return Tensor::generate(
      in[0].shape, [&](const Shape& at) { return at[0] < in[2][{at[1]}] ? of_samples[at[1]][{at[0], at[2]}] : 0; });
}

Tensor best_scores_of(const Arguments& in) {
  return Tensor::generate(in[2].shape,
                          [&](const Shape& at) { return std::log(paths_of(in, at[0]).best_probability); });
}

Tensor decoded_lengths_of(const Arguments& in) {
  return Tensor::generate({in[0].shape[1]}, [&](const Shape& at) {
    std::vector<int> best(in[0].shape[0]);
    for_each_position({in[0].shape[0], in[0].shape[2]}, [&](const Shape& tc) {
      if (in[0][{tc[0], at[0], tc[1]}] > in[0][{tc[0], at[0], best[tc[0]]}]) best[tc[0]] = static_cast<int>(tc[1]);
    });
    return static_cast<double>(collapse(best).size());
  });
}

Tensor token_scores_of(const Arguments& in) {
  const Tensor& path = in[0];
  return Tensor::generate(path.shape, [&](const Shape& at) {
    std::int64_t token = -1;
    double sum = 0;
    double frames = 0;
    for (std::int64_t t = 0; t < path.shape[1]; ++t) {
      if (path[{at[0], t}] == 0) continue;
      if (t == 0 || path[{at[0], t}] != path[{at[0], t - 1}]) ++token;
      if (token != at[1]) continue;
      sum += in[1][{at[0], t}];
      ++frames;
    }
    return sum / std::max(frames, 1.0);
  });
}

/// With 0 as the separator.
Tensor word_counts_of(const Arguments& in) {
  return Tensor::generate({in[0].shape[0]}, [&](const Shape& at) {
    double words = 0;
    for (std::int64_t i = 0; i < in[0].shape[1]; ++i)
      words += in[0][{at[0], i}] != 0 && (i == 0 || in[0][{at[0], i - 1}] == 0) ? 1 : 0;
    return words;
  });
}

std::optional<DType> ctc_loss_type(DType dtype) {
  return floats_only(dtype) && dtype != DType::float64 ? DType::float32 : floats_only(dtype);
}

}  // namespace

OpCases product_cases() {
  OpCases cases;
  const std::vector<std::pair<Shape, Shape>> shapes = {
      {{3, 4}, {4, 5}}, {{2, 3}, {3, 4}}, {{2, 3, 4}, {4, 2}}, {{2, 1, 2, 4}, {3, 4, 2}},
      {{4}, {3, 4, 2}}, {{3, 4}, {4}},    {{3}, {3}}};
  for (const auto& [a, b] : shapes) {
    cases.push_back(
        {"matmul", {a, b}, {}, [](const Arguments& in) { return matrix_product(in[0], in[1]); }, arithmetic_type});
  }
  const auto turned = [](const Tensor& x) {
    const std::size_t last = x.shape.size() - 1;
    const auto swapped = [&](Shape list) {
      std::swap(list[last], list[last - 1]);
      return list;
    };
    return Tensor::generate(swapped(x.shape), [&](const Shape& at) { return x[swapped(at)]; });
  };
  const auto plain = [](const Arguments& in) { return matrix_product(in[0], in[1]); };
  const auto both_turned = [=](const Arguments& in) { return matrix_product(turned(in[0]), turned(in[1])); };
  const Attrs transposes = {{"transpose_a", true}, {"transpose_b", true}};
  cases.push_back({"batch_dot", {{3, 2, 4}, {3, 4, 5}}, {}, plain, arithmetic_type});
  cases.push_back({"batch_dot", {{2, 3, 4}, {2, 5, 3}}, transposes, both_turned, arithmetic_type});
  const auto chained = [](const Arguments& in) { return matrix_product(matrix_product(in[0], in[1]), in[2]); };
  cases.push_back({"einsum", {{2, 3, 4}, {4, 2}}, {{"subscripts", "...ij,jk"}}, plain, arithmetic_type});
  cases.push_back(
      {"einsum", {{2, 3, 4}, {2, 5, 3}}, {{"subscripts", "bji,bkj->bik"}}, both_turned, arithmetic_type});
  cases.push_back({"einsum", {{3, 2}, {2, 2}, {2}}, {{"subscripts", "ij,jk,k"}}, chained, arithmetic_type});
  cases.push_back({"dot", {{3}, {3}}, {}, plain, arithmetic_type});
  cases.push_back({"dot", {{3, 4}, {5, 3}}, transposes, both_turned, arithmetic_type});
  cases.push_back({"dot",
                   {{2, 3, 4}, {4, 2, 5}},
                   {},
                   [](const Arguments& in) {
                     return Tensor{{2, in[0].shape[1], 2, 5},
                                   matrix_product(in[0], {{4, 10}, in[1].values}).values};
                   },
                   arithmetic_type});

  const std::vector<Input> batch = {{5, 3, 4}, Input::indices({3, 2}, 1, 3), Input::indices({3}, 3, 5)};
  const auto loss = [](const Arguments& in) { return ctc_of(in).loss; };
  cases.push_back({"ctc_loss", batch, {}, loss, ctc_loss_type});
  cases.push_back({"ctc_loss_and_grad", batch, {}, loss, ctc_loss_type, 0, true, false});
  cases.push_back({"ctc_loss_and_grad",
                   batch,
                   {},
                   [](const Arguments& in) { return ctc_of(in).grad; },
                   floats_only,
                   1,
                   true,
                   false});
  cases.push_back({"ctc_posteriors", batch, {}, posteriors_of, floats_only, 0, true, false});
  cases.push_back({"ctc_align", batch, {}, best_scores_of, ctc_loss_type, 4, true, false});
  const auto lengths_type = [](DType dtype) {
    return is_floating(dtype) ? std::optional(DType::int64) : std::nullopt;
  };
  cases.push_back({"ctc_greedy_decode", {batch[0]}, {}, decoded_lengths_of, lengths_type, 1, true, false});
  const Input path = Input::indices({3, 6}, 0, 2);
  cases.push_back({"ctc_merge_tokens", {path, {3, 6}}, {}, token_scores_of, ctc_loss_type, 3, true, false});
  cases.push_back({"ctc_merge_words",
                   {path, Input::indices({3, 6, 2}, 0, 9), {3, 6}},
                   {{"separator", 0}},
                   word_counts_of,
                   lengths_type,
                   1,
                   true,
                   false});
  return cases;
}

}  // namespace ndrt::test
