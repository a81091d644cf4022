#pragma once

// What joins a vocabulary to a model. Each of these throws if the tokens can spell almost none of its words.

#include "decoding/search/vocabulary.h"

namespace ndrt::detail::beam {

/// The table of a Lexicon, for a model of words. It is empty if no words are known.
std::vector<LexiconEntry> build_lexicon(const Vocabulary& vocabulary, const DecoderOptions& options);

/// Sets each Token::word, for a model of tokens.
void find_tokens_in(const LanguageModel& model, const std::vector<std::string>& names, Vocabulary& vocabulary);

/// For a model that is taken as one of words: warns if the tokens can spell them, but the search will meet hardly
/// any. That is no error, since a text may really be one word.
void warn_of_wrong_unit(const std::vector<std::string>& names, const Vocabulary& vocabulary,
                        const DecoderOptions& options);

}  // namespace ndrt::detail::beam
