#include "decoding/search/lexicon.h"

#include <algorithm>
#include <bit>

#include "decoding/search/scorer.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail::beam {
namespace {

bool is_mark(std::string_view word) {
  return word == "<s>" || word == "</s>" || word == "<unk>" || word == "<UNK>";
}

std::vector<std::string_view> words_of(const LanguageModel& model) {
  std::vector<std::string_view> words;
  for (std::int32_t index = 0; index < model.num_words(); ++index) {
    if (!is_mark(model.word(index))) words.push_back(model.word(index));
  }
  return words;
}

std::string in_case(std::string_view word, bool is_upper) {
  std::string changed(word);
  const char from = is_upper ? 'a' : 'A';
  for (char& letter : changed) {
    if (letter >= from && letter < from + 26) letter ^= 'a' ^ 'A';
  }
  return changed;
}

/// With so few of the model's words, the search would score nearly everything as unknown, and say nothing.
void check_coverage(const std::vector<std::string_view>& words, const Vocabulary& vocabulary, const char* advice,
                    const std::function<bool(std::string_view)>& can_spell) {
  const std::int64_t spelt = std::ranges::count_if(words, can_spell);
  if (spelt * 10 >= std::ssize(words)) return;
  for (const bool is_upper : {true, false}) {
    const auto is_spelt_in_case = [&](std::string_view word) { return can_spell(in_case(word, is_upper)); };
    const std::int64_t in_other_case = std::ranges::count_if(words, is_spelt_in_case);
    if (in_other_case <= 10 * spelt || in_other_case * 100 < std::ssize(words)) continue;
    fail(ErrorKind::value,
         "BeamSearch: the tokens can spell only {} of the language model's {} words, since the tokens are in {} "
         "case "
         "and the words in {} case. Change the case of the tokens",
         spelt, words.size(), is_upper ? "upper" : "lower", is_upper ? "lower" : "upper");
  }
  if (spelt * 100 >= std::ssize(words)) return;
  fail(ErrorKind::value,
       "BeamSearch: the tokens, such as {}, can spell only {} of the language model's {} words, such as {:?}. {}",
       vocabulary.examples(), spelt, words.size(), words[words.size() / 2], advice);
}

class LexiconBuilder {
 public:
  /// Adds a word with all its beginnings.
  void add(std::string_view word, std::int32_t index, float unigram) {
    if (2 * (used_ + word.size()) > entries_.size()) grow(2 * (used_ + word.size()));
    Spelling spelling = 0;
    LexiconEntry* entry = nullptr;
    for (const char byte : word) {
      spelling = spell(spelling, byte);
      entry = &place_of(spelling);
      if (entry->spelling == 0) {
        *entry = {spelling, kNoWord, kNoUnigram};
        ++used_;
      }
      entry->best_unigram = std::max(entry->best_unigram, unigram);
    }
    if (entry != nullptr) entry->word = index;
  }

  std::vector<LexiconEntry> take() { return std::move(entries_); }

 private:
  LexiconEntry& place_of(Spelling spelling) {
    return entries_[Lexicon{entries_.data(), entries_.size() - 1}.place_of(spelling)];
  }

  void grow(std::size_t least) {
    std::vector<LexiconEntry> old(std::bit_ceil(least), {0, kNoPrefix, kNoUnigram});
    old.swap(entries_);
    for (const LexiconEntry& entry : old) {
      if (entry.spelling != 0) place_of(entry.spelling) = entry;
    }
  }

  std::vector<LexiconEntry> entries_;
  std::size_t used_ = 0;
};

}  // namespace

std::vector<LexiconEntry> build_lexicon(const Vocabulary& vocabulary, const DecoderOptions& options) {
  const std::vector<std::string_view> listed(options.known_words.begin(), options.known_words.end());
  const auto can_spell = [&](std::string_view word) { return vocabulary.has_letters_of(word); };
  const char* advice = "They must be in the same script and case";
  LexiconBuilder builder;
  if (!options.language_model) {
    check_coverage(listed, vocabulary, advice, can_spell);
    for (const std::string_view word : listed) builder.add(word, 0, 0);
    return builder.take();
  }
  const LanguageModel& model = *options.language_model;
  check_coverage(words_of(model), vocabulary, advice, can_spell);
  std::vector<bool> is_listed(model.num_words(), listed.empty());
  for (const std::string_view word : listed) {
    if (const auto index = model.find(word)) is_listed[*index] = true;
  }
  if (std::ranges::count(is_listed, true) == 0)
    fail(ErrorKind::value, "BeamSearch: the language model has none of the known words, such as {:?}", listed[0]);
  const NgramView view = ngram_view(model, cpu());
  builder.add(" ", kNoWord, kNoUnigram);  // So that a model without words has a table too.
  for (std::int32_t index = 0; index < model.num_words(); ++index) {
    if (is_mark(model.word(index))) continue;
    const float unigram = std::max(view.score(view.no_history, index).log10_probability, kLeastLog10);
    builder.add(model.word(index), is_listed[index] ? index : index | kUnlisted,
                is_listed[index] ? unigram : kNoUnigram);
  }
  return builder.take();
}

void warn_of_wrong_unit(const std::vector<std::string>& names, const Vocabulary& vocabulary,
                        const DecoderOptions& options) {
  if (!options.language_model) return;
  std::unordered_set<std::string_view> parts;
  for (std::size_t label = 0; label < names.size(); ++label) {
    // WordPiece's first pieces are whole words too.
    const Token& token = vocabulary.tokens[label];
    if (!token.starts_word || token.bytes < std::ssize(names[label])) parts.insert(names[label]);
  }
  constexpr std::int64_t kTellingCount = 20;
  const std::vector<std::string_view> words = words_of(*options.language_model);
  const std::int64_t tokens =
      std::ranges::count_if(words, [&](std::string_view word) { return parts.contains(word); });
  if (tokens >= kTellingCount && 2 * tokens > std::ssize(words)) {
    warn(fmt::format(
        "BeamSearch: {} of the language model's {} words are single tokens, so longer words will count as "
        "unknown. For a model of tokens, make a BeamSearch with the unit \"token\"",
        tokens, words.size()));
  } else if (!vocabulary.has_boundaries && options.language_model->order() > 1) {
    warn(fmt::format(
        "BeamSearch: no token separates words, so the language model sees each text as one word. The tokens "
        "begin with {}. Name the separator, or for a model of tokens give the unit \"token\"",
        vocabulary.examples()));
  }
}

void find_tokens_in(const LanguageModel& model, const std::vector<std::string>& names, Vocabulary& vocabulary) {
  std::unordered_set<std::string_view> spelt(names.begin(), names.end());
  for (std::size_t label = 0; label < names.size(); ++label) {
    Token& token = vocabulary.tokens[label];
    std::optional<std::int32_t> index = is_mark(names[label]) ? std::nullopt : model.find(names[label]);
    if (token.starts_word && token.bytes == 0) {
      // An ARPA file cannot hold a space, so toolkits have other names for it.
      for (const char* name : {"|", "<space>", "<sp>", "\xe2\x96\x81"}) index = index ? index : model.find(name);
      if (index) spelt.insert(model.word(*index));
    }
    token.word = index.value_or(token.bytes == 0 ? kNoWord : kNoPrefix);
  }
  check_coverage(words_of(model), vocabulary, "A model of tokens must have the tokens themselves as its words",
                 [&](std::string_view word) { return spelt.contains(word); });
}

}  // namespace ndrt::detail::beam
