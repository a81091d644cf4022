#include "decoding/search/job.h"

#include <algorithm>

#include "decoding/search/hotwords.h"
#include "decoding/search/lexicon.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail::beam {
namespace {

constexpr std::int64_t kMostWidth = 1 << 28;
constexpr double kMostWeight = 1e9;
// The look-ahead is hopeful: a word in its context is likelier than its unigram, and hypotheses that will pay the
// penalty should outlast the margin if they sound much better.
constexpr double kUnigramShare = 0.5;
constexpr double kPenaltyShare = 0.3;
constexpr double kUnknownLog10 = -4;
constexpr double kLog10PerLetter = -0.7;

std::int32_t checked_count(const char* name, std::int64_t count) {
  if (count < 1) fail(ErrorKind::value, "BeamSearch: {} must be 1 or more, got {}", name, count);
  return static_cast<std::int32_t>(std::min(count, kMostWidth));
}

double checked_weight(const char* name, double weight) {
  if (!(std::abs(weight) <= kMostWeight))
    fail(ErrorKind::value, "BeamSearch: {} must be from -1e9 to 1e9, got {}", name, weight);
  return weight;
}

/// The model's entries for what was said before: the words of each phrase, or tokens, of which the separator may
/// have another name in the model, or none.
std::vector<std::string> entries_of(const std::vector<std::string>& said, const Decoder& decoder) {
  const Vocabulary& vocabulary = decoder.vocabulary;
  std::vector<std::string> entries;
  for (const std::string& text : said) {
    if (!decoder.counts_tokens) {
      for (const std::string_view word : split_words(text)) entries.emplace_back(word);
    } else if (!vocabulary.separator_class || (text != vocabulary.separator && text != " ")) {
      entries.push_back(text);
    } else if (const std::int32_t word = vocabulary.tokens[*vocabulary.separator_class].word;
               word >= 0 && decoder.model) {
      entries.emplace_back(decoder.model->word(word));
    }
  }
  return entries;
}

NgramState first_state(const LanguageModel& model, const NgramView& view, bool sentence_marks,
                       const std::vector<std::string>& previous_words) {
  NgramState state = sentence_marks ? view.sentence_start : view.no_history;
  for (const std::string& word : previous_words)
    state = view.score(state, model.find(word).value_or(view.unknown_word)).next;
  return state;
}

}  // namespace

Decoder::Decoder(const std::vector<std::string>& tokens, const DecoderOptions& options)
    : vocabulary(tokens, options),
      model(options.language_model),
      callback(options.scorer),
      counts_tokens(options.unit == ModelUnit::token) {
  if (model && callback.score) fail(ErrorKind::value, "BeamSearch: give a language model or a scorer, not both");
  if (callback.score && callback.order < 1)
    fail(ErrorKind::value, "BeamSearch: a scorer's order must be 1 or more, got {}", callback.order);
  if (!options.known_words.empty() && (counts_tokens || !(model || callback.score)))
    fail(ErrorKind::value, "BeamSearch: known_words needs a model of words, or a scorer");
  if (!counts_tokens) {
    lexicon = build_lexicon(vocabulary, options);
    warn_of_wrong_unit(tokens, vocabulary, options);
  } else if (model) {
    find_tokens_in(*model, tokens, vocabulary);
  } else {
    fail(ErrorKind::value, "BeamSearch: the unit \"token\" needs an n-gram model");
  }
}

Job::Job(std::shared_ptr<const Decoder> shared, const SearchOptions& options)
    : decoder(std::move(shared)),
      previous_words(entries_of(options.previous_words, *decoder)),
      hotwords(build_hotwords(options.hotwords, decoder->vocabulary)),
      scorer(),
      ngrams{decoder->model ? ngram_view(*decoder->model, cpu()) : NgramView{}},
      frame_rule{static_cast<std::int32_t>(decoder->vocabulary.tokens.size()), decoder->vocabulary.blank,
                 static_cast<float>(std::clamp<double>(options.token_floor, kMasked, 0)),
                 options.detect_probabilities},
      pruning{checked_count("beam_width", options.beam_width), static_cast<float>(options.beam_margin),
              options.prune_history},
      n_best(std::min(checked_count("n_best", options.n_best), pruning.width)),
      word_times(options.word_times) {
  if (!(options.beam_margin >= 0))
    fail(ErrorKind::value, "BeamSearch: beam_margin must be 0 or more, got {}", options.beam_margin);
  if (!(options.token_floor <= 0))
    fail(ErrorKind::value, "BeamSearch: token_floor is a logarithm, so at most 0, got {}", options.token_floor);
  scorer.tokens = decoder->vocabulary.tokens.data();
  scorer.bytes = decoder->vocabulary.bytes.data();
  if (!decoder->lexicon.empty()) scorer.lexicon = {decoder->lexicon.data(), decoder->lexicon.size() - 1};
  if (!hotwords.empty()) scorer.hotwords = {hotwords.data()};
  scorer.has_model = decoder->model || decoder->callback.score;
  scorer.counts_tokens = decoder->counts_tokens;
  scorer.scores_end = options.sentence_marks;
  scorer.first_history =
      decoder->model ? first_state(*decoder->model, ngrams.view, options.sentence_marks, previous_words) : 0;
  scorer.model_weight = checked_weight("alpha", options.alpha) * kLn10;
  scorer.unknown_penalty = checked_weight("unknown_penalty", options.unknown_penalty);
  scorer.beta = checked_weight("beta", options.beta.value_or(scorer.has_model ? 1.5 : 0));
  scorer.hotword_weight = checked_weight("hotword_weight", options.hotword_weight);
  scorer.hotword_credit = static_cast<float>(std::max(scorer.hotword_weight, 0.0));
  scorer.unigram_weight = static_cast<float>(kUnigramShare * scorer.model_weight);
  scorer.unknown_guess =
      static_cast<float>(scorer.model_weight * (kUnknownLog10 + kPenaltyShare * scorer.unknown_penalty));
  scorer.blind_guess = static_cast<float>(kLog10PerLetter * scorer.model_weight);
}

Hypothesis Job::hypothesis_of(const Prefix& finished, std::vector<std::int32_t> labels) const {
  const Text& text = finished.text;
  return {.text = decoder->vocabulary.text_of(labels),
          .labels = std::move(labels),
          .score = finished.total + finished.bonus,
          .ctc_score = finished.total,
          .lm_score = kLn10 * text.log10_probability,
          .unknown_score = text.unknown_words == 0 ? 0 : kLn10 * scorer.unknown_penalty * text.unknown_words,
          .hotword_score = scorer.hotword_weight * text.hotwords,
          .word_count = text.words};
}

Hypotheses hypotheses_of(Health health) {
  const double score = health == Health::impossible ? kNever : math::kNaN<double>;
  return {{.score = score, .ctc_score = score}};
}

}  // namespace ndrt::detail::beam
