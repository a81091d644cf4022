#pragma once

#include <ndrt/decoding/beam_search.h>

#include <bitset>
#include <unordered_set>

#include "decoding/search/tables.h"

namespace ndrt::detail::beam {

/// A word of a label sequence, which labels `begin` to `end` spell.
struct WordSpan {
  std::string text;
  std::size_t begin;
  std::size_t end;
};

/// What each class spells.
class Vocabulary {
 public:
  Vocabulary(const std::vector<std::string>& names, const DecoderOptions& options);

  std::vector<WordSpan> words_of(std::span<const std::int32_t> labels) const;
  std::string text_of(std::span<const std::int32_t> labels) const;
  /// Whether each of its letters is in some token. Tokens such as `<unk>` do not count.
  bool has_letters_of(std::string_view word) const;
  /// A few tokens, for a message.
  const std::string& examples() const { return examples_; }

  std::vector<Token> tokens;
  std::string bytes;
  std::int32_t blank;
  /// Whether any token begins or ends a word.
  bool has_boundaries = false;
  /// The token between words, and its class if there is such a token.
  std::string separator;
  std::optional<std::int32_t> separator_class;

 private:
  void add(std::string_view text, bool starts_word, bool ends_word);
  std::string_view spelt_by(const Token& token) const {
    return {bytes.data() + token.first_byte, bytes.data() + token.first_byte + token.bytes};
  }

  bool counts_tokens_;
  std::bitset<256> short_letters_;
  std::unordered_set<std::string> long_letters_;
  std::string examples_;
};

/// Whether it is written as `<unk>` or `[PAD]` is.
bool is_special(std::string_view token);

/// Whether its first letter is Chinese or Japanese, which have no spaces between words.
bool starts_unspaced(std::string_view text);
/// The same of its last letter.
bool ends_unspaced(std::string_view text);

/// Splits at ASCII white space.
std::vector<std::string_view> split_words(std::string_view phrase);

}  // namespace ndrt::detail::beam
