#include "tests/ops/ctc_oracle.h"

#include <algorithm>
#include <limits>

namespace ndrt::test {
namespace {

using Table = std::vector<std::vector<double>>;

constexpr double kNever = -std::numeric_limits<double>::infinity();

double log_add(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == kNever ? a : a + std::log1p(std::exp(b - a));
}

Table log_softmax(const Tensor& logits, int sample, int frames, bool log_probs = false) {
  Table table;
  for (int frame = 0; frame < frames; ++frame) {
    const auto first = logits.values.begin() + static_cast<std::ptrdiff_t>(logits.offset({frame, sample, 0}));
    std::vector<double>& row = table.emplace_back(first, first + logits.shape[2]);
    const double total = std::accumulate(row.begin(), row.end(), kNever, log_add);
    for (double& value : row) value -= log_probs ? 0 : total;
  }
  return table;
}

/// Entry (t, s): the probability of frames 0 to t over all paths that are in state s at t.
Table walk(const Table& emissions, const std::vector<int>& states) {
  Table alpha(emissions.size(), std::vector<double>(states.size()));
  for (std::size_t t = 0; t < emissions.size(); ++t) {
    for (std::size_t s = 0; s < states.size(); ++s) {
      double arriving = s < 2 ? 0 : kNever;
      if (t > 0) {
        arriving = alpha[t - 1][s];
        if (s >= 1) arriving = log_add(arriving, alpha[t - 1][s - 1]);
        if (s >= 2 && states[s] != states[s - 2]) arriving = log_add(arriving, alpha[t - 1][s - 2]);
      }
      alpha[t][s] = arriving + emissions[t][states[s]];
    }
  }
  return alpha;
}

}  // namespace

CtcAnswer ctc_oracle(const Tensor& logits, const std::vector<std::vector<int>>& labels,
                     const std::vector<int>& frames, int blank, bool log_probs) {
  CtcAnswer answer{{{logits.shape[1]}, {}}, {logits.shape, std::vector<double>(logits.values.size())}};
  for (int sample = 0; sample < logits.shape[1]; ++sample) {
    if (frames[sample] == 0) {
      answer.loss.values.push_back(labels[sample].empty() ? 0 : -kNever);
      continue;
    }
    std::vector<int> states = {blank};
    for (const int label : labels[sample]) states.insert(states.end(), {label, blank});
    const Table emissions = log_softmax(logits, sample, frames[sample], log_probs);
    const Table alpha = walk(emissions, states);
    const Table beta = walk({emissions.rbegin(), emissions.rend()}, {states.rbegin(), states.rend()});
    const std::size_t last = states.size() - 1;
    const double total = log_add(alpha.back()[last], last > 0 ? alpha.back()[last - 1] : kNever);
    answer.loss.values.push_back(-total);
    for (int t = 0; total != kNever && t < frames[sample]; ++t) {
      double* grad = &answer.grad[{t, sample, 0}];
      std::ranges::transform(emissions[t], grad, [&](double value) { return log_probs ? 0 : std::exp(value); });
      for (std::size_t s = 0; s <= last; ++s) {
        const double emitted = emissions[t][states[s]];
        if (emitted != kNever)
          grad[states[s]] -= std::exp(alpha[t][s] + beta[frames[sample] - 1 - t][last - s] - emitted - total);
      }
    }
  }
  return answer;
}

std::vector<int> collapse(std::vector<int> path, int blank) {
  path.erase(std::unique(path.begin(), path.end()), path.end());
  std::erase(path, blank);
  return path;
}

CtcPaths enumerate_paths(const Tensor& logits, int sample, int frames, const std::vector<int>& label, int blank) {
  const Table emissions = log_softmax(logits, sample, frames);
  CtcPaths found{.posteriors = Tensor::generate({frames, logits.shape[2]}, [](const Shape&) { return 0.0; })};
  Shape choices;
  choices.resize(frames, logits.shape[2]);
  for_each_position(choices, [&](const Shape& chosen) {
    const std::vector<int> path(chosen.begin(), chosen.end());
    if (collapse(path, blank) != label) return;
    double probability = 1;
    for (int t = 0; t < frames; ++t) probability *= std::exp(emissions[t][path[t]]);
    for (int t = 0; t < frames; ++t) found.posteriors[{t, path[t]}] += probability;
    found.probability += probability;
    if (probability > found.best_probability)
      std::tie(found.best, found.best_probability) = std::pair(path, probability);
  });
  for (double& posterior : found.posteriors.values) posterior /= found.probability > 0 ? found.probability : 1;
  return found;
}

}  // namespace ndrt::test
