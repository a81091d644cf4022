#pragma once

#include "tests/support/tensor.h"

namespace ndrt::test {

struct CtcAnswer {
  Tensor loss;
  Tensor grad;
};

/// The textbook CTC of Graves and others (2006): float64 logarithms, on the label with blanks between.
CtcAnswer ctc_oracle(const Tensor& logits, const std::vector<std::vector<int>>& labels,
                     const std::vector<int>& frames, int blank = 0, bool log_probs = false);

/// What trying every path of one sample finds.
struct CtcPaths {
  double probability = 0;
  Tensor posteriors;  ///< (frames, classes).
  std::vector<int> best;
  double best_probability = 0;
};

CtcPaths enumerate_paths(const Tensor& logits, int sample, int frames, const std::vector<int>& label,
                         int blank = 0);

/// Drops repeats, then blanks.
std::vector<int> collapse(std::vector<int> path, int blank = 0);

}  // namespace ndrt::test
