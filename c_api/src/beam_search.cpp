#include <ndrt/decoding/beam_search.h>

#include "c_api/src/boundary.h"
#include "c_api/src/language_model.h"
#include "ops/internal/fields.h"

using namespace ndrt;
using namespace ndrt::detail::c;

struct ndrt_decoder {
  BeamSearch search;
};

struct ndrt_decoding_stream {
  DecodingStream stream;
};

struct ndrt_decoding {
  explicit ndrt_decoding(std::vector<Hypotheses> found) : samples(std::move(found)) {
    for (const Hypotheses& sample : samples) {
      std::vector<ndrt_hypothesis>& listed = hypotheses.emplace_back();
      for (const Hypothesis& own : sample) {
        std::vector<ndrt_word>& timed = words.emplace_front();
        for (const TimedWord& word : own.words)
          timed.push_back({word.text.c_str(), word.start, word.end, word.confidence});
        listed.push_back({own.text.c_str(), own.labels.data(), own.labels.size(), timed.data(), timed.size(),
                          own.score, own.ctc_score, own.lm_score, own.unknown_score, own.hotword_score,
                          own.word_count});
      }
    }
  }

  std::vector<Hypotheses> samples;
  std::vector<std::vector<ndrt_hypothesis>> hypotheses;
  std::forward_list<std::vector<ndrt_word>> words;
};

namespace {

/// Finds a given option among those that it is shown, one after another.
class OptionReader {
 public:
  explicit OptionReader(const ndrt_attr& option)
      : name_(text_of(option.name, "a name")), value_(text_of(option.value, "a value")) {}

  /// Its text, if it has this name.
  const char* text(std::string_view name) {
    names_.push_back(name);
    is_known_ |= name == name_;
    return name == name_ ? value_ : nullptr;
  }

  template <class T>
  void read(std::string_view name, T& value) {
    if (text(name) == nullptr) return;
    try {
      detail::assign(value, detail::parse_attr(value_).value_or(value_));
    } catch (const Error& error) {
      throw BadArgument(error.kind(), fmt::format("{}: {}", name, error.what()));
    }
  }

  void check_known() const {
    if (is_known_) return;
    throw BadArgument(ErrorKind::not_found,
                      fmt::format("there is no option {:?}{}", name_, detail::suggest(name_, names_)));
  }

 private:
  std::string_view name_;
  const char* value_;
  std::vector<std::string_view> names_;
  bool is_known_ = false;
};

DecoderOptions decoder_options_of(const ndrt_attr* given, size_t count) {
  DecoderOptions options;
  for (const ndrt_attr& option : list_of(given, count, "options")) {
    OptionReader reader(option);
    reader.read("blank", options.blank);
    if (const char* separator = reader.text("separator")) options.separator = separator;
    if (const char* word = reader.text("known_word")) options.known_words.emplace_back(word);
    if (const char* text = reader.text("unit")) {
      const std::string_view unit = text;
      if (unit != "word" && unit != "token")
        throw BadArgument(ErrorKind::value, fmt::format("expected the unit word or token, got {:?}", unit));
      options.unit = unit == "word" ? ModelUnit::word : ModelUnit::token;
    }
    reader.check_known();
  }
  return options;
}

SearchOptions search_options_of(const ndrt_attr* given, size_t count) {
  SearchOptions options;
  for (const ndrt_attr& option : list_of(given, count, "options")) {
    OptionReader reader(option);
    reader.read("beam_width", options.beam_width);
    reader.read("beam_margin", options.beam_margin);
    reader.read("token_floor", options.token_floor);
    reader.read("prune_history", options.prune_history);
    reader.read("n_best", options.n_best);
    reader.read("alpha", options.alpha);
    reader.read("beta", options.beta);
    reader.read("unknown_penalty", options.unknown_penalty);
    reader.read("sentence_marks", options.sentence_marks);
    if (const char* hotword = reader.text("hotword")) options.hotwords.emplace_back(hotword);
    reader.read("hotword_weight", options.hotword_weight);
    if (const char* word = reader.text("previous_word")) options.previous_words.emplace_back(word);
    reader.read("word_times", options.word_times);
    reader.read("detect_probabilities", options.detect_probabilities);
    reader.check_known();
  }
  return options;
}

WordScorer scorer_of(const ndrt_word_scorer& scorer) {
  if (scorer.score == nullptr) refuse_null("the scorer's function");
  const auto score = [scorer](std::span<const std::string> history, const std::string& word) {
    std::vector<const char*> earlier;
    for (const std::string& own : history) earlier.push_back(own.c_str());
    double log10_probability = 0;
    int is_unknown = 0;
    const int code =
        scorer.score(scorer.user, earlier.data(), earlier.size(), word.c_str(), &log10_probability, &is_unknown);
    if (code != 0) throw BadArgument(ErrorKind::state, fmt::format("the scorer returned {} for {:?}", code, word));
    return WordScore{log10_probability, is_unknown != 0};
  };
  return {score, scorer.order};
}

}  // namespace

