#pragma once

#include <map>
#include <mutex>

#include "decoding/search/frame.h"
#include "decoding/search/prefix.h"
#include "decoding/search/vocabulary.h"

namespace ndrt::detail::beam {

/// What a BeamSearch holds.
struct Decoder {
  Decoder(const std::vector<std::string>& tokens, const DecoderOptions& options);

  Vocabulary vocabulary;
  std::optional<LanguageModel> model;
  WordScorer callback;
  bool counts_tokens;
  std::vector<LexiconEntry> lexicon;

  /// The tokens, their bytes and the lexicon, on each GPU that has been used.
  mutable std::map<int, std::vector<NDArray>> uploads;
  mutable std::mutex uploads_mutex;
};

/// A decoder with one call's options, which have been checked. Its pointers are the host's.
struct Job {
  Job(std::shared_ptr<const Decoder> shared, const SearchOptions& options);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// Without its words' times.
  Hypothesis hypothesis_of(const Prefix& finished, std::vector<std::int32_t> labels) const;

  std::shared_ptr<const Decoder> decoder;
  std::vector<std::string> previous_words;
  std::vector<std::int32_t> hotwords;
  Scorer scorer;
  NgramModel ngrams;
  FrameRule frame_rule;
  Pruning pruning;
  std::int32_t n_best;
  bool word_times;
};

/// What a sample gets that has no hypothesis.
Hypotheses hypotheses_of(Health health);

}  // namespace ndrt::detail::beam
