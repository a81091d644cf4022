#include <ndrt/decoding/language_model.h>

#include <sstream>

#include "python_bindings/src/convert.h"

namespace ndrt::python {
namespace {

nb::typed<nb::list, nb::str> words_of(const LanguageModel& model) {
  nb::list words;
  for (std::int32_t i = 0; i < model.num_words(); ++i) words.append(to_str(model.word(i)));
  return words;
}

nb::bytes state_of(const LanguageModel& model) {
  std::ostringstream stream;
  without_gil([&] { model.save(stream); });
  return nb::bytes(stream.view().data(), stream.view().size());
}

void restore(LanguageModel& model, const nb::bytes& state) {
  const std::span bytes = std::as_bytes(std::span(state.c_str(), state.size()));
  std::construct_at(&model, without_gil([&] { return LanguageModel::load(bytes); }));
}

}  // namespace

void bind_language_model(nb::module_& module) {
  nb::class_<LanguageModel>(
      module, "LanguageModel", nb::is_final(),
      "An n-gram model with back-off. It never changes, so threads and decoders may share one.")
      .def_static("load", nb::overload_cast<const std::filesystem::path&>(&LanguageModel::load), "path"_a,
                  ReleasesGil(), "From an ARPA file, plain or gzipped, or from what `save` wrote.")
      .def("save", nb::overload_cast<const std::filesystem::path&>(&LanguageModel::save, nb::const_), "path"_a,
           ReleasesGil(), "As safetensors, which load much sooner.")
      .def_prop_ro("order", &LanguageModel::order, "The number of words in the longest n-grams.")
      .def("words", words_of, "A new list of all words, with `<unk>`, `<s>` and `</s>` among them.")
      .def(
          "score",
          [](const LanguageModel& model, const nb::str& sentence, bool bos, bool eos) {
            return model.score(to_text(sentence), bos, eos);
          },
          "sentence"_a, "bos"_a = true, "eos"_a = true,
          "The base-10 logarithm of the probability of some words with spaces between them, as KenLM gives it. "
          "`bos` puts `<s>` before them, and `eos` scores `</s>` after them.")
      .def(
          "__contains__",
          [](const LanguageModel& model, const nb::str& word) { return model.find(to_text(word)).has_value(); },
          "word"_a)
      .def("__getstate__", state_of)
      .def("__setstate__", restore)
      .def("__copy__", [](const LanguageModel& model) { return model; })
      .def("__deepcopy__", [](const LanguageModel& model, const nb::dict&) { return model; })
      .def("__repr__", [](const LanguageModel& model) {
        return "<LanguageModel of order " + std::to_string(model.order()) + " with " +
               std::to_string(model.num_words()) + " words>";
      });
}

}  // namespace ndrt::python
