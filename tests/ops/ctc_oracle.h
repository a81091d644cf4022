#pragma once

#include "tests/support/tensor.h"

namespace ndrt::test {

struct CtcAnswer {
  Tensor loss;
  Tensor grad;
};

/// The textbook CTC of Graves and others (2006): float64 logarithms, on the label with blanks between.
CtcAnswer ctc_oracle(const Tensor& logits, const std::vector<std::vector<int>>& labels,
                     const std::vector<int>& frames, int blank = 0);

}  // namespace ndrt::test
