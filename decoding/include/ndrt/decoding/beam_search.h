#pragma once

// CTC prefix beam search. docs/decoding.md gives the rules.

#include <ndrt/decoding/language_model.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace ndrt {

namespace detail::beam {
struct Decoder;
struct Stream;
}  // namespace detail::beam

struct WordScore {
  double log10_probability = 0;
  bool is_unknown = false;
};

/// Any model of words, in place of a LanguageModel. The search then runs on the calling thread.
struct WordScorer {
  /// `history` is the last `order - 1` words, oldest first. `<s>` comes before the first word, and `</s>` is scored
  /// after the last. Answers are cached, so equal arguments must give equal answers.
  std::function<WordScore(std::span<const std::string> history, const std::string& word)> score = nullptr;
  int order = 3;
};

/// What the language model's entries are.
enum class ModelUnit { word, token };

struct DecoderOptions {
  std::int64_t blank = 0;  ///< Its class. A negative one counts from the end.
  /// The token between words. By default it is " ", else "<space>", else "|".
  std::optional<std::string> separator = std::nullopt;
  std::optional<LanguageModel> language_model = std::nullopt;
  ModelUnit unit = ModelUnit::word;
  WordScorer scorer = {};
  /// If there are any, all other words count as unknown. They give a `scorer` its look-ahead.
  std::vector<std::string> known_words = {};
};

struct SearchOptions {
  std::int64_t beam_width = 100;
  double beam_margin = 10;  ///< A hypothesis that is further below the best is dropped.
  double token_floor = -5;  ///< A class of a lower log-probability is left out, unless it is its frame's best.
  /// Drops a hypothesis that differs from a better one only in words that the model has forgotten. The beam then
  /// holds more that can still win, and fewer runners-up.
  bool prune_history = false;
  std::int64_t n_best = 1;

  double alpha = 0.5;                         ///< The weight of the language model.
  std::optional<double> beta = std::nullopt;  ///< The bonus for a word: by default 1.5 with a model, else 0.
  double unknown_penalty = -10;               ///< Added to the base-10 logarithm of an unknown word.
  bool sentence_marks = true;                 ///< Whether the model sees `<s>` and `</s>`.
  std::vector<std::string> hotwords = {};     ///< Words or phrases.
  double hotword_weight = 10;                 ///< The bonus for each whole match.

  bool word_times = true;  ///< Whether to fill in Hypothesis::words.
  /// A frame of values from 0 to 1 that sum to 1 is taken as probabilities.
  bool detect_probabilities = false;
  /// What was said before, which the model sees and does not score. For a model of tokens, these are tokens.
  std::vector<std::string> previous_words = {};
};

struct TimedWord {
  std::string text;
  std::int64_t start = 0;  ///< Its first frame.
  std::int64_t end = 0;    ///< The frame after its last.
  double confidence = 0;   ///< The mean probability of its tokens, over the frames that emit them.
};

/// score = ctc_score + alpha (lm_score + unknown_score) + beta word_count + hotword_score, in natural logarithms.
struct Hypothesis {
  std::string text;
  std::vector<std::int32_t> labels;
  std::vector<TimedWord> words;
  double score = 0;
  double ctc_score = 0;
  double lm_score = 0;
  double unknown_score = 0;
  double hotword_score = 0;
  std::int64_t word_count = 0;  ///< With a model of tokens, the tokens that it scored.
};

/// Best first, and never empty. NaN or +inf in a sample leaves one hypothesis, without text and with a score of
/// NaN.
using Hypotheses = std::vector<Hypothesis>;

/// One utterance whose frames come in chunks. It is searched on the CPU. One thread may use it at a time.
class NDRT_API DecodingStream {
 public:
  DecodingStream(DecodingStream&&) noexcept;
  DecodingStream& operator=(DecodingStream&&) noexcept;
  ~DecodingStream();

  /// `emissions` is (T, C), on any context.
  void feed(const NDArray& emissions);
  /// What `decode` gives for the frames so far. More may follow.
  Hypotheses hypotheses();

 private:
  friend class BeamSearch;

  explicit DecodingStream(std::unique_ptr<detail::beam::Stream> impl);

  std::unique_ptr<detail::beam::Stream> impl_;
};

/// A shared handle to a vocabulary and its model, which any thread may use. Emissions are logits or
/// log-probabilities, of any floating type and strides, and are searched on their own device.
class NDRT_API BeamSearch {
 public:
  /// `tokens` has the text of each class. Word pieces are marked as in SentencePiece or as in WordPiece.
  explicit BeamSearch(const std::vector<std::string>& tokens, const DecoderOptions& options = {});

  /// One utterance, (T, C).
  Hypotheses decode(const NDArray& emissions, const SearchOptions& options = {}) const;
  /// (T, N, C), with `lengths` of shape (N,). If that is undefined, every sample has T frames.
  std::vector<Hypotheses> decode_batch(const NDArray& emissions, const NDArray& lengths = {},
                                       const SearchOptions& options = {}) const;
  /// Utterances of shape (T, C), each with its own T, on one context.
  std::vector<Hypotheses> decode_each(std::span<const NDArray> utterances, const SearchOptions& options = {}) const;

  DecodingStream stream(const SearchOptions& options = {}) const;

 private:
  std::shared_ptr<const detail::beam::Decoder> decoder_;
};

}  // namespace ndrt
