#pragma once

// What a hypothesis scores for its text, on either device.

#include "decoding/language_model/ngram_view.h"
#include "decoding/search/tables.h"

namespace ndrt::detail::beam {

inline constexpr double kLn10 = 2.302585092994045684;
/// Stands for the logarithm of 0 in a model, so that some hypothesis always survives.
inline constexpr float kLeastLog10 = -1e6F;

/// An NgramState or, for a callback, a hash of the words that it remembers.
using History = std::uint64_t;

/// All that a label sequence's later scores depend on, and the parts of its score so far.
struct Text {
  History history;
  Spelling spelling;  ///< Of the unfinished word, as are `letters`, `word` and `best_unigram`.
  double log10_probability;
  std::int32_t letters;
  std::int32_t word;
  float best_unigram;
  std::int32_t hotword_state;
  std::int32_t words;
  std::int32_t unknown_words;
  std::int32_t hotwords;
};

struct ModelAnswer {
  float log10_probability;
  bool is_unknown;
  History next;
};

/// The n-gram model, as the Model that Scorer's functions take. The other one is a user's callback.
struct NgramModel {
  /// `last_label` is the word's last token, if the hypothesis does not have it yet.
  NDRT_INLINE ModelAnswer score_word(const Text& text, std::int32_t word, int /*last_label*/) const {
    const NgramScore found =
        view.score(static_cast<NgramState>(text.history), word < 0 ? view.unknown_word : word & ~kUnlisted);
    return {found.log10_probability, false, found.next};
  }
  NDRT_INLINE float score_end(const Text& text) const {
    return view.score(static_cast<NgramState>(text.history), view.end_word).log10_probability;
  }

  NgramView view;
};

struct Scorer {
  NDRT_INLINE Text start() const {
    const std::int32_t state = hotwords.table == nullptr ? 0 : hotwords.next(HotwordAutomaton::kRoot, ' ');
    return {.history = first_history, .word = kNoWord, .hotword_state = state};
  }

  template <class Model>
  NDRT_INLINE void append(Text& text, int label, Model& model) const {
    const Token token = tokens[label];
    if (token.starts_word) end_word(text, -1, model);
    if (counts_tokens && token.word != kNoWord) count(text, token.word, -1, model);
    if (token.letters == 0) return;
    text.letters += token.letters;
    text.spelling = text.spelling * token.scale + token.own;
    if (lexicon.entries != nullptr && text.word != kNoPrefix) {
      const LexiconEntry entry = lexicon.entries[lexicon.place_of(text.spelling)];
      text.word = entry.word;
      text.best_unigram = entry.best_unigram;
    }
    if (hotwords.table != nullptr) {
      for (int i = 0; i < token.bytes; ++i) match(text, bytes[token.first_byte + i]);
    }
    if (token.ends_word) end_word(text, label, model);
  }

  template <class Model>
  NDRT_INLINE void finish(Text& text, Model& model) const {
    end_word(text, -1, model);
    if (has_model && scores_end) text.log10_probability += larger(model.score_end(text), kLeastLog10);
  }

  /// The score of the finished words.
  NDRT_INLINE double settled(const Text& text) const {
    return model_weight * (text.log10_probability + unknown_penalty * text.unknown_words) + beta * text.words +
           hotword_weight * text.hotwords;
  }

  /// A guess at what the unfinished word will score, which only pruning sees.
  NDRT_INLINE float look_ahead(const Text& text) const {
    const float progress = hotwords.table == nullptr ? 0 : hotwords.progress(text.hotword_state);
    const float credit = progress * hotword_credit;
    if (text.letters == 0 || !has_model || counts_tokens) return credit;
    // An unknown word costs the same at any length, so without this a hard passage would become one long word.
    const float lengths = larger(static_cast<float>(text.letters) * (1.0F / kUsualLetters), 1.0F);
    if (lexicon.entries == nullptr) return credit > 0 ? credit : blind_guess * static_cast<float>(text.letters);
    if (text.best_unigram > kNoUnigram) return credit + unigram_weight * text.best_unigram;
    return credit > 0 ? credit : unknown_guess * lengths;
  }

  static constexpr int kUsualLetters = 6;

  const Token* tokens;
  const char* bytes;
  Lexicon lexicon;
  HotwordAutomaton hotwords;
  History first_history;
  double model_weight;  ///< Of a base-10 logarithm.
  double unknown_penalty;
  double beta;
  double hotword_weight;
  float hotword_credit;
  float unigram_weight;
  float unknown_guess;
  float blind_guess;  ///< For each letter, if no words are known.
  bool has_model;
  bool counts_tokens;
  bool scores_end;

 private:
  NDRT_INLINE void match(Text& text, char byte) const {
    text.hotword_state = hotwords.next(text.hotword_state, byte);
    text.hotwords += hotwords.matches(text.hotword_state);
  }

  template <class Model>
  NDRT_INLINE void count(Text& text, std::int32_t word, int last_label, Model& model) const {
    ++text.words;
    if (!has_model) return;
    const ModelAnswer answer = model.score_word(text, word, last_label);
    const bool is_listed = (lexicon.entries == nullptr && !counts_tokens) || (word >= 0 && word < kUnlisted);
    text.history = answer.next;
    text.log10_probability += larger(answer.log10_probability, kLeastLog10);
    text.unknown_words += answer.is_unknown || !is_listed ? 1 : 0;
  }

  template <class Model>
  NDRT_INLINE void end_word(Text& text, int last_label, Model& model) const {
    if (text.letters == 0) return;
    if (!counts_tokens) count(text, text.word, last_label, model);
    if (hotwords.table != nullptr) match(text, ' ');
    text.spelling = 0;
    text.letters = 0;
    text.word = kNoWord;
  }
};

}  // namespace ndrt::detail::beam
