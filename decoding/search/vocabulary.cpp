#include "decoding/search/vocabulary.h"

#include <algorithm>

#include "runtime/internal/fail.h"

namespace ndrt::detail::beam {
namespace {

constexpr std::string_view kWordMark = "\xe2\x96\x81";  // SentencePiece's U+2581.
constexpr std::string_view kJoinMark = "##";            // WordPiece's.
constexpr std::size_t kMostTokenBytes = 1 << 14;
constexpr std::int64_t kMostClasses = 1 << 24;

/// Takes the first UTF-8 character off `text`.
std::string_view take_letter(std::string_view& text) {
  std::size_t size = 1;
  while (size < text.size() && (text[size] & 0xc0) == 0x80) ++size;
  const std::string_view letter = text.substr(0, size);
  text.remove_prefix(size);
  return letter;
}

bool strip_prefix(std::string_view& text, std::string_view mark) {
  if (!text.starts_with(mark)) return false;
  text.remove_prefix(mark.size());
  return true;
}

bool strip_suffix(std::string_view& text, std::string_view mark) {
  if (!text.ends_with(mark)) return false;
  text.remove_suffix(mark.size());
  return true;
}

}  // namespace

bool is_special(std::string_view token) {
  return token.size() > 2 && (token.front() == '<' || token.front() == '[') &&
         (token.back() == '>' || token.back() == ']');
}

bool starts_unspaced(std::string_view text) {
  // Kana, Han, its compatibility forms, half-width kana, and rare Han. UTF-8 sorts as its code points do.
  constexpr std::pair<std::string_view, std::string_view> kRanges[] = {{"\u3040", "\u3100"},
                                                                       {"\u3400", "\ua000"},
                                                                       {"\uf900", "\ufb00"},
                                                                       {"\uff66", "\uffa0"},
                                                                       {"\U00020000", "\U00040000"}};
  return std::ranges::any_of(kRanges,
                             [&](const auto& range) { return range.first <= text && text < range.second; });
}

bool ends_unspaced(std::string_view text) {
  std::string_view letter;
  while (!text.empty()) letter = take_letter(text);
  return starts_unspaced(letter);
}

std::vector<std::string_view> split_words(std::string_view phrase) {
  constexpr std::string_view kSpaces = " \t\r\n";
  std::vector<std::string_view> words;
  for (std::size_t end = 0, begin = 0; (begin = phrase.find_first_not_of(kSpaces, end)) != std::string::npos;) {
    end = phrase.find_first_of(kSpaces, begin);
    words.push_back(phrase.substr(begin, end - begin));
  }
  return words;
}

Vocabulary::Vocabulary(const std::vector<std::string>& names, const DecoderOptions& options)
    : counts_tokens_(options.unit == ModelUnit::token) {
  const std::int64_t classes = std::ssize(names);
  if (classes == 0 || classes > kMostClasses)
    fail(ErrorKind::value, "BeamSearch: expected 1 to {} tokens, got {}", kMostClasses, classes);
  if (options.blank < -classes || options.blank >= classes)
    fail(ErrorKind::value, "BeamSearch: the blank is class {}, but there are {} tokens", options.blank, classes);
  blank = static_cast<std::int32_t>(options.blank < 0 ? options.blank + classes : options.blank);

  const auto any_token = [&](const auto& test) {
    return std::ranges::any_of(names,
                               [&](const std::string& name) { return &name != &names[blank] && test(name); });
  };
  const bool marks_starts = any_token([](std::string_view name) { return name.starts_with(kWordMark); });
  const bool marks_joins = !marks_starts && any_token([](std::string_view name) {
    return name.starts_with(kJoinMark) && name.find_first_not_of('#') != std::string_view::npos;
  });
  const auto has = [&](std::string_view token) {
    return any_token([&](std::string_view name) { return name == token; });
  };
  separator = options.separator.value_or(has(" ") || marks_starts || marks_joins ? " "
                                         : has("<space>")                        ? "<space>"
                                                                                 : "|");
  if (options.separator && !has(separator))
    fail(ErrorKind::value, "BeamSearch: the separator {:?} is not among the tokens, or is the blank", separator);

  std::vector<std::string_view> shown;
  for (const std::string& name : names) {
    std::string_view text = name;
    if (text.size() > kMostTokenBytes || bytes.size() > std::size_t{1} << 30)
      fail(ErrorKind::value, "BeamSearch: token {} is too long, with {} bytes", tokens.size(), text.size());
    if (&name == &names[blank] || name == separator) {
      if (&name != &names[blank]) separator_class = static_cast<std::int32_t>(tokens.size());
      add("", &name != &names[blank], false);
      continue;
    }
    const bool starts_word = marks_joins ? !(text.size() > kJoinMark.size() && strip_prefix(text, kJoinMark))
                                         : strip_prefix(text, kWordMark) || strip_prefix(text, " ");
    const bool ends_word = strip_suffix(text, kWordMark) || strip_suffix(text, " ");
    add(text, starts_word, ends_word);
    if (is_special(name) || text.empty()) continue;
    if (shown.size() < 5) shown.emplace_back(name);
    while (!text.empty()) {
      const std::string_view letter = take_letter(text);
      if (letter.size() == 1) short_letters_.set(static_cast<unsigned char>(letter[0]));
      if (letter.size() > 1) long_letters_.emplace(letter);
    }
  }
  examples_ = fmt::format("{:?}", fmt::join(shown, ", "));
}

void Vocabulary::add(std::string_view text, bool starts_word, bool ends_word) {
  Token token{.scale = 1,
              .first_byte = static_cast<std::int32_t>(bytes.size()),
              .bytes = static_cast<std::int32_t>(text.size()),
              .word = kNoWord,
              .starts_word = starts_word,
              .ends_word = ends_word};
  bytes += text;
  for (const char byte : text) {
    token.scale *= kSpellingBase;
    token.own = spell(token.own, byte);
  }
  for (; !text.empty(); take_letter(text)) ++token.letters;
  has_boundaries |= starts_word || ends_word;
  tokens.push_back(token);
}

std::vector<WordSpan> Vocabulary::words_of(std::span<const std::int32_t> labels) const {
  std::vector<WordSpan> words;
  bool is_open = false;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const Token& token = tokens[labels[i]];
    is_open &= !token.starts_word;
    if (token.bytes == 0) continue;
    const bool stands_alone = counts_tokens_ && (!has_boundaries || starts_unspaced(spelt_by(token)));
    if (!is_open || stands_alone) words.push_back({.begin = i});
    words.back().text += spelt_by(token);
    words.back().end = i + 1;
    is_open = !token.ends_word && !stands_alone;
  }
  return words;
}

std::string Vocabulary::text_of(std::span<const std::int32_t> labels) const {
  std::string text;
  text.reserve(labels.size());
  bool is_open = false;
  for (const std::int32_t label : labels) {
    const Token& token = tokens[label];
    is_open &= !token.starts_word;
    if (token.bytes == 0) continue;
    if (!is_open && !text.empty()) text += ' ';
    for (const char byte : spelt_by(token)) text += byte;
    is_open = !token.ends_word;
  }
  return text;
}

bool Vocabulary::has_letters_of(std::string_view word) const {
  while (!word.empty()) {
    const std::string_view letter = take_letter(word);
    const bool has = letter.size() == 1 ? short_letters_[static_cast<unsigned char>(letter[0])]
                                        : long_letters_.contains(std::string(letter));
    if (!has) return false;
  }
  return true;
}

}  // namespace ndrt::detail::beam
