#pragma once

#include "decoding/search/vocabulary.h"

namespace ndrt::detail::beam {

/// The table of a HotwordAutomaton, or an empty one if there are no hotwords. If the vocabulary has words, only
/// whole words match. Throws if the tokens can spell none of them.
std::vector<std::int32_t> build_hotwords(const std::vector<std::string>& hotwords, const Vocabulary& vocabulary);

}  // namespace ndrt::detail::beam
