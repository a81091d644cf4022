#pragma once

#include "decoding/search/job.h"

namespace ndrt::detail::beam {

/// `emissions` is (T, N, C).
std::vector<Hypotheses> search_on_gpu(const Job& job, const NDArray& emissions,
                                      const std::vector<std::int64_t>& frames);
/// Each utterance is (T, C).
std::vector<Hypotheses> search_on_gpu(const Job& job, std::span<const NDArray> utterances);

}  // namespace ndrt::detail::beam
