// Beam search, on ndrt's arrays. ndrt/decoding/ adds other arrays, keyword options and pyctcdecode's interface.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <ndrt/decoding/beam_search.h>

#include "python_bindings/src/convert.h"

namespace ndrt::python {
namespace {

/// `callable` gives a base-10 logarithm, and whether the word is unknown.
WordScorer scorer_of(nb::handle callable, int order) {
  if (callable.is_none()) return {};
  const auto score = [kept = share(callable)](std::span<const std::string> history, const std::string& word) {
    return with_gil([&] {
      const nb::object answer = nb::handle(kept.get())(std::vector(history.begin(), history.end()), word);
      const auto [log10_probability, is_unknown] = nb::cast<std::pair<double, bool>>(answer);
      return WordScore{log10_probability, is_unknown};
    });
  };
  return {score, order};
}

void make_search(BeamSearch* search, const std::vector<std::string>& tokens, std::int64_t blank,
                 std::optional<std::string> separator, std::optional<LanguageModel> model, bool counts_tokens,
                 nb::handle scorer, int order, std::vector<std::string> known_words) {
  const DecoderOptions options{blank,
                               std::move(separator),
                               std::move(model),
                               counts_tokens ? ModelUnit::token : ModelUnit::word,
                               scorer_of(scorer, order),
                               std::move(known_words)};
  without_gil([&] { return std::construct_at(search, tokens, options); });
}

std::vector<Hypotheses> decode_batch(const BeamSearch& search, const NDArray& emissions, nb::handle lengths,
                                     const SearchOptions& options) {
  const NDArray frames = lengths.is_none() ? NDArray() : expect_array(lengths, "lengths");
  return without_gil([&] { return search.decode_batch(emissions, frames, options); });
}

std::vector<Hypotheses> decode_each(const BeamSearch& search, const nb::list& given, const SearchOptions& options) {
  const std::vector<NDArray> utterances = to_arrays(given, "each utterance");
  return without_gil([&] { return search.decode_each(utterances, options); });
}

/// Pickles a struct as the tuple of `members`. Stored pickles hold them in this order.
template <class Struct, class... Members>
void bind_pickling(nb::class_<Struct> bound, Members Struct::*... members) {
  bound.def("__getstate__", [=](const Struct& own) { return std::tuple(own.*members...); });
  bound.def("__setstate__", [=](Struct& own, std::tuple<Members...> state) {
    std::construct_at(&own);
    std::tie(own.*members...) = std::move(state);
  });
}

void bind_results(nb::module_& module) {
  nb::class_<TimedWord> word_class(module, "TimedWord", nb::is_final());
  bind_pickling(word_class, &TimedWord::text, &TimedWord::start, &TimedWord::end, &TimedWord::confidence);
  word_class.def_ro("text", &TimedWord::text)
      .def_ro("start", &TimedWord::start, "Its first frame.")
      .def_ro("end", &TimedWord::end, "The frame after its last.")
      .def_ro("confidence", &TimedWord::confidence, "The mean probability of its tokens.")
      .def("__repr__", [](const TimedWord& word) {
        return nb::str("<TimedWord {!r}, frames {} to {}, confidence {:.3f}>")
            .format(word.text, word.start, word.end, word.confidence);
      });
  nb::class_<Hypothesis> hypothesis_class(
      module, "Hypothesis", nb::is_final(),
      "score = ctc_score + alpha (lm_score + unknown_score) + beta word_count + hotword_score.");
  bind_pickling(hypothesis_class, &Hypothesis::text, &Hypothesis::labels, &Hypothesis::words, &Hypothesis::score,
                &Hypothesis::ctc_score, &Hypothesis::lm_score, &Hypothesis::unknown_score,
                &Hypothesis::hotword_score, &Hypothesis::word_count);
  hypothesis_class.def_ro("text", &Hypothesis::text)
      .def_ro("labels", &Hypothesis::labels)
      .def_ro("words", &Hypothesis::words, nb::rv_policy::copy)
      .def_ro("score", &Hypothesis::score)
      .def_ro("ctc_score", &Hypothesis::ctc_score)
      .def_ro("lm_score", &Hypothesis::lm_score)
      .def_ro("unknown_score", &Hypothesis::unknown_score)
      .def_ro("hotword_score", &Hypothesis::hotword_score)
      .def_ro("word_count", &Hypothesis::word_count)
      .def("__repr__", [](const Hypothesis& hypothesis) {
        return nb::str("<Hypothesis {!r}, score {:.3f}>").format(hypothesis.text, hypothesis.score);
      });
}

}  // namespace

void bind_beam_search(nb::module_& module) {
  bind_results(module);
  nb::class_<SearchOptions>(module, "SearchOptions", nb::is_final())
      .def(nb::init<>())
      .def_rw("beam_width", &SearchOptions::beam_width)
      .def_rw("beam_margin", &SearchOptions::beam_margin)
      .def_rw("token_floor", &SearchOptions::token_floor)
      .def_rw("prune_history", &SearchOptions::prune_history)
      .def_rw("n_best", &SearchOptions::n_best)
      .def_rw("alpha", &SearchOptions::alpha)
      .def_rw("beta", &SearchOptions::beta, nb::arg().none())
      .def_rw("unknown_penalty", &SearchOptions::unknown_penalty)
      .def_rw("sentence_marks", &SearchOptions::sentence_marks)
      .def_rw("previous_words", &SearchOptions::previous_words)
      .def_rw("hotwords", &SearchOptions::hotwords)
      .def_rw("hotword_weight", &SearchOptions::hotword_weight)
      .def_rw("word_times", &SearchOptions::word_times)
      .def_rw("detect_probabilities", &SearchOptions::detect_probabilities);
  nb::class_<DecodingStream>(module, "DecodingStream", nb::is_final())
      .def("feed", &DecodingStream::feed, ReleasesGil())
      .def("hypotheses", &DecodingStream::hypotheses, ReleasesGil());
  nb::class_<BeamSearch>(module, "BeamSearch", nb::is_final())
      .def("__init__", make_search, "tokens"_a, "blank"_a, "separator"_a.none(), "model"_a.none(),
           "counts_tokens"_a, "scorer"_a.none(), "order"_a, "known_words"_a)
      .def("decode_batch", decode_batch, "emissions"_a, "lengths"_a.none(), "options"_a)
      .def("decode_each", decode_each)
      .def("stream", &BeamSearch::stream);
}

}  // namespace ndrt::python
