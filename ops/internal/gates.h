#pragma once

#include <ndrt/ops/rnn.h>

namespace ndrt::detail::rnn {

int gate_count(RNNMode mode);

}  // namespace ndrt::detail::rnn