ndrt_status ndrt_decoder_create(const char* const* tokens, size_t num_tokens, const ndrt_language_model* model,
                                const ndrt_word_scorer* scorer, const ndrt_attr* options, size_t num_options,
                                ndrt_decoder** decoder) {
  return give(__func__, decoder, [&] {
    std::vector<std::string> texts;
    for (const char* token : list_of(tokens, num_tokens, "tokens")) texts.emplace_back(text_of(token, "a token"));
    DecoderOptions chosen = decoder_options_of(options, num_options);
    if (model != nullptr) chosen.language_model = model->model;
    if (scorer != nullptr) chosen.scorer = scorer_of(*scorer);
    return new ndrt_decoder{BeamSearch(texts, chosen)};
  });
}

ndrt_status ndrt_decoder_decode(const ndrt_decoder* decoder, const ndrt_array* emissions, const ndrt_array* lengths,
                                const ndrt_attr* options, size_t num_options, ndrt_decoding** decoding) {
  return give(__func__, decoding, [&] {
    const BeamSearch& search = present(decoder, "decoder").search;
    const NDArray& data = array_of(emissions, "emissions");
    const SearchOptions chosen = search_options_of(options, num_options);
    if (data.ndim() == 2 && lengths == nullptr) return new ndrt_decoding(search.decode_each({&data, 1}, chosen));
    return new ndrt_decoding(search.decode_batch(data, lengths == nullptr ? NDArray() : lengths->array, chosen));
  });
}

void ndrt_decoder_free(ndrt_decoder* decoder) { delete decoder; }

ndrt_status ndrt_decoding_hypotheses(const ndrt_decoding* decoding, size_t sample,
                                     const ndrt_hypothesis** hypotheses, size_t* count) {
  return guarded(__func__, [&] {
    const auto& samples = present(decoding, "decoding").hypotheses;
    if (sample >= samples.size())
      throw BadArgument(ErrorKind::index, fmt::format("there is no sample {} among {}", sample, samples.size()));
    present(hypotheses, "hypotheses") = samples[sample].data();
    present(count, "count") = samples[sample].size();
  });
}

void ndrt_decoding_free(ndrt_decoding* decoding) { delete decoding; }

ndrt_status ndrt_decoding_stream_create(const ndrt_decoder* decoder, const ndrt_attr* options, size_t num_options,
                                        ndrt_decoding_stream** stream) {
  return give(__func__, stream, [&] {
    return new ndrt_decoding_stream{
        present(decoder, "decoder").search.stream(search_options_of(options, num_options))};
  });
}

ndrt_status ndrt_decoding_stream_feed(ndrt_decoding_stream* stream, const ndrt_array* emissions) {
  return on_streams(__func__, [&] { present(stream, "stream").stream.feed(array_of(emissions, "emissions")); });
}

ndrt_status ndrt_decoding_stream_result(ndrt_decoding_stream* stream, ndrt_decoding** decoding) {
  return give(__func__, decoding, [&] {
    return new ndrt_decoding(std::vector<Hypotheses>{present(stream, "stream").stream.hypotheses()});
  });
}

void ndrt_decoding_stream_free(ndrt_decoding_stream* stream) { delete stream; }
